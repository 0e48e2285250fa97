//! One connection to a camera. It is a pipeline of its own, so that its errors,
//! its end and its state changes never reach the application's.

use gst::prelude::*;
use gst::{PadProbeReturn, PadProbeType, glib};
use pyml_companions::camera::{CameraUri, Connector, Failure, Feed};

use crate::compat::stock;
use crate::memory::output;

pub(super) type Frame = (gst::Buffer, gst::Caps);

/// Milliseconds in which packets that come by UDP are put in order.
const UDP_LATENCY: u32 = 100;

pub(super) struct Decoder {
    /// The element's pad, whose peer says which formats will do.
    pub(super) src: glib::WeakRef<gst::Pad>,
}

pub(super) struct Connection(gst::Pipeline);

impl Drop for Connection {
    fn drop(&mut self) {
        // Stopping cannot fail.
        let _ = self.0.set_state(gst::State::Null);
    }
}

impl Connector for Decoder {
    type Frame = Frame;
    type Connection = Connection;

    fn connect(&self, feed: Feed<Frame>) -> Result<Connection, Failure> {
        let pipeline = self.build(&feed).map_err(|cause| Failure::Other(cause.to_string()))?;
        let reports = feed.clone();
        pipeline.bus().expect("a pipeline has one").set_sync_handler(move |_, message| {
            failure(message).into_iter().for_each(|failure| reports.fail(failure));
            gst::BusSyncReply::Drop
        });
        if pipeline.set_state(gst::State::Playing).is_err() {
            feed.fail(Failure::Other("its source did not start".into()));
        }
        Ok(Connection(pipeline))
    }
}

impl Decoder {
    fn build(&self, feed: &Feed<Frame>) -> Result<gst::Pipeline, glib::BoolError> {
        let (make, uri) = (gst::ElementFactory::make, feed.uri());
        let decoder = make("uridecodebin")
            .property("uri", if takes_credentials(uri) { &uri.address } else { &uri.whole })
            .build()?;
        let converter = make("videoconvert").build()?;
        let filter = make("capsfilter").property("caps", self.formats()).build()?;
        let sink = make("fakesink").property("async", false).property("enable-last-sample", false);
        let sink = sink.build()?;
        let pipeline = gst::Pipeline::new();
        stock::watch(pipeline.upcast_ref());
        pipeline.add_many([&decoder, &converter, &filter, &sink])?;
        gst::Element::link_many([&converter, &filter, &sink])?;

        let input = converter.static_pad("sink").expect("it always has one");
        decoder.connect("autoplug-continue", false, |values| {
            let caps: gst::Caps = values[2].get().expect("the signal's caps");
            let is_done = |it: &gst::StructureRef| {
                it.name().starts_with("audio/") || it.has_name("video/x-raw")
            };
            Some((!caps.structure(0).is_some_and(is_done)).into())
        });
        // Audio, and any further video, stay unlinked.
        decoder.connect_pad_added(move |_, pad| _ = pad.link(&input));
        let for_source = feed.clone();
        decoder.connect("source-setup", false, move |values| {
            set_up_source(&values[1].get().expect("the signal's element"), &for_source);
            None
        });
        pipeline.connect_deep_element_added(|_, _, element| {
            // Otherwise the demuxer of Motion JPEG waits for further streams.
            set_if_known(element, "single-stream", true);
            skip_damaged_frames(element);
        });
        let feed = feed.clone();
        let last = sink.static_pad("sink").expect("it always has one");
        last.add_probe(PadProbeType::BUFFER, move |pad, info| {
            if let Some((buffer, caps)) = info.take_buffer().zip(pad.current_caps())
                && !buffer.flags().contains(gst::BufferFlags::CORRUPTED)
            {
                let timing = output::timing(&buffer);
                feed.frame((buffer, caps), timing);
            }
            PadProbeReturn::Handled
        });
        Ok(pipeline)
    }

    /// The pixel formats that downstream takes, at any size and rate.
    fn formats(&self) -> gst::Caps {
        let raw = gst::Caps::new_empty_simple("video/x-raw");
        let taken = self.src.upgrade().map(|src| src.peer_query_caps(Some(&raw)));
        let mut formats = gst::Caps::new_empty();
        for structure in taken.iter().flat_map(|caps| caps.iter()) {
            let mut only = gst::Structure::new_empty("video/x-raw");
            structure
                .value("format")
                .into_iter()
                .for_each(|it| only.set_value("format", it.clone()));
            formats.merge_structure(only);
        }
        if formats.is_empty() { raw } else { formats }
    }
}

/// Whether the source has properties for them, which keeps them out of its messages.
fn takes_credentials(uri: &CameraUri) -> bool {
    uri.scheme.starts_with("rtsp") || uri.scheme.starts_with("http")
}

fn set_if_known(element: &gst::Element, name: &str, value: impl Into<glib::Value>) {
    let value = value.into();
    if element.find_property(name).is_some_and(|known| known.value_type() == value.type_()) {
        element.set_property_from_value(name, &value);
    }
}

fn set_up_source(source: &gst::Element, feed: &Feed<Frame>) {
    let uri = feed.uri();
    if let Some((user, password)) = uri.credentials.as_ref().filter(|_| takes_credentials(uri)) {
        set_if_known(source, "user-id", user);
        set_if_known(source, "user-pw", password);
    }
    if uri.scheme.starts_with("http") && !uri.is_recording() {
        set_if_known(source, "do-timestamp", true);
    }
    if source.factory().is_some_and(|factory| factory.name() == "rtspsrc") {
        if uri.scheme == "rtsp" {
            source.set_property_from_str("protocols", "tcp");
        }
        source.set_property("latency", if uri.scheme == "rtspu" { UDP_LATENCY } else { 0 });
        source.set_property("add-reference-timestamp-meta", true);
        source.connect("select-stream", false, |values| {
            let caps: gst::Caps = values[2].get().expect("the signal's caps");
            let media = caps.structure(0).and_then(|stream| stream.get::<&str>("media").ok());
            Some((media == Some("video")).into())
        });
    }
    let feed = feed.clone();
    let watch = move |pad: &gst::Pad| {
        let feed = feed.clone();
        pad.add_probe(PadProbeType::BUFFER | PadProbeType::BUFFER_LIST, move |_, _| {
            feed.data();
            PadProbeReturn::Ok
        });
    };
    source.src_pads().iter().for_each(&watch);
    source.connect_pad_added(move |_, pad| watch(pad));
}

/// A decoder that starts between two key frames would make up what it has not seen.
fn skip_damaged_frames(element: &gst::Element) {
    let Some(input) =
        element.static_pad("sink").filter(|_| element.is::<gst_video::VideoDecoder>())
    else {
        return;
    };
    set_if_known(element, "output-corrupt", false);
    input.add_probe(PadProbeType::BUFFER, |_, info| {
        match info.buffer().is_some_and(|it| it.flags().contains(gst::BufferFlags::DELTA_UNIT)) {
            true => PadProbeReturn::Handled,
            false => PadProbeReturn::Remove,
        }
    });
}

fn failure(message: &gst::Message) -> Option<Failure> {
    match message.view() {
        gst::MessageView::Eos(_) => Some(Failure::Ended),
        gst::MessageView::Error(error)
            if error.error().matches(gst::ResourceError::NotAuthorized) =>
        {
            Some(Failure::Unauthorized)
        }
        gst::MessageView::Error(error) => {
            // The first line of the details is a place in GStreamer's source.
            let details = error.debug().and_then(|it| Some(format!(" ({})", it.lines().nth(1)?)));
            let text = error.error().to_string();
            Some(Failure::from_text(
                &(text.trim_end_matches('.').to_owned() + &details.unwrap_or_default()),
            ))
        }
        _ => None,
    }
}
