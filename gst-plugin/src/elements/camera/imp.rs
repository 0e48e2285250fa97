use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, PoisonError, RwLock};
use std::task::{Wake, Waker};
use std::thread::{self, JoinHandle, Thread};

use gst::glib;
use gst::prelude::*;
use gst_base::prelude::*;
use gst_base::subclass::base_src::CreateSuccess;
use gst_base::subclass::prelude::*;
use parking_lot::Mutex;
use pyml_companions::camera::{self, CameraUri, hide_passwords};
use pyml_media::error;

use super::connection::{Decoder, Frame};
use super::preroll;
use crate::compat::stock;
use crate::elements::hosted::bus::ElementBus;
use crate::memory::output;
use crate::{log, report};

static CAT: LazyLock<gst::DebugCategory> =
    LazyLock::new(|| log::category("pymlcamera", "Live video that reconnects"));

#[derive(glib::Properties)]
#[properties(wrapper_type = super::Camera)]
pub(crate) struct Camera {
    #[property(get = Self::shown_uri, set, mutable_ready, blurb = camera::URI_BLURB)]
    uri: RwLock<Option<String>>,
    #[property(
        get,
        set,
        mutable_ready,
        minimum = camera::MIN_TIMEOUT,
        maximum = camera::MAX_TIMEOUT,
        default = camera::DEFAULT_TIMEOUT,
        blurb = camera::TIMEOUT_BLURB
    )]
    timeout: RwLock<f64>,
    running: Mutex<Option<Arc<camera::Camera<Frame>>>>,
    /// Threads that close a connection after the end of the stream.
    closing: Mutex<Vec<JoinHandle<()>>>,
    is_flushing: AtomicBool,
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

impl Camera {
    fn whole_uri(&self) -> Option<String> {
        self.uri.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn shown_uri(&self) -> Option<String> {
        self.whole_uri().as_deref().map(hide_passwords)
    }

    fn checked_uri(&self) -> pyml_media::Result<CameraUri> {
        let uri = CameraUri::parse(&self.whole_uri().unwrap_or_default())?;
        let mut sources =
            gst::ElementFactory::factories_with_type(gst::ElementFactoryType::ANY, gst::Rank::NONE)
                .into_iter()
                .filter(|factory| factory.uri_type() == gst::URIType::Src);
        if !sources.any(|factory| factory.uri_protocols().iter().any(|it| **it == uri.scheme)) {
            return Err(error!(Property, "no installed GStreamer plugin reads {}://", uri.scheme));
        }
        Ok(uri)
    }

    /// It connects when the pipeline first plays, and stays connected through a pause.
    fn running(&self) -> pyml_media::Result<Arc<camera::Camera<Frame>>> {
        let mut running = self.running.lock();
        if let Some(camera) = &*running {
            return Ok(camera.clone());
        }
        let bus = Arc::new(ElementBus::new(Some(self.obj().upcast_ref()), *CAT));
        let decoder = Decoder { src: self.obj().src_pad().downgrade() };
        let camera =
            camera::Camera::start(self.checked_uri()?, self.obj().timeout(), bus, decoder)?;
        Ok(running.insert(Arc::new(camera)).clone())
    }
}

#[glib::object_subclass]
impl ObjectSubclass for Camera {
    const NAME: &'static str = "GstPymlCamera";
    const ABSTRACT: bool = true;
    type Type = super::Camera;
    type ParentType = gst_base::PushSrc;

    fn new() -> Self {
        let (uri, running, closing, is_flushing) = Default::default();
        Self { uri, timeout: camera::DEFAULT_TIMEOUT.into(), running, closing, is_flushing }
    }
}

#[glib::derived_properties]
impl ObjectImpl for Camera {
    fn constructed(&self) {
        self.parent_constructed();
        let element = self.obj();
        element.set_live(true);
        element.set_format(gst::Format::Time);
        // The decoder has its own buffers, and the base class would ask before there are caps.
        element.src_pad().add_probe(gst::PadProbeType::QUERY_DOWNSTREAM, |_, info| {
            match info.query().map(|query| query.view()) {
                Some(gst::QueryView::Allocation(_)) => gst::PadProbeReturn::Handled,
                _ => gst::PadProbeReturn::Ok,
            }
        });
        // Nobody takes the frames that come after the end of the stream.
        element.src_pad().add_probe(gst::PadProbeType::EVENT_DOWNSTREAM, |pad, info| {
            if info.event().is_some_and(|event| event.type_() == gst::EventType::Eos)
                && let Some(element) = pad.parent().and_downcast::<super::Camera>()
            {
                let camera = element.imp().running.lock().take();
                element.imp().closing.lock().push(thread::spawn(move || drop(camera)));
            }
            gst::PadProbeReturn::Ok
        });
    }
}

impl GstObjectImpl for Camera {}

impl ElementImpl for Camera {
    fn metadata() -> Option<&'static gst::subclass::ElementMetadata> {
        static METADATA: LazyLock<gst::subclass::ElementMetadata> = LazyLock::new(|| {
            let (class, authors) = ("Source/Video/Network", "The pyml developers");
            gst::subclass::ElementMetadata::new("Camera", class, camera::DESCRIPTION, authors)
        });
        Some(&METADATA)
    }

    fn pad_templates() -> &'static [gst::PadTemplate] {
        static TEMPLATE: LazyLock<gst::PadTemplate> = LazyLock::new(|| {
            let caps = gst::Caps::new_empty_simple("video/x-raw");
            gst::PadTemplate::new("src", gst::PadDirection::Src, gst::PadPresence::Always, &caps)
                .expect("a valid template")
        });
        std::slice::from_ref(&TEMPLATE)
    }

    fn change_state(
        &self,
        transition: gst::StateChange,
    ) -> Result<gst::StateChangeSuccess, gst::StateChangeError> {
        if transition == gst::StateChange::NullToReady {
            preroll::disable_downstream(self.obj().src_pad());
            stock::watch(self.obj().upcast_ref());
        }
        self.parent_change_state(transition)
    }
}

impl BaseSrcImpl for Camera {
    fn start(&self) -> Result<(), gst::ErrorMessage> {
        let refuse = |cause| gst::error_msg!(gst::LibraryError::Settings, ("{cause}"));
        self.checked_uri().map(drop).map_err(refuse)
    }

    fn stop(&self) -> Result<(), gst::ErrorMessage> {
        let camera = self.running.lock().take();
        drop(camera);
        // The process may exit next. A panic in one of these threads has been printed.
        let closing = std::mem::take(&mut *self.closing.lock());
        closing.into_iter().for_each(|thread| _ = thread.join());
        Ok(())
    }

    /// Each frame brings its caps.
    fn negotiate(&self) -> Result<(), gst::LoggableError> {
        Ok(())
    }

    fn decide_allocation(&self, _: &mut gst::query::Allocation) -> Result<(), gst::LoggableError> {
        Ok(())
    }

    fn query(&self, query: &mut gst::QueryRef) -> bool {
        let gst::QueryViewMut::Latency(latency) = query.view_mut() else {
            return BaseSrcImplExt::parent_query(self, query);
        };
        let least = gst::ClockTime::try_from(camera::LATENCY).unwrap_or_default();
        latency.set(true, least, gst::ClockTime::NONE);
        true
    }

    fn unlock(&self) -> Result<(), gst::ErrorMessage> {
        self.is_flushing.store(true, Ordering::SeqCst);
        self.running.lock().iter().for_each(|camera| camera.wake());
        Ok(())
    }

    fn unlock_stop(&self) -> Result<(), gst::ErrorMessage> {
        self.is_flushing.store(false, Ordering::SeqCst);
        Ok(())
    }
}

impl PushSrcImpl for Camera {
    fn create(&self, _: Option<&mut gst::BufferRef>) -> Result<CreateSuccess, gst::FlowError> {
        let element = self.obj();
        let camera = self
            .running()
            .map_err(|cause| report::fail(&*element, gst::CoreError::Failed, cause))?;
        let waker = Waker::from(Arc::new(Unpark(thread::current())));
        let ((mut buffer, caps), timing) = loop {
            let now = element.current_running_time().unwrap_or_default();
            match camera.poll(now.into(), &waker) {
                Some(frame) => break frame,
                None if self.is_flushing.load(Ordering::SeqCst) => {
                    return Err(gst::FlowError::Flushing);
                }
                None => thread::park(),
            }
        };
        if element.src_pad().current_caps().as_ref() != Some(&caps) {
            gst::debug!(CAT, obj = element, "the camera gives {caps}");
            if !element.src_pad().peer_query_accept_caps(&caps) {
                let cause = format!(
                    "downstream does not take the camera's {caps}; \
                     put videoscale or videorate after it"
                );
                return Err(report::fail(&*element, gst::CoreError::Negotiation, cause));
            }
            // If the pad is flushing, so is the push that follows.
            let _ = element.set_caps(&caps);
        }
        let stamped = buffer.make_mut();
        stamped.set_pts(output::clock_time(timing.pts));
        stamped.set_dts(gst::ClockTime::NONE);
        stamped.set_duration(output::clock_time(timing.duration));
        Ok(CreateSuccess::NewBuffer(buffer))
    }
}
