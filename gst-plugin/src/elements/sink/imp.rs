use std::sync::{Arc, OnceLock};

use gst::glib;
use gst_base::prelude::*;
use gst_base::subclass::prelude::*;
use parking_lot::Mutex;
use pyml_host::Target;
use pyml_media::Nowhere;

use crate::caps::negotiation;
use crate::caps::stream::StreamCaps;
use crate::elements::hosted::Hosted;
use crate::elements::hosted::utf8::Utf8Joiner;
use crate::log::CAT;
use crate::memory::cuda;
use crate::memory::input::{self, InputBuffer};

#[derive(Default)]
pub(crate) struct Sink {
    hosted: OnceLock<Arc<Hosted>>,
    stream: Mutex<Option<Arc<StreamCaps>>>,
    characters: Utf8Joiner,
}

impl Sink {
    fn hosted(&self) -> &Arc<Hosted> {
        self.hosted.get_or_init(|| Hosted::new(self.obj().upcast_ref()))
    }

    /// The negotiated stream, or the class's own for buffers with no caps.
    fn stream(&self) -> Result<Arc<StreamCaps>, gst::FlowError> {
        if let Some(stream) = &*self.stream.lock() {
            return Ok(stream.clone());
        }
        let terms = self.hosted().terms().ok_or(gst::FlowError::NotNegotiated)?;
        let assumed = self.hosted().call(|_| terms.assume())?;
        Ok(self.stream.lock().insert(assumed).clone())
    }
}

#[glib::object_subclass]
impl ObjectSubclass for Sink {
    const NAME: &'static str = "GstPymlSink";
    const ABSTRACT: bool = true;
    type Type = super::Sink;
    type ParentType = gst_base::BaseSink;
    type Interfaces = (gst::ChildProxy,);
}

impl ObjectImpl for Sink {
    fn constructed(&self) {
        self.parent_constructed();
        self.hosted();
        // A file is analysed as fast as it can be, and no buffer of a pool is held back.
        self.obj().set_sync(false);
        self.obj().set_property("enable-last-sample", false);
    }
}

impl GstObjectImpl for Sink {}

crate::elements::hosted::child::implement_proxy!(Sink);

impl ElementImpl for Sink {
    fn change_state(
        &self,
        transition: gst::StateChange,
    ) -> Result<gst::StateChangeSuccess, gst::StateChangeError> {
        self.hosted().change_state(transition, || self.parent_change_state(transition))
    }
}

impl BaseSinkImpl for Sink {
    fn stop(&self) -> Result<(), gst::ErrorMessage> {
        *self.stream.lock() = None;
        Ok(())
    }

    fn caps(&self, filter: Option<&gst::Caps>) -> Option<gst::Caps> {
        Some(negotiation::narrowed(
            self.hosted().terms()?.input.clone(),
            filter.map(|filter| &**filter),
        ))
    }

    fn set_caps(&self, caps: &gst::Caps) -> Result<(), gst::LoggableError> {
        let stream =
            self.hosted().terms().and_then(|terms| self.hosted().call(|_| terms.admit(caps)).ok());
        *self.stream.lock() =
            Some(stream.ok_or_else(|| gst::loggable_error!(CAT, "refused {caps}"))?);
        Ok(())
    }

    fn query(&self, query: &mut gst::QueryRef) -> bool {
        match query.view_mut() {
            gst::QueryViewMut::AcceptCaps(query) => {
                negotiation::answer_accept_caps(self.hosted(), self.obj().sink_pad(), query)
            }
            _ => {
                cuda::answer_query(self.hosted(), self.obj().sink_pad(), query)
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
        self.hosted().ask_for_spare_buffers(query);
        Ok(())
    }

    fn render(&self, buffer: &gst::Buffer) -> Result<gst::FlowSuccess, gst::FlowError> {
        let (hosted, stream) = (self.hosted(), self.stream()?);
        let Some(mut buffer) = self.characters.complete(&stream, buffer.clone()) else {
            return Ok(gst::FlowSuccess::Ok);
        };
        crate::meta::receive(self.obj().sink_pad(), &mut buffer, stream.format.geometry());
        let lent = InputBuffer::new(buffer, &stream, false);
        if hosted.turns.is_running() {
            hosted.turns.flow()?;
            return hosted.turns.take(|| {
                let parcels = vec![input::parcel(&Arc::new(lent), 0)];
                let ticket = hosted.call(|host| host.submit(parcels, Target::default()))?;
                let hosted = hosted.clone();
                Ok(move || {
                    hosted.call(|host| host.collect(ticket, &mut Nowhere))?;
                    Ok(gst::FlowSuccess::Ok)
                })
            });
        }
        hosted.call(|host| host.process(&mut [input::frame(&mut &lent, 0)], &mut Nowhere))?;
        Ok(gst::FlowSuccess::Ok)
    }

    fn event(&self, event: gst::Event) -> bool {
        if event.is_sticky() || !event.is_serialized() {
            self.hosted().make_way(&event);
        }
        match event.view() {
            gst::EventView::Segment(segment) => self.characters.begin(segment.segment()),
            gst::EventView::FlushStop(_) => self.hosted().flush(),
            gst::EventView::Eos(_) => {
                // Both post any error, ahead of the end of the stream.
                self.characters.end().map(|rest| self.render(&rest));
                self.hosted().settle();
                let _ = self.hosted().call(|host| host.drain(&mut Nowhere));
            }
            _ => {}
        }
        self.parent_event(event)
    }
}
