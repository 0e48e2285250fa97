use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use gst::prelude::*;
use gst::subclass::prelude::*;
use gst::{PadDirection, glib};
use parking_lot::Mutex;
use pyml_media::Timing;

use crate::caps::negotiation;
use crate::caps::stream::StreamCaps;
use crate::elements::batch::{self, Batch, Content, StreamInfo};
use crate::elements::companions;
use crate::elements::fan_in::{self, FanIn, FanInElement, Flow, Item, TimeSegment};
use crate::memory::output;
use crate::report;

/// A stream that has had nothing for so many nanoseconds is told when it goes on.
const SILENCE: u64 = 100_000_000;

pub(crate) struct StreamMux {
    src: gst::Pad,
    fan_in: FanIn,
    /// For each index, the running time up to which the stream has had frames or gaps.
    covered: Mutex<HashMap<usize, Option<u64>>>,
}

fn heading(index: usize, item: &Item) -> StreamInfo {
    let Item { stream, segment, preamble, .. } = item;
    StreamInfo {
        index,
        stream: stream.clone(),
        segment: segment.clone(),
        preamble: preamble.clone(),
    }
}

/// Running times as the times of `segment`.
fn within(segment: &TimeSegment, timing: Timing) -> Timing {
    let pts = segment.position_from_running_time(output::clock_time(timing.pts));
    Timing { pts: pts.map(u64::from), ..timing }
}

impl FanInElement for StreamMux {
    fn fan_in(&self) -> &FanIn {
        &self.fan_in
    }

    fn src(&self) -> &gst::Pad {
        &self.src
    }

    fn admit(&self, caps: Option<&gst::CapsRef>) -> Result<Arc<StreamCaps>, gst::FlowError> {
        let fail = |cause: String| report::fail(&*self.obj(), gst::CoreError::Negotiation, cause);
        let caps = caps.ok_or_else(|| fail("an input has no caps; it must be raw video".into()))?;
        StreamCaps::new(caps.to_owned()).map_err(|cause| fail(cause.to_string()))
    }

    fn send(&self, event: gst::Event) -> bool {
        let begins = event.type_() == gst::EventType::StreamStart;
        self.src.push_event(event)
            & (!begins || self.src.push_event(gst::event::Caps::new(&batch::CAPS)))
    }

    fn flush(&self) {
        self.covered.lock().clear();
    }

    fn work(&self, items: Vec<(usize, Item)>, segment: &TimeSegment) -> Flow {
        let earliest = items.iter().map(|(_, item)| item.timing).min_by_key(|timing| timing.pts);
        let earliest = earliest.unwrap_or_default();
        let mut batch = Batch { slots: vec![], inputs: vec![], timing: within(segment, earliest) };
        let mut covered = self.covered.lock();
        for (index, item) in items {
            covered.insert(index, item.timing.end());
            let (heading, gap) = (heading(index, &item), within(&item.segment, item.timing));
            batch.slots.push((heading, item.buffer.map_or(Content::Gap(gap), Content::Frame)));
        }
        let state = self.fan_in.state.lock();
        for lane in &state.lanes {
            let is_in_round = batch.slots.iter().any(|(heading, _)| heading.index == lane.index);
            let is_over = lane.ended && lane.item.is_none();
            batch.inputs.push((lane.index, is_over && !is_in_round));
            // Its sink could not start, nor a mixer go on, and the other streams would wait for that.
            let is_silent = covered.get(&lane.index).is_none_or(|end| {
                end.is_some_and(|end| Some(end.saturating_add(SILENCE)) < earliest.pts)
            });
            if let Some(next) = lane.item.as_ref().filter(|_| is_silent) {
                covered.insert(lane.index, next.timing.pts);
                let gap = within(&next.segment, Timing { duration: Some(0), ..next.timing });
                batch.slots.push((heading(lane.index, next), Content::Gap(gap)));
            }
        }
        drop((state, covered));
        self.src.push(batch.pack())
    }
}

impl StreamMux {
    fn sink_query(&self, pad: &gst::Pad, query: &mut gst::QueryRef) -> bool {
        match query.view_mut() {
            gst::QueryViewMut::Caps(query) => {
                let offered = negotiation::narrowed(pad.pad_template_caps(), query.filter());
                query.set_result(&batch::query_caps(&self.src, fan_in::pad_index(pad), &offered));
                true
            }
            // An element downstream that does not take them can say why.
            gst::QueryViewMut::AcceptCaps(query) => {
                query.set_result(query.caps().can_intersect(&batch::STREAM_CAPS));
                true
            }
            // The task may still hold frames that a serialized query would overtake.
            _ => !query.is_serialized() && self.src.peer_query(query),
        }
    }

    fn src_event(&self, pad: &gst::Pad, event: gst::Event) -> bool {
        if let Some((index, event)) = batch::addressed(&event) {
            let mut inputs = self.obj().sink_pads().into_iter();
            let input = inputs.find(|input| fan_in::pad_index(input) == index);
            return input.is_some_and(|input| input.push_event(event));
        }
        match event.view() {
            gst::EventView::Seek(seek) => return self.seek_inputs(seek),
            gst::EventView::Latency(_) => self.fan_in.forget_latency(),
            _ => {}
        }
        gst::Pad::event_default(pad, Some(&*self.obj()), event)
    }

    fn src_query(&self, pad: &gst::Pad, query: &mut gst::QueryRef) -> bool {
        match query.view_mut() {
            gst::QueryViewMut::Latency(query) => self.answer_latency(query),
            gst::QueryViewMut::Duration(query) if query.format() == gst::Format::Time => {
                let inputs = self.obj().sink_pads();
                let each =
                    inputs.iter().filter_map(|it| it.peer_query_duration::<gst::ClockTime>());
                each.max().map(|longest| query.set(longest)).is_some()
            }
            gst::QueryViewMut::Scheduling(_) => false,
            _ => gst::Pad::query_default(pad, Some(&*self.obj()), query),
        }
    }
}

#[glib::object_subclass]
impl ObjectSubclass for StreamMux {
    const NAME: &'static str = "GstPymlStreamMux";
    const ABSTRACT: bool = true;
    type Type = super::StreamMux;
    type ParentType = gst::Element;

    fn with_class(class: &Self::Class) -> Self {
        let src = gst::Pad::builder_from_template(&class.pad_template("src").expect("declared"))
            .event_function(|pad, parent, event| {
                Self::catch_panic_pad_function(parent, || false, |this| this.src_event(pad, event))
            })
            .query_function(|pad, parent, query| {
                Self::catch_panic_pad_function(parent, || false, |this| this.src_query(pad, query))
            })
            .build();
        Self { src, fan_in: FanIn::default(), covered: Mutex::default() }
    }
}

impl ObjectImpl for StreamMux {
    fn constructed(&self) {
        self.parent_constructed();
        self.obj().add_pad(&self.src).expect("the first pad");
    }
}

impl GstObjectImpl for StreamMux {}

impl ElementImpl for StreamMux {
    fn metadata() -> Option<&'static gst::subclass::ElementMetadata> {
        static METADATA: LazyLock<gst::subclass::ElementMetadata> = LazyLock::new(|| {
            let description = "Makes batches of several streams' frames, for one model to work on";
            companions::metadata("Stream muxer", "Muxer/Video", description)
        });
        Some(&METADATA)
    }

    fn pad_templates() -> &'static [gst::PadTemplate] {
        static TEMPLATES: LazyLock<[gst::PadTemplate; 2]> = LazyLock::new(|| {
            [
                companions::numbered(PadDirection::Sink, &batch::STREAM_CAPS),
                companions::always(PadDirection::Src, &batch::CAPS),
            ]
        });
        &*TEMPLATES
    }

    fn change_state(
        &self,
        transition: gst::StateChange,
    ) -> Result<gst::StateChangeSuccess, gst::StateChangeError> {
        if transition == gst::StateChange::PausedToReady {
            self.fan_in.interrupt();
        }
        let outcome = self.parent_change_state(transition)?;
        match transition {
            gst::StateChange::ReadyToPaused => self.start_gathering()?,
            gst::StateChange::PausedToReady => {
                self.stop_gathering();
                self.flush();
            }
            _ => {}
        }
        Ok(outcome)
    }

    fn request_new_pad(
        &self,
        template: &gst::PadTemplate,
        name: Option<&str>,
        _: Option<&gst::Caps>,
    ) -> Option<gst::Pad> {
        let pad = gst::Pad::builder_from_template(template)
            .name(fan_in::pad_name(&*self.obj(), template, name, 0)?)
            .chain_function(|pad, parent, buffer| {
                let failed = || Err(gst::FlowError::Error);
                Self::catch_panic_pad_function(parent, failed, |this| this.gather(pad, buffer))
            })
            .event_function(|pad, parent, event| {
                Self::catch_panic_pad_function(parent, || false, |it| it.gather_event(pad, event))
            })
            .query_function(|pad, parent, query| {
                Self::catch_panic_pad_function(parent, || false, |this| this.sink_query(pad, query))
            })
            .build();
        self.obj().add_pad(&pad).ok()?;
        self.fan_in.add(&pad);
        Some(pad)
    }

    fn release_pad(&self, pad: &gst::Pad) {
        self.fan_in.remove(pad);
        self.covered.lock().remove(&fan_in::pad_index(pad));
        // Both fail only for a pad that is not ours.
        let _ = pad.set_active(false);
        let _ = self.obj().remove_pad(pad);
    }
}
