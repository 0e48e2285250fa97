//! The tracer with which `pyml-launch` shows a file's progress on a terminal.

use std::io::{Write, stderr};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Instant;

use gst::glib;
use gst::prelude::*;
use gst::subclass::prelude::*;
use parking_lot::Mutex;
use pyml_host::progress::{INTERVAL, ProgressLine, TRACER};

use crate::application::progress;
use crate::compat::gst_launch::is_gst_launch;

pub(crate) fn register(plugin: &gst::Plugin) -> Result<(), glib::BoolError> {
    gst::Tracer::register(Some(plugin), TRACER, Progress::static_type())
}

fn print(text: &str) {
    // The run is worth more than its progress.
    let _ = stderr().write_all(text.as_bytes());
}

glib::wrapper! {
    pub(crate) struct Progress(ObjectSubclass<ProgressImp>) @extends gst::Tracer, gst::Object;
}

#[derive(Default)]
pub(crate) struct ProgressImp {
    /// The first pipeline to post anything. A camera or a clip has another.
    pipeline: OnceLock<glib::WeakRef<gst::Pipeline>>,
    /// `None` before the start and after the end.
    line: Arc<Mutex<Option<ProgressLine>>>,
}

impl ProgressImp {
    fn show(&self, pipeline: &gst::Pipeline) -> glib::WeakRef<gst::Pipeline> {
        let (weak, line) = (pipeline.downgrade(), self.line.clone());
        *line.lock() = Some(ProgressLine::default());
        thread::spawn(move || {
            loop {
                thread::sleep(INTERVAL);
                let playing = weak.upgrade().filter(|it| it.current_state() == gst::State::Playing);
                let now = playing.as_ref().map(progress).unwrap_or_default();
                let Some(line) = &mut *line.lock() else { break };
                print(&line.update(now, Instant::now()));
            }
        });
        pipeline.downgrade()
    }
}

#[glib::object_subclass]
impl ObjectSubclass for ProgressImp {
    const NAME: &'static str = "GstPymlProgress";
    type Type = Progress;
    type ParentType = gst::Tracer;
}

impl ObjectImpl for ProgressImp {
    fn constructed(&self) {
        self.parent_constructed();
        // Programs that a class starts inherit the variable that asks for the tracer.
        if is_gst_launch() {
            self.register_hook(TracerHook::ElementPostMessagePre);
        }
    }
}

impl GstObjectImpl for ProgressImp {}

impl TracerImpl for ProgressImp {
    fn element_post_message_pre(&self, _: u64, element: &gst::Element, message: &gst::Message) {
        let Some(pipeline) = element.downcast_ref::<gst::Pipeline>() else { return };
        let shown = self.pipeline.get_or_init(|| self.show(pipeline));
        let is_complete = match message.view() {
            gst::MessageView::Eos(_) => true,
            gst::MessageView::Error(_) => false,
            gst::MessageView::Application(it) if it.has_name("GstLaunchInterrupt") => false,
            _ => return,
        };
        if shown.upgrade().as_ref() == Some(pipeline)
            && let Some(mut line) = self.line.lock().take()
        {
            print(&line.finish(is_complete));
        }
    }
}
