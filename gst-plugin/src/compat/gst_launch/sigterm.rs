//! gst-launch-1.0, seen in 1.22 and 1.28, dies of SIGTERM even with `-e`, and leaves its files
//! unfinished. The launcher asks for this tracer, which makes the first SIGTERM a Ctrl-C. It also
//! names a hook that then keeps gst-launch waiting.
//! Test: `test_a_signal_ends_the_stream_and_finishes_the_file`.

use std::sync::atomic::{AtomicI32, Ordering};

use gst::glib;
use gst::prelude::*;
use gst::subclass::prelude::*;
use pyml_catalogue::SIGTERM_TRACER;

pub(crate) fn register(plugin: &gst::Plugin) -> Result<(), glib::BoolError> {
    gst::Tracer::register(Some(plugin), SIGTERM_TRACER, Sigterm::static_type())
}

extern "C" fn interrupt(_: libc::c_int) {
    // SAFETY: a handler may make these calls, and zeros are a valid `sigaction`.
    unsafe {
        libc::signal(libc::SIGTERM, libc::SIG_DFL);
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGINT, std::ptr::null(), &mut action);
        // Before the pipeline starts, and in a forked child, nobody would hear a Ctrl-C.
        let is_heard = ![libc::SIG_DFL, libc::SIG_IGN].contains(&action.sa_sigaction)
            && libc::getpid() == PROCESS.load(Ordering::Relaxed);
        libc::kill(libc::getpid(), if is_heard { libc::SIGINT } else { libc::SIGTERM });
    }
}

static PROCESS: AtomicI32 = AtomicI32::new(0);

glib::wrapper! {
    pub(crate) struct Sigterm(ObjectSubclass<SigtermImp>) @extends gst::Tracer, gst::Object;
}

#[derive(Default)]
pub(crate) struct SigtermImp;

#[glib::object_subclass]
impl ObjectSubclass for SigtermImp {
    const NAME: &'static str = "GstPymlSigterm";
    type Type = Sigterm;
    type ParentType = gst::Tracer;
}

impl ObjectImpl for SigtermImp {
    fn constructed(&self) {
        self.parent_constructed();
        // Programs that a class starts inherit the variable that asks for the tracer.
        if super::is_gst_launch() {
            self.register_hook(TracerHook::ElementPostMessagePre);
            PROCESS.store(std::process::id() as i32, Ordering::Relaxed);
            // SAFETY: the handler does only what a handler may.
            unsafe { libc::signal(libc::SIGTERM, interrupt as *const () as libc::sighandler_t) };
        }
    }
}

impl GstObjectImpl for SigtermImp {}

impl TracerImpl for SigtermImp {
    fn element_post_message_pre(&self, _: u64, _: &gst::Element, message: &gst::Message) {
        if message.structure().is_some_and(|fields| fields.has_name("GstLaunchInterrupt")) {
            pyml_host::watchdog::explain_slow_end();
        }
    }
}
