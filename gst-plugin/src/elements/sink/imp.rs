use std::sync::{Arc, LazyLock};

use gst::glib;
use gst_base::prelude::*;
use gst_base::subclass::prelude::*;
use parking_lot::Mutex;
use pyml_host::{Driver, NoOutlet};

use crate::caps::negotiation;
use crate::caps::stream::StreamCaps;
use crate::compat::gst_launch;
use crate::elements::hosted::Hosted;
use crate::elements::hosted::backend::Route;
use crate::elements::hosted::inlet::Inlet;
use crate::elements::hosted::muxed::MuxedInputs;
use crate::elements::hosted::segments::Segments;
use crate::elements::utf8::Utf8Joiner;
use crate::elements::{pads, rotation_tag};
use crate::memory::cuda;
use crate::{log, meta};

static CAT: LazyLock<gst::DebugCategory> =
    LazyLock::new(|| log::category("pymlsink", "Python classes as sinks"));

pub(crate) struct Sink {
    hosted: Arc<Hosted>,
    caps: Mutex<Option<Arc<StreamCaps>>>,
    inlet: Mutex<Inlet>,
    segments: Mutex<Segments>,
    muxed: MuxedInputs,
    utf8: Utf8Joiner,
}

#[glib::object_subclass]
impl ObjectSubclass for Sink {
    const NAME: &'static str = "GstPymlSink";
    const ABSTRACT: bool = true;
    type Type = super::Sink;
    type ParentType = gst_base::BaseSink;
    type Interfaces = (gst::ChildProxy,);

    fn with_class(class: &Self::Class) -> Self {
        Self {
            hosted: Hosted::new(class.type_(), *CAT),
            caps: Mutex::default(),
            inlet: Mutex::default(),
            segments: Mutex::default(),
            muxed: MuxedInputs::default(),
            utf8: Utf8Joiner::default(),
        }
    }
}

impl ObjectImpl for Sink {
    fn constructed(&self) {
        self.parent_constructed();
        self.hosted.attach(self.obj().upcast_ref());
        // A file is analysed as fast as it can be, and no buffer of a pool is held back.
        self.obj().set_sync(false);
        // The bindings set these two by name, which may be that of a property of the class.
        let sink = self.obj().upcast_ref::<gst_base::BaseSink>().as_ptr();
        // SAFETY: the sink is live.
        unsafe { gst_base::ffi::gst_base_sink_set_last_sample_enabled(sink, glib::ffi::GFALSE) };
        if self.hosted.host.is_builtin() {
            // Captions come seldom, and the pipeline should not wait for the first.
            // SAFETY: as above.
            unsafe { gst_base::ffi::gst_base_sink_set_async_enabled(sink, glib::ffi::GFALSE) };
            gst_launch::see_that_eos_is_heard(self.obj().upcast_ref());
        }
    }
}

impl GstObjectImpl for Sink {}

crate::elements::hosted::child::implement_proxy!(Sink);

impl ElementImpl for Sink {
    fn change_state(
        &self,
        transition: gst::StateChange,
    ) -> Result<gst::StateChangeSuccess, gst::StateChangeError> {
        let started = |driver: &_| Driver::start_output_thread(driver, Arc::new(NoOutlet));
        self.hosted.change_state(transition, started, || self.parent_change_state(transition))
    }
}

impl BaseSinkImpl for Sink {
    fn stop(&self) -> Result<(), gst::ErrorMessage> {
        *self.caps.lock() = None;
        *self.inlet.lock() = Inlet::default();
        *self.segments.lock() = Segments::default();
        self.muxed.clear();
        Ok(())
    }

    fn caps(&self, filter: Option<&gst::Caps>) -> Option<gst::Caps> {
        let taken = self.hosted.as_expected(self.obj().sink_pad(), &self.hosted.caps()?.input);
        Some(negotiation::narrowed(taken, filter.map(|it| &**it)))
    }

    fn set_caps(&self, caps: &gst::Caps) -> Result<(), gst::LoggableError> {
        let admitted = self.hosted.admit_on(self.obj().sink_pad(), caps);
        *self.caps.lock() =
            Some(admitted.map_err(|_| gst::loggable_error!(CAT, "refused {caps}"))?);
        Ok(())
    }

    fn query(&self, query: &mut gst::QueryRef) -> bool {
        gst::log!(CAT, imp = self, "{:?} query", query.type_());
        let element = self.obj();
        match query.view_mut() {
            gst::QueryViewMut::AcceptCaps(query) => {
                self.hosted.answer_accept_caps(element.sink_pad(), query)
            }
            _ => {
                self.hosted.answer_context(element.sink_pad(), query)
                    || self.hosted.answer_shared_memory(query)
                    || BaseSinkImplExt::parent_query(self, query)
            }
        }
    }

    fn propose_allocation(
        &self,
        query: &mut gst::query::Allocation,
    ) -> Result<(), gst::LoggableError> {
        query.add_allocation_meta::<gst_video::VideoMeta>(None);
        cuda::propose_pool(self.obj().upcast_ref(), query);
        self.hosted.propose_pool(self.obj().sink_pad(), query);
        Ok(())
    }

    fn render(&self, buffer: &gst::Buffer) -> Result<gst::FlowSuccess, gst::FlowError> {
        let caps = match &mut *self.caps.lock() {
            Some(caps) => caps.clone(),
            unset => unset.insert(self.hosted.admit(None)?).clone(),
        };
        if caps.is_batch {
            self.muxed.push(&self.hosted, self.obj().sink_pad(), buffer.clone(), &mut &NoOutlet)?;
        } else if let Some(buffer) = self.utf8.complete(&caps, buffer.clone()) {
            let analytics = meta::read(self.obj().sink_pad(), &buffer, caps.format.geometry());
            let admission = self.inlet.lock().admit(&self.hosted, &caps, || {
                self.hosted.examine_source(self.obj().sink_pad(), None)
            })?;
            let segment = self.segments.lock().of_buffer(&buffer, &caps).unwrap_or_default();
            let mut input = admission.input(&self.hosted, buffer, analytics, Route::default())?;
            input.segment = segment;
            self.hosted.driver()?.push(input, &mut &NoOutlet)?;
        }
        Ok(gst::FlowSuccess::Ok)
    }

    fn event(&self, event: gst::Event) -> bool {
        gst::debug!(CAT, imp = self, "{}", pads::describe(&event));
        // The driver posts any error, ahead of the end of the stream.
        let driver = self.hosted.driver();
        if event.is_sticky() && event.is_serialized() {
            // Tags may come with every frame, and would leave all but one worker idle.
            if event.type_() != gst::EventType::Tag {
                let _ = driver.clone().and_then(|driver| driver.settle(&mut &NoOutlet));
            }
            self.segments.lock().follow(&self.hosted, &event);
        }
        match event.view() {
            gst::EventView::Segment(segment) => self.utf8.begin(segment.segment()),
            gst::EventView::StreamStart(_) | gst::EventView::Tag(_) => {
                let received = rotation_tag::received(self.obj().sink_pad(), event.clone());
                self.hosted.contract().map(|it| self.inlet.lock().follow(&it, received));
            }
            gst::EventView::FlushStart(_) => self.hosted.flush_start(),
            gst::EventView::FlushStop(_) => self.hosted.flush_stop(),
            gst::EventView::Eos(_) => {
                self.utf8.end().map(|rest| self.render(&rest));
                let _ = driver.and_then(|driver| driver.drain(Route::default(), &mut &NoOutlet));
            }
            _ => {}
        }
        self.parent_event(event)
    }
}
