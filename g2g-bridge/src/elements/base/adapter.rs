//! Translates packets for the driver. It runs where the hooks do, and so may block.

use std::sync::Arc;

use g2g_core::{BatchMeta, BatchStream, Caps, Frame, G2gError, PipelinePacket, Segment};
use pyml_catalogue::Role;
use pyml_host::runtime::StreamEvent;
use pyml_host::{Driver, Input, Outlet, Slot, log};
use pyml_media::Pad;

use super::backend::{Event, G2g, Route};
use super::links::PacketSink;
use super::outlet::{Downstream, Flow, PacketOutlet};
use super::rotation::Rotator;
use crate::caps::negotiation::Constraints;
use crate::caps::stream::StreamCaps;
use crate::compat::{gap, nvdec};
use crate::hosted::Hosted;
use crate::memory::input::{self, InputFrame};
use crate::memory::stream_segment::StreamSegment;

pub(crate) struct Adapter {
    hosted: Arc<Hosted>,
    constraints: Arc<Constraints>,
    driver: Arc<Driver<G2g>>,
    pub(crate) downstream: Downstream,
    /// The caps of the latest frame that could be forwarded.
    input: Option<Arc<StreamCaps>>,
    /// The solver's choice of output caps for that input.
    solved: Option<Caps>,
    /// What the class's results must be, once that has been worked out.
    output: Option<Arc<StreamCaps>>,
    /// The caps that have been met inside batches.
    muxed: Vec<Arc<StreamCaps>>,
    rotator: Rotator,
    /// Whether the latest frame was in CUDA memory.
    was_on_device: bool,
    /// Whether the element is called regularly, and so need not wait for its workers.
    pub(crate) has_ticks: bool,
}

impl Adapter {
    pub(super) fn new(
        hosted: Arc<Hosted>,
        constraints: Arc<Constraints>,
        driver: Arc<Driver<G2g>>,
    ) -> Self {
        let (downstream, input, solved, output, muxed, rotator, was_on_device) = Default::default();
        Self {
            hosted,
            constraints,
            driver,
            downstream,
            input,
            solved,
            output,
            muxed,
            rotator,
            was_on_device,
            has_ticks: false,
        }
    }

    pub(crate) fn set_input(&mut self, input: &Arc<StreamCaps>) {
        if !self.input.as_ref().is_some_and(|known| Arc::ptr_eq(known, input)) {
            (self.input, self.solved, self.output) = (Some(input.clone()), None, None);
            if let Caps::Batch { streams } = &input.caps {
                self.downstream.muxed_caps = Some(streams.clone());
            }
        }
    }

    pub(crate) fn set_solved_output(&mut self, caps: &Caps) {
        (self.solved, self.output) = (Some(caps.clone()), None);
    }

    /// Where results go. They leave in the memory that g2g was told of.
    pub(crate) fn route(&mut self) -> Result<Route, G2gError> {
        let converts = self.constraints.converts();
        if self.output.is_none() && self.hosted.element_class.role != Role::Sink {
            let chosen = self.constraints.choose_output(self.input.as_ref(), self.solved.as_ref());
            let chosen = self.output.insert(self.hosted.check(chosen)?);
            let reason = self.constraints.contract.output_reason();
            log!(self.hosted.bus, Debug, "output caps, {reason}: {}", chosen.format.caps);
        }
        let on_device =
            if converts { self.constraints.contract.wants_cuda } else { self.was_on_device };
        Ok(Route {
            caps: self.output.clone(),
            on_device,
            is_upright: self.constraints.contract.gives_upright(),
            muxed: None,
        })
    }

    fn outlet<'a>(
        &'a mut self,
        sink: &'a mut dyn PacketSink,
    ) -> (&'a Driver<G2g>, PacketOutlet<'a>) {
        let Self { driver, downstream, hosted, .. } = self;
        (driver, PacketOutlet { downstream, hosted, sink, is_last: false })
    }

    /// `is_lead` if it is the first frame of its call.
    fn input(&mut self, mut buffer: InputFrame, is_lead: bool) -> Result<Input<G2g>, G2gError> {
        buffer.may_forward = is_lead && self.hosted.element_class.role != Role::Sink;
        let is_live = self.hosted.is_live(buffer.index);
        let depth = || self.hosted.host.depth(&self.constraints.contract, is_live);
        if buffer.on_device && nvdec::surfaces::would_run_out(depth()) {
            self.hosted.check(buffer.release_surface())?;
        }
        let Self { hosted, constraints, downstream, rotator, .. } = self;
        let rotation = rotator.apply(hosted, constraints, &mut downstream.labels, &mut buffer)?;
        // What a class makes of a frame that stays on its side is upright.
        let turned = rotation.upright.is_some() && rotation.orientation.transposed;
        let caps = match turned && constraints.converts() {
            true => rotator.transposed(hosted, constraints, &buffer)?,
            false => buffer.caps.clone(),
        };
        if is_lead {
            self.hosted.check(self.constraints.check_memory(&buffer.caps, buffer.on_device))?;
            self.set_input(&caps);
            self.was_on_device = buffer.on_device;
        }
        let (timing, analytics) = (input::timing(&buffer.timing), buffer.analytics.clone());
        let route = self.route()?;
        Ok(Input {
            stream: buffer.index,
            is_live,
            buffer,
            route,
            timing,
            segment: pyml_media::Segment::default(),
            rotation,
            running_time: None,
            discont: false,
            analytics,
        })
    }

    /// Takes a frame of a lone input, which may be a batch.
    pub(crate) fn push(
        &mut self,
        frame: InputFrame,
        segment: Segment,
        sink: &mut dyn PacketSink,
    ) -> Flow {
        if matches!(frame.caps.caps, Caps::Batch { .. }) {
            return self.push_batch(self.hosted.check(frame.take())?, sink);
        }
        let segment = input::segment(&segment);
        let running_time = frame.timing.pts().and_then(|pts| segment.running_time(pts));
        let input = Input { segment, running_time, ..self.input(frame, true)? };
        let is_last = !self.driver.keeps_order();
        let (driver, outlet) = self.outlet(sink);
        driver.push(input, &mut PacketOutlet { is_last, ..outlet })
    }

    pub(crate) fn push_round(
        &mut self,
        round: Vec<(InputFrame, pyml_media::Segment)>,
        may_forward: bool,
        sink: &mut dyn PacketSink,
    ) -> Flow {
        let inputs = round.into_iter().enumerate().map(|(place, (frame, segment))| {
            Ok(Input { segment, ..self.input(frame, place == 0)? })
        });
        let mut others = inputs.collect::<Result<Vec<_>, G2gError>>()?;
        let first = others.remove(0);
        let (driver, mut outlet) = self.outlet(sink);
        driver.push_round(first, others, may_forward, &mut outlet)
    }

    fn push_batch(&mut self, mut carrier: Frame, sink: &mut dyn PacketSink) -> Flow {
        let batch = carrier.meta.get_mut::<BatchMeta>().ok_or(G2gError::CapsMismatch)?;
        let mut slots = Vec::new();
        for BatchStream { index, caps, frame } in std::mem::take(&mut batch.streams) {
            let Some(frame) = frame else { continue };
            let caps = self.muxed_caps(&caps)?;
            let segment = input::segment(&StreamSegment::of(&frame));
            let mut input =
                Input { segment, ..self.input(InputFrame::new(frame, caps, index), true)? };
            input.route.muxed = Some(index);
            slots.push(Slot::Frame(input));
        }
        slots.push(Slot::End(Event::EndOfBatch(Some(carrier.timing))));
        let (driver, mut outlet) = self.outlet(sink);
        driver.push_muxed(slots, &mut outlet)
    }

    fn muxed_caps(&mut self, caps: &Caps) -> Result<Arc<StreamCaps>, G2gError> {
        if let Some(known) = self.muxed.iter().find(|known| known.caps == *caps) {
            return Ok(known.clone());
        }
        let admitted = self.hosted.check(self.constraints.admit(caps))?;
        self.muxed.push(admitted.clone());
        Ok(admitted)
    }

    /// Delivers the workers' results, until there are none to wait for or it is time for the next packet.
    pub(super) fn deliver_ready(&mut self, sink: &mut dyn PacketSink) -> Flow {
        let has_ticks = self.has_ticks;
        let (driver, mut outlet) = self.outlet(sink);
        let signal = &outlet.hosted.input_signal;
        driver.deliver_ready(&mut outlet, |waker| {
            signal.has_more(waker).or(has_ticks.then_some(true))
        })
    }

    /// Passes a change of caps on. One whose size the class may choose waits for the next frame.
    pub(crate) fn caps_changed(&mut self, sink: &mut dyn PacketSink) -> Flow {
        // Each batch announces its own, and one stream's new size must not hold the others up.
        if self.downstream.muxed_caps.is_some() && self.driver.keeps_order() {
            self.downstream.sent = None;
            return Ok(());
        }
        let resizes = self.constraints.contract.resizes;
        let output =
            self.route()?.caps.filter(|output| !resizes || output.format.video().is_none());
        let (driver, mut outlet) = self.outlet(sink);
        driver.settle(&mut outlet)?;
        outlet.downstream.sent = None;
        let muxed = outlet.downstream.muxed_caps.clone().map(|streams| Caps::Batch { streams });
        muxed
            .or(output.map(|output| output.caps.clone()))
            .map_or(Ok(()), |caps| outlet.send_caps(&caps))
    }

    /// One that only reports a gap in the `old` one keeps its place among the frames.
    pub(crate) fn segment(
        &mut self,
        segment: Segment,
        old: Segment,
        sink: &mut dyn PacketSink,
    ) -> Flow {
        let is_new = !gap::is_report(segment, old);
        if self.driver.needs_drain()
            && !input::segment(&segment).keeps_times_of(&input::segment(&old))
        {
            self.drain(sink)?;
        }
        let route = self.output.is_some().then(|| self.route()).transpose()?;
        let (driver, mut outlet) = self.outlet(sink);
        if is_new {
            route
                .map_or(Ok(()), |it| driver.announce(StreamEvent::SegmentEnd, &it, &mut outlet))?;
            driver.new_segment(&mut outlet)?;
        }
        driver.event(Event::Segment(segment), &mut outlet)
    }

    /// Sends any other packet on, after all that came before it.
    pub(crate) fn pass(&mut self, packet: PipelinePacket, sink: &mut dyn PacketSink) -> Flow {
        let (driver, mut outlet) = self.outlet(sink);
        driver.settle(&mut outlet)?;
        sink.send(Pad::Src, packet)
    }

    pub(crate) fn flush(&mut self, sink: &mut dyn PacketSink) -> Flow {
        let (driver, mut outlet) = self.outlet(sink);
        driver.flush_stop()?;
        outlet.downstream.slots.clear();
        outlet.send_both(|| PipelinePacket::Flush)
    }

    pub(crate) fn drain(&mut self, sink: &mut dyn PacketSink) -> Flow {
        // Behind a muxer that has had no frame, results go to its first stream.
        let first =
            self.downstream.muxed_caps.as_ref().and_then(|streams| streams.first().cloned());
        let first = first
            .filter(|_| self.muxed.is_empty())
            .map(|caps| self.muxed_caps(&caps))
            .transpose()?;
        first.iter().for_each(|caps| self.set_input(caps));
        let route = Route { muxed: first.map(|_| 0), ..self.route()? };
        let (driver, mut outlet) = self.outlet(sink);
        driver.drain(route, &mut outlet)?;
        outlet.event(Event::EndOfBatch(None))
    }

    /// Takes a source's next step. Returns `false` at the end of the stream.
    pub(crate) fn produce(&mut self, sink: &mut dyn PacketSink) -> Result<bool, G2gError> {
        let route = self.route()?;
        let (driver, mut outlet) = self.outlet(sink);
        driver.produce(&route, &mut outlet)
    }
}
