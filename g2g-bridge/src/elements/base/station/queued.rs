//! A station's calls in two halves, for an element with workers.

use std::sync::Arc;
use std::task::{Context, Poll};

use g2g_core::{Caps, Frame, FrameTiming, G2gError, Segment};
use pyml_catalogue::Role;
use pyml_host::{Parcel, Target, Ticket};
use pyml_media::Analytics;

use super::{Arrival, Flow, Station};
use crate::caps::stream::{StreamCaps, is_on_device};
use crate::elements::base::links::PacketSink;
use crate::memory::input::{self, Shared};

/// A call that the crew has been given.
pub(crate) enum Pending {
    One(Box<Loan>, Ticket),
    /// The times of a batch, and its frames with the indices of their streams.
    Batch(FrameTiming, Vec<(usize, Loan, Ticket)>),
    /// Upstream's report of a frame that it dropped, which only keeps its place.
    Gap(Segment),
}

impl Pending {
    /// Ready once collecting it would give something at once.
    pub(crate) fn poll(&self, context: &mut Context) -> Poll<()> {
        let is_ready = match self {
            Self::One(_, ticket) => ticket.poll(context).is_ready(),
            Self::Batch(_, loans) => loans.iter().all(|(.., it)| it.poll(context).is_ready()),
            Self::Gap(_) => true,
        };
        if is_ready { Poll::Ready(()) } else { Poll::Pending }
    }
}

/// A frame that can go on, whose memory is out on loan.
pub(crate) struct Loan {
    frame: Frame,
    memory: Shared,
    pub(super) input: Arc<StreamCaps>,
    output: Option<Arc<StreamCaps>>,
    on_device: bool,
    goes_on: bool,
    /// The analytics that the frame's metas stand for. The outer `None` if some were stale.
    carried: Option<Option<Arc<Analytics>>>,
}

impl Station {
    /// The first half of [`process`](Self::process).
    pub(crate) fn submit(
        &mut self,
        lead: Arrival,
        others: Vec<Arrival>,
        may_go_on: bool,
    ) -> Result<Pending, G2gError> {
        if matches!(lead.stream.caps, Caps::Batch { .. }) {
            return self.submit_batch(lead);
        }
        let (loan, first, target) = self.loan(lead, may_go_on)?;
        let rest = others.into_iter().map(|mut other| self.parcel(&mut other, false).0);
        let ticket = self.hosted.host.submit([first].into_iter().chain(rest).collect(), target);
        Ok(Pending::One(loan.into(), ticket.map_err(|cause| self.hosted.fail(&cause))?))
    }

    pub(super) fn loan(
        &mut self,
        mut lead: Arrival,
        may_go_on: bool,
    ) -> Result<(Loan, Parcel, Target), G2gError> {
        self.set_input(&lead.stream);
        let output = self.output()?;
        let goes_on = may_go_on && self.hosted.element_class.role != Role::Sink;
        let on_device = is_on_device(&lead.frame.domain);
        let fail = |cause| self.hosted.fail(&cause);
        self.constraints.check_memory(&lead.stream, on_device).map_err(fail)?;

        let (first, memory, stale) = self.parcel(&mut lead, goes_on);
        let carried = (stale == 0).then(|| first.analytics.clone());
        let format =
            output.as_ref().map(|output| output.result_format(self.gives_on_device(on_device)));
        let target = Target { format, has_text_src: self.downstream.has_text_src };
        let Arrival { frame, stream: input, .. } = lead;
        Ok((Loan { frame, memory, input, output, on_device, goes_on, carried }, first, target))
    }

    /// Takes the memory out of a frame. Also returns how many of its detections were stale.
    fn parcel(&self, arrival: &mut Arrival, goes_on: bool) -> (Parcel, Shared, usize) {
        let (lent, facts) = self.lend(arrival, goes_on);
        let memory = Shared::new(lent, facts.format.clone());
        let parcel = Parcel {
            buffer: Box::new(memory.clone()),
            format: facts.format.clone(),
            timing: input::timing(&facts.timing),
            discont: facts.discont,
            stream: facts.index,
            analytics: facts.analytics,
        };
        (parcel, memory, facts.stale)
    }

    /// The second half: waits for the call, and sends on what comes of it.
    pub(crate) fn collect(&mut self, pending: Pending, way: &mut dyn PacketSink) -> Flow {
        match pending {
            Pending::One(loan, ticket) => self.redeem(*loan, ticket, way),
            Pending::Batch(timing, loans) => self.collect_batch(timing, loans, way),
            Pending::Gap(report) => self.pass_segment(report, way),
        }
    }

    pub(super) fn redeem(&mut self, loan: Loan, ticket: Ticket, way: &mut dyn PacketSink) -> Flow {
        let Loan { mut frame, memory, input, output, on_device, goes_on, carried } = loan;
        let replaced = Some((frame.timing, &frame.meta));
        let (forward, analytics) =
            self.call(way, output, replaced, on_device, |host, outlet| {
                host.collect(ticket, outlet)
            })?;
        if !(forward && goes_on) {
            return Ok(());
        }
        frame.domain = memory.take().map_err(|cause| self.hosted.fail(&cause))?;
        self.forward(frame, &input, carried, analytics, way)
    }
}
