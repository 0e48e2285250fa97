//! URIs and RTP. g2g's network elements pack and unpack RTP themselves, and must know their content.

use pyml_media::caps::{self, Structure};

use crate::failure::{Failure, refuse};
use crate::g2g::pipeline::{Element, Node, Pipeline, Position};
use crate::g2g::rules::links::{Direction, is_passthrough};

const RTP: &str = "application/x-rtp";
const BYTE_SOURCES: [&str; 4] = ["httpsrc", "udpsrc", "tcpclientsrc", "tcpserversrc"];
const CONTENT: &str = "bytestream-format";

/// g2g's name for a container, its demuxer, and the extensions of its files.
const CONTAINERS: [(&str, &str, &str); 10] = [
    ("mp4", "qtdemux", "mp4 mov m4v m4a"),
    ("matroska", "matroskademux", "mkv webm"),
    ("mpegts", "tsdemux", "ts"),
    ("ogg", "oggdemux", "ogg ogv oga opus"),
    ("flv", "flvdemux", "flv"),
    ("wav", "wavparse", "wav"),
    ("avi", "avidemux", "avi"),
    ("mp3", "mpegaudioparse", "mp3"),
    ("flac", "flacparse", "flac"),
    ("multipart", "multipartdemux", "mjpg mjpeg"),
];

/// Those that `httpsrc` has no word for. The bridge tells their parsers.
const UNNAMED: [&str; 4] = ["wav", "avi", "mp3", "flac"];

/// The elements that g2g's sources and sinks have built in, and the encoding that each stands for.
const DEPAYLOADERS: [(&str, &str); 4] = [
    ("rtph264depay", "H264"),
    ("rtph265depay", "H265"),
    ("rtpopusdepay", "OPUS"),
    ("rtpmp4gdepay", "MPEG4-GENERIC"),
];
const PAYLOADERS: [&str; 2] = ["rtph264pay", "rtpopuspay"];

/// A source and a `decodebin` choose a stream by what follows, which g2g's `uridecodebin` does not.
pub(crate) fn open_uris(pipeline: &mut Pipeline) -> Result<(), Failure> {
    for chain in &mut pipeline.chains {
        let Some(Node::Element(bin)) = chain.first_mut() else { continue };
        let Some(uri) = bin.get("uri").filter(|_| bin.factory == "uridecodebin") else { continue };
        let (factory, location) = match uri.split_once("://") {
            Some(("file", path)) => ("filesrc", unescaped(path.trim_start_matches("localhost"))),
            Some(("http" | "https", _)) if container_of(uri).is_some() => ("httpsrc", uri.into()),
            Some(("rtsp", _)) if bin.get("name").is_none() => ("rtspsrc", uri.into()),
            _ => continue,
        };
        let mut source = Element::new(factory);
        source.set("location", location);
        bin.take("uri");
        bin.factory = "decodebin".into();
        chain.insert(0, Node::Element(source));
    }
    Ok(())
}

/// g2g's `rtspsrc` takes a user and a password only as properties, and its protocols only by name.
pub(crate) fn spell_cameras(pipeline: &mut Pipeline) -> Result<(), Failure> {
    for camera in pipeline.elements_mut().filter(|element| element.factory == "rtspsrc") {
        let location = camera.get("location").unwrap_or_default().to_owned();
        if let Some((scheme, rest)) = location.split_once("://")
            && let Some((user, _)) = rest.split('/').next().and_then(|it| it.rsplit_once('@'))
        {
            let (name, password) = user.split_once(':').unwrap_or((user, ""));
            camera.set("location", format!("{scheme}://{}", &rest[user.len() + 1..]));
            camera.set("user-id", unescaped(name));
            camera.set("user-pw", unescaped(password));
        }
        match camera
            .get("protocols")
            .map(|text| text.trim_start_matches("0x").trim_start_matches('0'))
        {
            Some("1") => camera.set("protocols", "udp"),
            Some("4" | "GST_RTSP_LOWER_TRANS_TCP") => camera.set("protocols", "tcp"),
            Some("5" | "7") => camera.set("protocols", "udp+tcp"),
            _ => {}
        }
    }
    Ok(())
}

fn unescaped(path: &str) -> String {
    let mut parts = path.split('%');
    let mut bytes = Vec::from(parts.next().unwrap_or_default());
    for part in parts {
        match part.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok()) {
            Some(byte) => bytes.extend([byte].into_iter().chain(part[2..].bytes())),
            None => bytes.extend([b'%'].into_iter().chain(part.bytes())),
        }
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

fn extension(url: &str) -> Option<String> {
    Some(url.split(['?', '#']).next()?.rsplit_once('.')?.1.to_lowercase())
}

fn container_of(url: &str) -> Option<&'static str> {
    let extension = extension(url)?;
    CONTAINERS.iter().find(|row| row.2.split(' ').any(|it| it == extension)).map(|row| row.0)
}

/// The demuxer for the bytes of a network source.
pub(super) fn demuxer_after(source: &Element) -> Option<&'static str> {
    let content = source.get(CONTENT).or_else(|| container_of(source.get("location")?));
    let content = content.filter(|_| BYTE_SOURCES.contains(&&*source.factory))?;
    CONTAINERS.iter().find(|row| row.0 == content).map(|row| row.1)
}

/// Tells a source of bytes which container they are.
pub(crate) fn declare_containers(pipeline: &mut Pipeline) -> Result<(), Failure> {
    for place in pipeline.places().into_iter().rev() {
        let source = &pipeline[place];
        let is_http = source.factory == "httpsrc";
        if !BYTE_SOURCES.contains(&&*source.factory) || source.get(CONTENT).is_some() {
            continue;
        }
        let url = source.get("location").unwrap_or_default();
        let next = pipeline.reach(place, Direction::Downstream, is_passthrough);
        let is_next =
            |factory: &str| next.iter().copied().find(|at| pipeline[*at].factory == factory);
        let demuxed = CONTAINERS.iter().find(|row| is_next(row.1).is_some()).map(|row| row.0);
        if is_http && extension(url).as_deref() == Some("m3u8") {
            is_next("hlsdemux").into_iter().for_each(|demuxer| pipeline.remove(demuxer));
            pipeline[place].factory = "hlssrc".into();
        } else if let Some(container) = demuxed.or(container_of(url)) {
            if !UNNAMED.contains(&container) || (!is_http && container == "wav") {
                pipeline[place].set(CONTENT, container);
            }
        } else if is_http && is_next("mjpegdec").or(is_next("pngdec")).is_some() {
            refuse!("g2g reads no single image over HTTP. Download it first, or use --backend gst");
        } else if is_http && is_next("decodebin").is_some() {
            let demuxers = CONTAINERS.map(|row| row.1).join(", ");
            refuse!(
                "g2g cannot tell what an HTTP address holds, unless its extension says. \
                 Put its demuxer ahead of decodebin ({demuxers}), or use --backend gst"
            );
        }
    }
    Ok(())
}

/// Moves what the RTP elements say into the source or sink beside them, and takes them out.
pub(crate) fn absorb_rtp(pipeline: &mut Pipeline) -> Result<(), Failure> {
    while let Some((part, end)) = next_absorbed(pipeline) {
        let element = pipeline[part].clone();
        if pipeline[end].factory == "udpsink" {
            for (old, new) in [("pt", "payload-type"), ("ssrc", "ssrc"), ("mtu", "max-payload")] {
                element.get(old).into_iter().for_each(|value| pipeline[end].set(new, value));
            }
        } else if pipeline[end].factory == "udpsrc" {
            match DEPAYLOADERS.iter().find(|row| row.0 == element.factory) {
                Some((_, encoding @ ("H264" | "OPUS"))) => {
                    pipeline[end].set("encoding-name", *encoding)
                }
                Some((_, encoding)) => refuse!(
                    "g2g's udpsrc takes RTP of H.264 or Opus, and not of {encoding}. Use --backend gst"
                ),
                None => {}
            }
        }
        pipeline.remove(part);
    }
    for source in pipeline.elements_mut().filter(|element| element.factory == "udpsrc") {
        let caps = source.take("caps").map(|text| caps::parse(&text)).transpose()?;
        if let Some(encoding) = caps.iter().flatten().find_map(|caps| caps.get("encoding-name")) {
            source.set_unless_given("encoding-name", encoding.trim_matches('"').to_uppercase());
        }
    }
    Ok(())
}

/// An RTP element, and the source or sink that does its work.
fn next_absorbed(pipeline: &Pipeline) -> Option<(Position, Position)> {
    let is_rtp = |filter: Structure| filter.name == RTP;
    pipeline.places().into_iter().find_map(|place| {
        let element = &pipeline[place];
        let receives = element.factory == "rtpjitterbuffer"
            || DEPAYLOADERS.iter().any(|row| row.0 == element.factory)
            || element.filtered().is_some_and(is_rtp);
        let (side, ends): (_, &[_]) = match () {
            () if receives => (Direction::Upstream, &["rtspsrc", "udpsrc"]),
            () if PAYLOADERS.contains(&&*element.factory) => (Direction::Downstream, &["udpsink"]),
            () => return None,
        };
        let near = pipeline.reach(place, side, is_passthrough).into_iter();
        near.into_iter().find(|at| ends.contains(&&*pipeline[*at].factory)).map(|end| (place, end))
    })
}
