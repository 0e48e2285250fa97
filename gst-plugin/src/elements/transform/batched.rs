//! A filter between `streammux` and `streamdemux`: one call for each batch, whose results make the next.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::sync::Arc;

use gst::prelude::*;
use gst::subclass::prelude::*;
use parking_lot::Mutex;
use pyml_host::{Target, Ticket};
use pyml_media::{Format, Outlet, Output, Pad, Timing};

use super::downstream::CallOutlet;
use super::imp::Transform;
use super::{Flow, without_end};
use crate::caps::stream::StreamCaps;
use crate::elements::batch::{self, Batch, Content, StreamInfo};
use crate::elements::fan_in;
use crate::memory::input::{self, InputBuffer};
use crate::memory::output;
use crate::meta;

#[derive(Default)]
struct State {
    /// For each index, the stream that the class was last found to take.
    admitted: HashMap<usize, Arc<StreamCaps>>,
    /// For each index, the stream of the class's latest picture.
    made: HashMap<usize, Arc<StreamCaps>>,
    /// Where what `drain` gives goes: the stream that the class saw last, and a batch with no slots.
    latest: Option<(StreamInfo, Batch)>,
}

#[derive(Default)]
pub(super) struct Batches(Mutex<State>);

impl Batches {
    pub(super) fn reset(&self) {
        *self.0.lock() = State::default();
    }
}

/// A slot, while the class has its batch.
enum Loan {
    Frame(Arc<InputBuffer>),
    Gap(Timing),
}

impl Transform {
    /// Whether `caps` are those of batches, and the element takes them.
    pub(super) fn takes_batches(&self, caps: &gst::CapsRef) -> bool {
        batch::is_named_by(caps)
            && self.obj().num_sink_pads() <= 1
            && self.hosted().terms().is_some_and(|terms| terms.suits_batches())
    }

    /// A pad's `plain` caps, and those of batches if the peer of the `other` pad has them too.
    pub(super) fn with_batches(
        &self,
        other: Option<&gst::Pad>,
        filter: Option<&gst::CapsRef>,
        plain: impl FnOnce() -> gst::Caps,
    ) -> gst::Caps {
        // Asking both questions of every element would take exponential time.
        let mut caps = match filter.is_some_and(batch::is_named_by) {
            true => gst::Caps::new_empty(),
            false => plain(),
        };
        if filter.is_none_or(|filter| filter.can_intersect(&batch::CAPS))
            && self.takes_batches(&batch::CAPS)
            && other.is_none_or(|other| !other.peer_query_caps(Some(&batch::CAPS)).is_empty())
        {
            caps.merge(batch::CAPS.clone());
        }
        caps
    }

    /// Returns whether the query, which came from upstream, was about batches and is answered.
    pub(super) fn answer_about_batches(&self, query: &mut gst::QueryRef) -> bool {
        if let gst::QueryViewMut::AcceptCaps(query) = query.view_mut()
            && self.takes_batches(query.caps())
        {
            query.set_result(true);
            return true;
        }
        batch::answer_caps(query, |index, caps| {
            let Some(terms) = self.hosted().terms() else { return caps };
            let ask = |wanted: &gst::Caps| batch::query_caps(&self.downstream.src, index, wanted);
            terms.through(gst::PadDirection::Sink, Some(ask), Some(&caps))
        })
    }

    pub(super) fn process_batch(&self, carrier: gst::Buffer, link: &Arc<StreamCaps>) -> Flow {
        let hosted = self.hosted();
        hosted.turns.flow()?;
        let link = self.configure(link)?;
        let mut batch = hosted.call(|_| Batch::unpack(carrier))?;
        let (mut loans, mut jobs) = (Vec::new(), Vec::new());
        for (heading, content) in std::mem::take(&mut batch.slots) {
            let loan = match content {
                Content::Gap(timing) => Loan::Gap(timing),
                Content::Frame(buffer) => {
                    self.admit_stream(&heading)?;
                    let lent = Arc::new(InputBuffer::new(buffer, &heading.stream, true));
                    let format = Some(heading.stream.format.clone());
                    let target = Target { format, has_text_src: self.downstream.text.is_linked() };
                    jobs.push((input::parcel(&lent, heading.index), target));
                    Loan::Frame(lent)
                }
            };
            loans.push((heading, loan));
        }
        let begin = || {
            let tickets = hosted.call(|host| host.submit_each(jobs))?;
            let this = self.ref_counted();
            Ok(move || {
                this.collect_batch(&mut batch, loans, tickets)?;
                this.downstream.forward(this.hosted(), batch.pack(), &link)
            })
        };
        if hosted.turns.is_running() { hosted.turns.take(begin) } else { begin()?() }
    }

    fn admit_stream(
        &self,
        StreamInfo { index, stream, .. }: &StreamInfo,
    ) -> Result<(), gst::FlowError> {
        if !self.batches.0.lock().admitted.get(index).is_some_and(|it| Arc::ptr_eq(it, stream)) {
            self.admit(Some(&stream.caps))?;
            self.batches.0.lock().admitted.insert(*index, stream.clone());
        }
        Ok(())
    }

    /// Fills `batch` with what comes of the loans. There is a ticket for each frame among them.
    fn collect_batch(
        &self,
        batch: &mut Batch,
        loans: Vec<(StreamInfo, Loan)>,
        tickets: Vec<Ticket>,
    ) -> Result<(), gst::FlowError> {
        let hosted = self.hosted();
        let (mut slots, mut tickets, mut latest) = (Vec::new(), tickets.into_iter(), None);
        for (heading, loan) in loans {
            let (lent, ticket) = match loan {
                Loan::Frame(lent) => (lent, tickets.next().expect("one for each frame")),
                Loan::Gap(timing) => {
                    slots.push((heading, Content::Gap(timing)));
                    continue;
                }
            };
            let mut outlet = self.catch(&heading, Some(&lent), &mut slots);
            let (forward, analytics) = hosted.call(|host| host.collect(ticket, &mut outlet))?;
            outlet.beside.flow?;
            if forward {
                let mut buffer = hosted.call(|_| lent.take_buffer())?;
                meta::update(&mut buffer, analytics);
                slots.push((heading.clone(), Content::Frame(buffer)));
            }
            latest = Some(heading);
        }
        if let Some(heading) = latest {
            self.batches.0.lock().latest = Some((heading, batch.clone()));
        }
        batch.slots = slots;
        Ok(())
    }

    /// Lets the class give up what it holds, if it has had batches. Returns whether it has.
    pub(super) fn drain_batches(&self) -> bool {
        let latest = self.batches.0.lock().latest.clone();
        let Some(((heading, mut batch), link)) = latest.zip(self.downstream.output()) else {
            return false;
        };
        let hosted = self.hosted();
        let mut outlet = self.catch(&heading, None, &mut batch.slots);
        let mut flow = hosted.call(|host| host.drain(&mut outlet)).and(outlet.beside.flow);
        if flow.is_ok() && !batch.slots.is_empty() {
            batch.timing = Timing { pts: batch.timing.end(), duration: None };
            flow = self.downstream.forward(hosted, batch.pack(), &link);
        }
        if let Err(cause) = flow {
            fan_in::report_flow(self.obj().upcast_ref(), cause);
        }
        true
    }

    fn catch<'a>(
        &'a self,
        heading: &'a StreamInfo,
        input: Option<&'a InputBuffer>,
        slots: &'a mut Vec<(StreamInfo, Content)>,
    ) -> Caught<'a> {
        let beside = self.downstream.outlet(self.hosted(), None, input);
        Caught { element: self, heading, input, slots, beside }
    }
}

/// Puts the results for one stream's frame in a batch.
struct Caught<'a> {
    element: &'a Transform,
    heading: &'a StreamInfo,
    input: Option<&'a InputBuffer>,
    slots: &'a mut Vec<(StreamInfo, Content)>,
    /// The way to `text_src`.
    beside: CallOutlet<'a>,
}

impl Caught<'_> {
    fn slot(&self, output: Output) -> pyml_media::Result<(StreamInfo, Content)> {
        let mut heading = self.heading.clone();
        let state = &self.element.batches.0;
        let last = state.lock().made.get(&heading.index).cloned();
        heading.stream = match last
            .filter(|last| last.size() == output.size && last.is_resized(&heading.stream))
        {
            Some(last) => last,
            None => heading.stream.sized(output.size)?,
        };
        state.lock().made.insert(heading.index, heading.stream.clone());
        let input = self.input.and_then(|input| input.inspect(output::timing));
        if input.is_none_or(|input| output.timing.end() > input.end()) {
            // A sink would cut off a result that lies past the segment.
            heading.segment = without_end(&heading.segment);
        }
        let mut buffer = output::from_output(self.element.hosted(), output, &heading.stream)?;
        if let Some(input) = self.input {
            input.inspect(|original| output::inherit(original, buffer.make_mut(), true));
        }
        Ok((heading, Content::Frame(buffer)))
    }
}

impl Outlet for Caught<'_> {
    fn format(&self) -> Option<Arc<Format>> {
        Some(self.heading.stream.format.clone())
    }

    fn has_text_src(&self) -> bool {
        self.beside.has_text_src()
    }

    fn push(&mut self, output: Output) -> ControlFlow<()> {
        if output.pad == Pad::TextSrc {
            return self.beside.push(output);
        }
        match self.element.hosted().call(|_| self.slot(output)) {
            Ok(slot) => {
                self.slots.push(slot);
                ControlFlow::Continue(())
            }
            Err(cause) => {
                self.beside.flow = Err(cause);
                ControlFlow::Break(())
            }
        }
    }

    fn gap(&mut self, pad: Pad, timing: Timing) {
        match pad {
            Pad::TextSrc => self.beside.gap(pad, timing),
            Pad::Src => self.slots.push((self.heading.clone(), Content::Gap(timing))),
        }
    }
}
