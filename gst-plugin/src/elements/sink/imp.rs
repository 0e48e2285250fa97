use std::sync::{Arc, OnceLock};

use gst::glib;
use gst_base::prelude::*;
use gst_base::subclass::prelude::*;
use parking_lot::Mutex;
use pyml_host::Target;
use pyml_media::Nowhere;

use crate::caps::negotiation;
use crate::caps::stream::Stream;
use crate::elements::hosted::Hosting;
use crate::elements::hosted::utf8::Characters;
use crate::log::CAT;
use crate::memory::cuda;
use crate::memory::input::{self, Lent};

#[derive(Default)]
pub(crate) struct Sink {
    hosting: OnceLock<Arc<Hosting>>,
    stream: Mutex<Option<Arc<Stream>>>,
    characters: Characters,
}

impl Sink {
    fn hosting(&self) -> &Arc<Hosting> {
        self.hosting.get_or_init(|| Hosting::new(self.obj().upcast_ref()))
    }

    /// The negotiated stream, or the class's own for buffers with no caps.
    fn stream(&self) -> Result<Arc<Stream>, gst::FlowError> {
        if let Some(stream) = &*self.stream.lock() {
            return Ok(stream.clone());
        }
        let terms = self.hosting().terms().ok_or(gst::FlowError::NotNegotiated)?;
        let assumed = self.hosting().call(|_| terms.assume())?;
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
        self.hosting();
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
        self.hosting().change_state(transition, || self.parent_change_state(transition))
    }
}

impl BaseSinkImpl for Sink {
    fn stop(&self) -> Result<(), gst::ErrorMessage> {
        *self.stream.lock() = None;
        Ok(())
    }

    fn caps(&self, filter: Option<&gst::Caps>) -> Option<gst::Caps> {
        Some(negotiation::narrowed(
            self.hosting().terms()?.input.clone(),
            filter.map(|filter| &**filter),
        ))
    }

    fn set_caps(&self, caps: &gst::Caps) -> Result<(), gst::LoggableError> {
        let stream = self
            .hosting()
            .terms()
            .and_then(|terms| self.hosting().call(|_| terms.admit(caps)).ok());
        *self.stream.lock() =
            Some(stream.ok_or_else(|| gst::loggable_error!(CAT, "refused {caps}"))?);
        Ok(())
    }

    fn query(&self, query: &mut gst::QueryRef) -> bool {
        match query.view_mut() {
            gst::QueryViewMut::AcceptCaps(query) => {
                negotiation::answer_accept_caps(self.hosting(), self.obj().sink_pad(), query)
            }
            _ => {
                cuda::answer_query(self.hosting(), self.obj().sink_pad(), query)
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
        self.hosting().ask_for_spare_buffers(query);
        Ok(())
    }

    fn render(&self, buffer: &gst::Buffer) -> Result<gst::FlowSuccess, gst::FlowError> {
        let (hosting, stream) = (self.hosting(), self.stream()?);
        let Some(mut buffer) = self.characters.complete(&stream, buffer.clone()) else {
            return Ok(gst::FlowSuccess::Ok);
        };
        crate::meta::receive(self.obj().sink_pad(), &mut buffer, stream.format.geometry());
        let lent = Lent::new(buffer, &stream, false);
        if hosting.turns.is_running() {
            hosting.turns.flow()?;
            return hosting.turns.take(|| {
                let parcels = vec![input::parcel(&Arc::new(lent), 0)];
                let ticket = hosting.call(|host| host.submit(parcels, Target::default()))?;
                let hosting = hosting.clone();
                Ok(move || {
                    hosting.call(|host| host.collect(ticket, &mut Nowhere))?;
                    Ok(gst::FlowSuccess::Ok)
                })
            });
        }
        hosting.call(|host| host.process(&mut [input::frame(&mut &lent, 0)], &mut Nowhere))?;
        Ok(gst::FlowSuccess::Ok)
    }

    fn event(&self, event: gst::Event) -> bool {
        if event.is_sticky() || !event.is_serialized() {
            self.hosting().make_way(&event);
        }
        match event.view() {
            gst::EventView::Segment(segment) => self.characters.begin(segment.segment()),
            gst::EventView::FlushStop(_) => self.hosting().flush(),
            gst::EventView::Eos(_) => {
                // Both post any error, ahead of the end of the stream.
                self.characters.end().map(|rest| self.render(&rest));
                self.hosting().settle();
                let _ = self.hosting().call(|host| host.drain(&mut Nowhere));
            }
            _ => {}
        }
        self.parent_event(event)
    }
}
