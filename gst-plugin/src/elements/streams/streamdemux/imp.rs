use std::collections::HashSet;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Arc, LazyLock};

use gst::prelude::*;
use gst::subclass::prelude::*;
use gst::{FlowError, PadDirection, glib};
use parking_lot::Mutex;

use super::branch::Branch;
use crate::caps::batch;
use crate::elements::batch::Batch;
use crate::elements::pads::{self, Flow, PadHandler, new_pad};
use crate::elements::streams::templates;
use crate::{log, report};

static CAT: LazyLock<gst::DebugCategory> =
    LazyLock::new(|| log::category("pymlstreamdemux", "Splits batches into their streams"));

const DEFAULT_MAX_QUEUE_SIZE: u32 = 10;

#[derive(glib::Properties)]
#[properties(wrapper_type = super::StreamDemux)]
pub(crate) struct StreamDemux {
    #[property(
        get,
        set,
        minimum = 1,
        maximum = 1000,
        default = DEFAULT_MAX_QUEUE_SIZE,
        blurb = "How many frames may wait for each output. A full queue holds all streams back"
    )]
    max_queue_size: AtomicU32,
    sink: gst::Pad,
    branches: Mutex<Vec<Arc<Branch>>>,
    /// The streams that are known to have no output.
    unwanted: Mutex<HashSet<usize>>,
    has_had_batch: AtomicBool,
    /// Whether an output has come or gone during this run, so that more may come.
    outputs_change: AtomicBool,
}

impl StreamDemux {
    fn branches(&self) -> Vec<Arc<Branch>> {
        self.branches.lock().clone()
    }

    /// Notes that an output comes or goes. Returns whether that is during a run.
    fn note_change(&self) -> bool {
        let is_running =
            self.has_had_batch.load(Relaxed) || self.obj().current_state() == gst::State::Playing;
        self.outputs_change.fetch_or(is_running, Relaxed);
        is_running
    }

    fn warn(&self, text: String) {
        report::warn(&*self.obj(), gst::StreamError::Demux, text);
    }
}

impl PadHandler for StreamDemux {
    fn chain(&self, _: &gst::Pad, carrier: gst::Buffer) -> Flow {
        let Batch { slots, inputs, made_at, .. } = Batch::unpack(carrier)
            .map_err(|cause| report::fail(&*self.obj(), gst::StreamError::Demux, cause))?;
        self.has_had_batch.store(true, Relaxed);
        let (branches, outputs_change) = (self.branches(), self.outputs_change.load(Relaxed));
        for (info, content) in slots {
            let index = info.index;
            match branches.iter().find(|branch| branch.index == index) {
                Some(branch) if branch.is_newer_than(made_at) => {}
                Some(branch) => branch.send(info, content),
                None if !outputs_change && self.unwanted.lock().insert(index) => {
                    self.warn(format!("dropping stream {index}, since there is no src_{index}"));
                }
                None => {}
            }
        }
        for branch in branches.iter().filter(|branch| !branch.is_newer_than(made_at)) {
            let index = branch.index;
            let has_ended = inputs.iter().find(|input| input.0 == index).map(|input| input.1);
            if branch.is_over(has_ended)
                && branch.end(gst::event::Eos::new)
                && has_ended.is_none()
                && !outputs_change
            {
                self.warn(format!("src_{index} stays empty, since the muxer has no sink_{index}"));
            }
        }
        // A failure stops all streams. Otherwise they continue while any is wanted.
        let urgency = |flow: &Flow| match flow {
            Err(FlowError::NotLinked) => 0,
            Err(FlowError::Eos) => 1,
            Ok(_) => 2,
            Err(_) => 3,
        };
        let flows = branches.iter().map(|branch| branch.flow());
        match flows.max_by_key(urgency).unwrap_or(Err(FlowError::NotLinked)) {
            Err(FlowError::NotLinked | FlowError::Eos) if outputs_change => {
                Ok(gst::FlowSuccess::Ok)
            }
            flow => flow,
        }
    }

    fn sink_event(&self, pad: &gst::Pad, event: gst::Event) -> bool {
        gst::debug!(CAT, obj = pad, "{}", pads::describe(&event));
        for branch in self.branches() {
            match event.type_() {
                gst::EventType::Eos => _ = branch.end(|| event.clone()),
                gst::EventType::InstantRateChange => _ = branch.event(event.clone()),
                // These are about the batches. Each stream has its own.
                gst::EventType::Gap => {}
                _ if event.is_sticky() => {}
                _ => _ = branch.event(event.clone()),
            }
        }
        true
    }

    fn sink_query(&self, pad: &gst::Pad, query: &mut gst::QueryRef) -> bool {
        let narrow = |index, caps: gst::Caps| {
            let branch = self.branches().into_iter().find(|branch| branch.index == index);
            branch.map(|branch| branch.src.peer_query_caps(Some(&caps))).unwrap_or(caps)
        };
        batch::answer_caps(query, narrow)
            || (!query.is_serialized() && gst::Pad::query_default(pad, Some(&*self.obj()), query))
    }
}

#[glib::object_subclass]
impl ObjectSubclass for StreamDemux {
    const NAME: &'static str = "GstPymlStreamDemux";
    const ABSTRACT: bool = true;
    type Type = super::StreamDemux;
    type ParentType = gst::Bin;

    fn with_class(class: &Self::Class) -> Self {
        Self {
            max_queue_size: DEFAULT_MAX_QUEUE_SIZE.into(),
            sink: new_pad::<Self>(&class.pad_template("sink").expect("declared"), "sink"),
            branches: Mutex::default(),
            unwanted: Mutex::default(),
            has_had_batch: AtomicBool::default(),
            outputs_change: AtomicBool::default(),
        }
    }
}

#[glib::derived_properties]
impl ObjectImpl for StreamDemux {
    fn constructed(&self) {
        self.parent_constructed();
        self.obj().add_pad(&self.sink).expect("the first pad");
    }
}

impl GstObjectImpl for StreamDemux {}

impl BinImpl for StreamDemux {}

impl ElementImpl for StreamDemux {
    fn metadata() -> Option<&'static gst::subclass::ElementMetadata> {
        static METADATA: LazyLock<gst::subclass::ElementMetadata> = LazyLock::new(|| {
            let description = "Puts each frame of a batch back on its own stream, with its results";
            templates::metadata("Stream demuxer", "Demuxer/Video", description)
        });
        Some(&METADATA)
    }

    fn pad_templates() -> &'static [gst::PadTemplate] {
        static TEMPLATES: LazyLock<[gst::PadTemplate; 2]> = LazyLock::new(|| {
            [templates::batches(PadDirection::Sink), templates::streams(PadDirection::Src)]
        });
        &*TEMPLATES
    }

    fn change_state(
        &self,
        transition: gst::StateChange,
    ) -> Result<gst::StateChangeSuccess, gst::StateChangeError> {
        let outcome = self.parent_change_state(transition)?;
        if transition == gst::StateChange::PausedToReady {
            self.branches().iter().for_each(|branch| branch.reset());
            self.unwanted.lock().clear();
            self.has_had_batch.store(false, Relaxed);
            self.outputs_change.store(false, Relaxed);
        }
        Ok(outcome)
    }

    fn request_new_pad(
        &self,
        template: &gst::PadTemplate,
        name: Option<&str>,
        _: Option<&gst::Caps>,
    ) -> Option<gst::Pad> {
        let element = self.obj();
        let name = pads::pad_name(&*element, template, name, 0)?;
        let branch = Arc::new(Branch::new(element.upcast_ref(), template, &name, &self.sink).ok()?);
        if self.note_change() {
            gst::debug!(CAT, obj = element, "{name} joins, and waits for its stream");
            branch.join();
        }
        element
            .bind_property("max-queue-size", &branch.queue, "max-size-buffers")
            .sync_create()
            .build();
        element.add_pad(&branch.src).ok()?;
        branch.queue.sync_state_with_parent().ok()?;
        self.branches.lock().push(branch.clone());
        Some(branch.src.clone().upcast())
    }

    fn release_pad(&self, pad: &gst::Pad) {
        let Some(branch) = self.branches().into_iter().find(|it| it.src == *pad) else { return };
        self.note_change();
        self.branches.lock().retain(|other| other.src != *pad);
        // Both fail only when the element is being destroyed, and has let go already.
        let _ = self.obj().remove(&branch.queue);
        branch.release();
        let _ = self.obj().remove_pad(pad);
    }
}
