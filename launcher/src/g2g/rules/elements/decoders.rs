//! `decodebin` and demuxers, which g2g plugs from their nearest neighbours before anything runs.

use super::network;
use crate::failure::Failure;
use crate::g2g::pipeline::{Element, Node, Pipeline};

const DECODER: &str = "decodebin";

/// How the names of the elements that take only one kind of stream begin.
const KINDS: [(&str, &str); 2] = [
    (
        "audio",
        "audio volume aac opus vorbis flac mpegaudio mpg123 ac3 faad avdec_aac ffmpegaudio wav",
    ),
    ("video", "video h26 vp8 vp9 av1 mpegvideo mpeg4 avdec_h26 ffmpegdec mjpeg"),
];

pub(crate) fn bring_neighbours_near(pipeline: &mut Pipeline) -> Result<(), Failure> {
    let demuxers = pipeline.places().into_iter().map(|place| &pipeline[place]);
    let demuxers =
        demuxers.filter(|it| it.factory.ends_with("demux") && !it.factory.contains("stream"));
    let demuxers: Vec<_> = demuxers.filter_map(|it| it.get("name").map(String::from)).collect();
    for chain in &mut pipeline.chains {
        drop_queues_beside_decoders(chain);
        plug_network_source(chain);
    }
    for name in demuxers {
        let is_branch = |chain: &&mut Vec<Node>| matches!(&chain[0], Node::Reference { name: it, .. } if *it == name);
        let decodes = |chain: &&mut Vec<Node>| matches!(&chain[1..], [Node::Element(it), _, ..] if it.factory == DECODER);
        let only_decodes =
            pipeline.chains.iter_mut().filter(is_branch).all(|chain| decodes(&chain));
        // A `decodebin` in the demuxer's place finds each stream's own decoder.
        let is_merged = only_decodes
            && pipeline.chains.iter_mut().any(|chain| match &mut chain[..] {
                [Node::Element(file), Node::Element(demuxer)]
                    if file.factory == "filesrc"
                        && demuxer.properties == [("name".into(), name.clone())] =>
                {
                    demuxer.factory = DECODER.into();
                    true
                }
                _ => false,
            });
        for chain in pipeline.chains.iter_mut().filter(is_branch) {
            if is_merged {
                chain.remove(1);
            } else if let [Node::Reference { pad, .. }, rest @ ..] = &mut chain[..] {
                name_stream(pad, rest);
            }
        }
    }
    Ok(())
}

/// On g2g every link is a queue already.
fn drop_queues_beside_decoders(chain: &mut Vec<Node>) {
    let is_decoder = |node: &Node| matches!(node, Node::Element(it) if it.factory == DECODER);
    let is_queue = |node: &Node| {
        matches!(node, Node::Element(it)
            if ["queue", "queue2"].contains(&&*it.factory) && it.get("name").or(it.get("leaky")).is_none())
    };
    // A reference after a decoder would have to stand for one of its streams.
    let follows = |three: &[Node]| is_decoder(&three[0]) && matches!(three[2], Node::Element(_));
    while let Some(at) = chain
        .windows(3)
        .position(|three| is_queue(&three[1]) && (follows(three) || is_decoder(&three[2])))
    {
        chain.remove(at + 1);
    }
}

/// The kind of stream that these elements take, if their names say.
fn kind_of(nodes: &[Node]) -> Option<&'static str> {
    nodes.iter().find_map(|node| {
        let Node::Element(Element { factory, .. }) = node else { return None };
        let row = KINDS.iter().find(|row| row.1.split(' ').any(|start| factory.starts_with(start)));
        row.map(|row| row.0)
    })
}

fn decoder_of(kind: &str) -> Option<&'static str> {
    match kind {
        "video" => Some("ffmpegdec"),
        "audio" => Some("ffmpegaudiodec"),
        _ => None,
    }
}

/// Gives a demuxer's branch the pad of its kind, and a decoder that needs to know no more.
fn name_stream(pad: &mut String, branch: &mut [Node]) {
    if let Some(kind) = kind_of(branch).filter(|_| pad.is_empty()) {
        *pad = format!("{kind}_0");
    }
    if let Some(Node::Element(first)) = branch.first_mut()
        && first.factory == DECODER
        && let Some(decoder) = pad.split('_').next().and_then(decoder_of)
    {
        first.factory = decoder.into();
    }
}

/// g2g's `decodebin` takes a camera for H.264, and other bytes from the network for MPEG-TS.
fn plug_network_source(chain: &mut Vec<Node>) {
    let kind = kind_of(chain.get(2..).unwrap_or_default());
    let [Node::Element(source), Node::Element(bin), Node::Element(_), ..] = &mut chain[..] else {
        return;
    };
    let decoder = kind.and_then(decoder_of).unwrap_or("ffmpegdec");
    if bin.factory == DECODER && source.factory == "rtspsrc" {
        bin.factory = decoder.into();
    } else if bin.factory == DECODER
        && let Some(demuxer) = network::demuxer_after(source)
    {
        match demuxer {
            "mpegaudioparse" | "flacparse" => bin.factory = "ffmpegaudiodec".into(),
            "wavparse" => bin.factory = "identity".into(),
            "multipartdemux" => bin.factory = "mjpegdec".into(),
            _ => bin.factory = decoder.into(),
        }
        chain.insert(1, Node::Element(Element::new(demuxer)));
    }
}
