use std::collections::VecDeque;
use std::sync::{Arc, LazyLock};

use gst::glib;
use gst_base::prelude::*;
use gst_base::subclass::base_src::CreateSuccess;
use gst_base::subclass::prelude::*;
use parking_lot::Mutex;
use pyml_host::{Flow, LiveStamps, Outlet, Output, Setting, Step};
use pyml_media::{Pad, Timing};

use crate::caps::negotiation;
use crate::caps::stream::StreamCaps;
use crate::elements::hosted::Hosted;
use crate::elements::hosted::backend::{Gst, Route};
use crate::log;
use crate::memory::input::InputBuffer;
use crate::memory::output;

static CAT: LazyLock<gst::DebugCategory> =
    LazyLock::new(|| log::category("pymlsrc", "Python classes as sources"));

enum Item {
    Buffer(gst::Buffer, Arc<StreamCaps>),
    Gap(Timing),
}

/// What the class has produced and the base class has yet to take.
struct Produced {
    hosted: Arc<Hosted>,
    caps: Option<Arc<StreamCaps>>,
    items: VecDeque<Item>,
    has_ended: bool,
    /// For a live source, with the running time at which the class's latest step began.
    live: Option<(LiveStamps, u64)>,
}

impl Produced {
    fn new(hosted: Arc<Hosted>) -> Self {
        Self { hosted, caps: None, items: VecDeque::new(), has_ended: false, live: None }
    }

    fn running_time(&self) -> u64 {
        let element = self.hosted.bus.element.upgrade();
        element.and_then(|it| it.current_running_time()).map_or(0, u64::from)
    }

    fn begin_live_step(&mut self) {
        let now = self.running_time();
        match &mut self.live {
            Some((_, began)) => *began = now,
            unset => {
                let stamps = |contract: Arc<_>| LiveStamps::new(self.hosted.bus.clone(), &contract);
                *unset = self.hosted.contract().map(|contract| (stamps(contract), now));
            }
        }
    }

    fn restamp(&mut self, timing: Timing, has_own_pts: bool) -> Timing {
        let now = self.live.is_some().then(|| self.running_time());
        let (Some((stamps, began)), Some(caps), Some(ended)) = (&mut self.live, &self.caps, now)
        else {
            return timing;
        };
        stamps.stamp(timing, has_own_pts, &caps.format, Step { began: *began, ended })
    }

    /// Lets the class give up what it holds, once.
    fn end(&mut self) -> Flow<Gst> {
        if std::mem::replace(&mut self.has_ended, true) {
            return Ok(());
        }
        self.hosted.driver()?.drain(Route::to(self.caps.clone()), self)
    }
}

impl Outlet<Gst> for Produced {
    fn push(&mut self, _: &Route, _: Option<&InputBuffer>, mut output: Output) -> Flow<Gst> {
        output.timing = self.restamp(output.timing, output.has_own_pts);
        let Some(caps) = &mut self.caps else { return Ok(()) };
        *caps = self.hosted.check(caps.sized(output.size))?;
        let buffer =
            self.hosted.check(output::from_output(&self.hosted.bus.element, output, caps))?;
        self.items.push_back(Item::Buffer(buffer, caps.clone()));
        Ok(())
    }

    fn gap(&mut self, _: &Route, _: Pad, timing: Timing) -> Flow<Gst> {
        let timing = self.restamp(timing, false);
        self.items.push_back(Item::Gap(timing));
        Ok(())
    }
}

pub(crate) struct Source {
    hosted: Arc<Hosted>,
    /// Only the streaming thread takes this while the element runs.
    produced: Mutex<Produced>,
}

impl Source {
    fn next_item(&self) -> Result<Item, gst::FlowError> {
        let produced = &mut *self.produced.lock();
        loop {
            if let Some(item) = produced.items.pop_front() {
                return Ok(item);
            }
            if produced.has_ended {
                return Err(gst::FlowError::Eos);
            }
            if self.obj().src_pad().pad_flags().contains(gst::PadFlags::FLUSHING) {
                return Err(gst::FlowError::Flushing);
            }
            if self.obj().is_live() {
                produced.begin_live_step();
            }
            if !self.hosted.driver()?.produce(&Route::to(produced.caps.clone()), produced)? {
                produced.end()?;
            }
        }
    }

    fn announce(&self, caps: &StreamCaps) -> Result<(), gst::FlowError> {
        let element = self.obj();
        let pad = element.src_pad();
        if pad.current_caps().as_ref() == Some(&caps.caps) {
            return Ok(());
        }
        if let Some(ours) = self
            .hosted
            .caps()
            .filter(|_| pad.is_linked() && !pad.peer_query_accept_caps(&caps.caps))
        {
            return Err(self.hosted.fail(&ours.unwanted(pad, &caps.caps)));
        }
        gst::debug!(CAT, imp = self, "sending caps {}", caps.caps);
        element.set_caps(&caps.caps).map_err(|_| gst::FlowError::NotNegotiated)
    }
}

#[glib::object_subclass]
impl ObjectSubclass for Source {
    const NAME: &'static str = "GstPymlSource";
    const ABSTRACT: bool = true;
    type Type = super::Source;
    type ParentType = gst_base::PushSrc;
    type Interfaces = (gst::ChildProxy,);

    fn with_class(class: &Self::Class) -> Self {
        let hosted = Hosted::new(class.type_(), *CAT);
        Self { produced: Produced::new(hosted.clone()).into(), hosted }
    }
}

impl ObjectImpl for Source {
    fn constructed(&self) {
        self.parent_constructed();
        self.hosted.attach(self.obj().upcast_ref());
        self.obj().set_format(gst::Format::Time);
        // The base class asks for a pool before the first frame, when there are no caps yet.
        self.obj().src_pad().add_probe(gst::PadProbeType::QUERY_DOWNSTREAM, |_, info| {
            match info.query().map(gst::QueryRef::view) {
                Some(gst::QueryView::Allocation(query)) if query.get().0.is_none() => {
                    gst::PadProbeReturn::Drop
                }
                _ => gst::PadProbeReturn::Ok,
            }
        });
        let this = self.downgrade();
        self.obj().src_pad().add_probe(gst::PadProbeType::EVENT_DOWNSTREAM, move |_, info| {
            if let Some(this) = this
                .upgrade()
                .filter(|_| info.event().is_some_and(|event| event.type_() == gst::EventType::Eos))
            {
                // `num-buffers` or the application may have ended the stream. The driver posts any error.
                let _ = this.produced.lock().end();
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
            self.obj().set_live(self.hosted.host.flag(Setting::IsLive));
        }
        self.hosted.change_state(transition, |_| Ok(()), || self.parent_change_state(transition))
    }
}

impl BaseSrcImpl for Source {
    fn stop(&self) -> Result<(), gst::ErrorMessage> {
        *self.produced.lock() = Produced::new(self.hosted.clone());
        Ok(())
    }

    fn caps(&self, filter: Option<&gst::Caps>) -> Option<gst::Caps> {
        Some(negotiation::narrowed(
            self.hosted.caps()?.output.clone()?,
            filter.map(|filter| &**filter),
        ))
    }

    /// Chooses the caps. They go out with the first buffer, whose size they need.
    fn negotiate(&self) -> Result<(), gst::LoggableError> {
        if self.produced.lock().caps.is_none() {
            let caps = self.hosted.choose_output(self.obj().src_pad(), None);
            let caps = caps.map_err(|_| gst::loggable_error!(CAT, "no caps suit both sides"))?;
            self.produced.lock().caps = Some(caps);
        }
        Ok(())
    }

    fn query(&self, query: &mut gst::QueryRef) -> bool {
        self.hosted.answer_context(self.obj().src_pad(), query)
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
                Item::Buffer(mut buffer, caps) => {
                    self.announce(&caps)?;
                    crate::meta::send(self.obj().src_pad(), &mut buffer);
                    return Ok(CreateSuccess::NewBuffer(buffer));
                }
                Item::Gap(timing) => {
                    // The base class sends its segment only with the first buffer.
                    let has_begun =
                        self.obj().src_pad().sticky_event::<gst::event::Segment>(0).is_some();
                    if let Some(gap) = output::gap_event(timing).filter(|_| has_begun) {
                        self.obj().src_pad().push_event(gap);
                    }
                }
            }
        }
    }
}
