use std::collections::VecDeque;
use std::ops::ControlFlow;
use std::sync::{Arc, OnceLock};

use gst::glib;
use gst_base::prelude::*;
use gst_base::subclass::base_src::CreateSuccess;
use gst_base::subclass::prelude::*;
use parking_lot::Mutex;
use pyml_host::Setting;
use pyml_media::{Error, Format, Outlet, Output, Pad, Timing};

use crate::caps::negotiation;
use crate::caps::stream::StreamCaps;
use crate::elements::hosted::Hosted;
use crate::log::CAT;
use crate::memory::{cuda, output};

enum Item {
    Buffer(gst::Buffer, Arc<StreamCaps>),
    Gap(Timing),
}

/// What the class has produced and the base class has yet to take.
#[derive(Default)]
struct Produced {
    stream: Option<Arc<StreamCaps>>,
    items: VecDeque<Item>,
    ended: bool,
}

/// The way out for one step of the class.
struct Step<'a> {
    produced: &'a mut Produced,
    hosted: &'a Hosted,
    failure: Option<Error>,
}

impl Outlet for Step<'_> {
    fn format(&self) -> Option<Arc<Format>> {
        self.produced.stream.as_ref().map(|stream| stream.format.clone())
    }

    fn has_text_src(&self) -> bool {
        false
    }

    fn push(&mut self, output: Output) -> ControlFlow<()> {
        let Some(stream) = &mut self.produced.stream else { return ControlFlow::Break(()) };
        let made = stream.sized(output.size).and_then(|sized| {
            *stream = sized.clone();
            Ok(Item::Buffer(output::from_output(self.hosted, output, &sized)?, sized))
        });
        match made {
            Ok(item) => self.produced.items.push_back(item),
            Err(cause) => self.failure = Some(cause),
        }
        if self.failure.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    fn gap(&mut self, _: Pad, timing: Timing) {
        self.produced.items.push_back(Item::Gap(timing));
    }
}

#[derive(Default)]
pub(crate) struct Source {
    hosted: OnceLock<Arc<Hosted>>,
    /// Only the streaming thread takes this while the element runs.
    produced: Mutex<Produced>,
    /// The running time at which a live stream began.
    live_start: Mutex<Option<gst::ClockTime>>,
}

impl Source {
    fn hosted(&self) -> &Arc<Hosted> {
        self.hosted.get_or_init(|| Hosted::new(self.obj().upcast_ref()))
    }

    fn next_item(&self) -> Result<Item, gst::FlowError> {
        let produced = &mut *self.produced.lock();
        loop {
            if let Some(item) = produced.items.pop_front() {
                return Ok(item);
            }
            if produced.ended {
                return Err(gst::FlowError::Eos);
            }
            if self.obj().src_pad().pad_flags().contains(gst::PadFlags::FLUSHING) {
                return Err(gst::FlowError::Flushing);
            }
            self.hosted().call(|host| {
                let mut step = Step { produced, hosted: self.hosted(), failure: None };
                if !host.produce(&mut step)? {
                    step.produced.ended = true;
                    host.drain(&mut step)?;
                }
                step.failure.map_or(Ok(()), Err)
            })?;
        }
    }

    /// `num-buffers` or the application has ended the stream, so it takes no more.
    fn drain_after_cut(&self) {
        let produced = &mut *self.produced.lock();
        if !std::mem::replace(&mut produced.ended, true) {
            // `call` posts any error, ahead of the end of the stream.
            let _ = self.hosted().call(|host| {
                host.drain(&mut Step { produced, hosted: self.hosted(), failure: None })
            });
        }
    }

    /// A live stream's times count from when it began. One with no rate is stamped on arrival.
    fn running_time(&self, pts: Option<gst::ClockTime>, has_rate: bool) -> Option<gst::ClockTime> {
        if !self.obj().is_live() {
            return pts;
        }
        let now = self.obj().current_running_time();
        if !has_rate && pts == Some(gst::ClockTime::ZERO) {
            return now;
        }
        pts?.checked_add(*self.live_start.lock().get_or_insert(now.unwrap_or_default()))
    }

    fn announce(&self, stream: &StreamCaps) -> Result<(), gst::FlowError> {
        let element = self.obj();
        let pad = element.src_pad();
        if pad.current_caps().as_ref() == Some(&stream.caps) {
            return Ok(());
        }
        if let Some(terms) = self
            .hosted()
            .terms()
            .filter(|_| pad.is_linked() && !pad.peer_query_accept_caps(&stream.caps))
        {
            return Err(self.hosted().fail(&terms.unwanted(pad, &stream.caps)));
        }
        element.set_caps(&stream.caps).map_err(|_| gst::FlowError::NotNegotiated)
    }
}

#[glib::object_subclass]
impl ObjectSubclass for Source {
    const NAME: &'static str = "GstPymlSource";
    const ABSTRACT: bool = true;
    type Type = super::Source;
    type ParentType = gst_base::PushSrc;
    type Interfaces = (gst::ChildProxy,);
}

impl ObjectImpl for Source {
    fn constructed(&self) {
        self.parent_constructed();
        self.hosted();
        self.obj().set_format(gst::Format::Time);
        let this = self.downgrade();
        self.obj().src_pad().add_probe(gst::PadProbeType::EVENT_DOWNSTREAM, move |_, info| {
            if let Some(this) = this
                .upgrade()
                .filter(|_| info.event().is_some_and(|event| event.type_() == gst::EventType::Eos))
            {
                this.drain_after_cut();
            }
            gst::PadProbeReturn::Ok
        });
    }
}

impl GstObjectImpl for Source {}

crate::elements::hosted::child::implement_proxy!(Source);

impl ElementImpl for Source {
    fn change_state(
        &self,
        transition: gst::StateChange,
    ) -> Result<gst::StateChangeSuccess, gst::StateChangeError> {
        if transition == gst::StateChange::ReadyToPaused {
            self.obj().set_live(self.hosted().host.flag(Setting::IsLive));
        }
        self.hosted().change_state(transition, || self.parent_change_state(transition))
    }
}

impl BaseSrcImpl for Source {
    fn stop(&self) -> Result<(), gst::ErrorMessage> {
        *self.produced.lock() = Produced::default();
        *self.live_start.lock() = None;
        Ok(())
    }

    fn caps(&self, filter: Option<&gst::Caps>) -> Option<gst::Caps> {
        Some(negotiation::narrowed(
            self.hosted().terms()?.output.clone()?,
            filter.map(|filter| &**filter),
        ))
    }

    /// Chooses the stream. Its caps go out with the first buffer, whose size they need.
    fn negotiate(&self) -> Result<(), gst::LoggableError> {
        let failed = || gst::loggable_error!(CAT, "no caps suit both sides");
        if self.produced.lock().stream.is_none() {
            let terms = self.hosted().terms().ok_or_else(failed)?;
            let stream = self
                .hosted()
                .call(|_| terms.choose_output(self.obj().src_pad(), None))
                .map_err(|_| failed())?;
            self.produced.lock().stream = Some(stream);
        }
        Ok(())
    }

    fn query(&self, query: &mut gst::QueryRef) -> bool {
        cuda::answer_query(self.hosted(), self.obj().src_pad(), query)
            || BaseSrcImplExt::parent_query(self, query)
    }

    fn times(&self, buffer: &gst::BufferRef) -> (Option<gst::ClockTime>, Option<gst::ClockTime>) {
        let start = buffer.pts().filter(|_| self.obj().is_live());
        (start, start.opt_saturating_add(buffer.duration()))
    }
}

impl PushSrcImpl for Source {
    fn create(&self, _: Option<&mut gst::BufferRef>) -> Result<CreateSuccess, gst::FlowError> {
        loop {
            match self.next_item()? {
                Item::Buffer(mut buffer, stream) => {
                    self.announce(&stream)?;
                    let pts = self.running_time(buffer.pts(), buffer.duration().is_some());
                    buffer.make_mut().set_pts(pts);
                    crate::meta::send(self.obj().src_pad(), &mut buffer);
                    return Ok(CreateSuccess::NewBuffer(buffer));
                }
                Item::Gap(timing) => {
                    let pts = self
                        .running_time(output::clock_time(timing.pts), timing.duration.is_some())
                        .map(u64::from);
                    // The base class sends its segment only with the first buffer.
                    let has_begun =
                        self.obj().src_pad().sticky_event::<gst::event::Segment>(0).is_some();
                    if let Some(gap) =
                        output::gap_event(Timing { pts, ..timing }).filter(|_| has_begun)
                    {
                        self.obj().src_pad().push_event(gap);
                    }
                }
            }
        }
    }
}
