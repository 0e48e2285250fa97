//! Drives `PyTransform` as a runner does, with a real Python.
#![cfg(feature = "linked-python")]

use std::task::{Context, Poll};

use g2g_core::meta::OrientationSet;
use g2g_core::runtime::block_on;
use g2g_core::{
    AllocationParams, AnalyticsMeta, AsyncElement, Caps, CapsConstraint, CapsSet, DomainSet, Frame,
    FrameTiming, G2gError, MemoryDomain, MemoryDomainKind, OutputSink, PipelinePacket, PropError,
    PropValue, PushOutcome, QosMessage, Reconfigure, SystemSlice,
};
use parking_lot::Mutex;
use pyml_g2g_bridge::{Failure, PyTransform, take_failures};

const MODULE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/classes.py");
const FRAME_NS: u64 = 40_000_000;

#[derive(Default)]
struct Collector {
    packets: Vec<PipelinePacket>,
    /// The answer to the next push.
    report: Option<QosMessage>,
    /// Whether to answer the next push as a display's link does, which loses its packet.
    offers_to_turn: bool,
}

impl OutputSink for Collector {
    fn poll_push(
        &mut self,
        _: &mut Context<'_>,
        packet: &mut Option<PipelinePacket>,
    ) -> Poll<Result<PushOutcome, G2gError>> {
        if std::mem::take(&mut self.offers_to_turn) {
            *packet = None;
            let offer = Reconfigure::AbsorbOrientation(OrientationSet::ALL);
            return Poll::Ready(Ok(PushOutcome::Reconfigure(offer)));
        }
        self.packets.extend(packet.take());
        Poll::Ready(Ok(self.report.take().map_or(PushOutcome::Accepted, PushOutcome::Qos)))
    }
}

impl Collector {
    fn feed(&mut self, element: &mut PyTransform, len: usize, number: u64) -> Result<(), G2gError> {
        let memory = MemoryDomain::System(SystemSlice::from_boxed(vec![0; len].into()));
        let timing = FrameTiming { pts_ns: number * FRAME_NS, ..FrameTiming::default() };
        let frame = PipelinePacket::DataFrame(Frame::new(memory, timing, number));
        block_on(element.process(frame, self))
    }

    fn last_frame(&self) -> &Frame {
        match self.packets.last() {
            Some(PipelinePacket::DataFrame(frame)) => frame,
            other => panic!("expected a frame, not {other:?}"),
        }
    }

    fn last_bytes(&self) -> &[u8] {
        self.last_frame().domain.as_system_slice().unwrap()
    }
}

fn caps(text: &str) -> Caps {
    CapsSet::from_gst_string(text).unwrap().alternatives()[0].clone()
}

fn video(format: &str, width: u32) -> Caps {
    caps(&format!("video/x-raw,format={format},width={width},height=2,framerate=25/1"))
}

fn configured(class: &str) -> PyTransform {
    let mut element = PyTransform::new(MODULE, class);
    let outcome = element.configure_pipeline(&video("RGBA", 2));
    assert!(outcome.is_ok(), "{:?}", take_failures());
    element
}

/// The error of `work`, and its cause. Tests take turns, since causes are kept for the process.
fn failure_of<T>(work: impl FnOnce() -> Result<T, G2gError>) -> (G2gError, Failure) {
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock();
    let error = work().err().expect("it fails");
    (error, take_failures().pop().expect("it says why"))
}

#[test]
fn negotiation_needs_no_class() {
    let element =
        PyTransform::new("no_such_module", "Nothing").with_accept(caps("video/x-raw,format=NV12"));
    let CapsConstraint::DerivedOutput(derive) = element.caps_constraint_as_transform() else {
        panic!("the output follows the input");
    };
    assert_eq!(derive(&video("NV12", 4)), CapsSet::one(video("NV12", 4)));
    assert!(derive(&video("RGBA", 4)).is_empty());
    assert!(!element.is_format_boundary());
    assert_eq!(
        element.propose_allocation(&video("NV12", 4)),
        Some(AllocationParams::system(12, 1))
    );
    assert!(format!("{element:?}").contains("no_such_module"));
}

#[test]
fn a_frame_before_configuration_is_refused() {
    let outcome = Collector::default().feed(&mut PyTransform::new(MODULE, "Paint"), 16, 0);
    assert_eq!(outcome, Err(G2gError::NotConfigured));
}

#[test]
fn a_frame_is_edited_in_place_and_gains_g2gs_own_analytics() {
    let (mut element, mut out) = (configured("Paint"), Collector::default());
    out.feed(&mut element, 16, 0).unwrap();
    assert_eq!((out.packets.len(), element.emitted_count()), (1, 1));
    assert_eq!(out.last_bytes()[..2], [1, 2]);
    let analytics = out.last_frame().meta.get::<AnalyticsMeta>().unwrap();
    let cat = analytics.detections().next().unwrap();
    assert_eq!((analytics.class_name(cat.label), cat.bbox.w), (Some("cat"), 0.5));
}

#[test]
fn a_property_reaches_the_class_before_and_while_it_runs() {
    let (mut element, mut out) = (PyTransform::new(MODULE, "Paint"), Collector::default());
    element.set_property("value", PropValue::Str("7".into())).unwrap();
    element.configure_pipeline(&video("RGBA", 2)).unwrap();
    out.feed(&mut element, 16, 0).unwrap();
    assert_eq!(out.last_bytes()[0], 7);

    element.set_property("value", PropValue::Int(9)).unwrap();
    assert_eq!(element.set_property("value", PropValue::Bool(true)), Err(PropError::Value));
    assert_eq!(element.set_property("valeu", PropValue::Int(1)), Err(PropError::Unknown));
    out.feed(&mut element, 16, 1).unwrap();
    assert_eq!((out.last_bytes()[0], element.get_property("value")), (9, Some(PropValue::Int(9))));
}

#[test]
fn draw_label_reaches_the_class_only_if_it_is_given() {
    let plain = || PyTransform::new(MODULE, "Labelled");
    for (mut element, mark) in
        [(plain(), 1), (plain().with_draw_label(false), 2), (plain().with_draw_label(true), 3)]
    {
        let mut out = Collector::default();
        element.configure_pipeline(&video("RGBA", 2)).unwrap();
        out.feed(&mut element, 16, 0).unwrap();
        assert_eq!(out.last_bytes()[0], mark);
    }
}

#[test]
fn new_caps_are_passed_on_and_reach_the_class() {
    let (mut element, mut out) = (configured("Paint"), Collector::default());
    let mut change = |caps| block_on(element.process(PipelinePacket::CapsChanged(caps), &mut out));
    change(video("RGBA", 4)).unwrap();
    let (error, failure) = failure_of(|| change(video("NV12", 4)));
    assert_eq!(error, G2gError::CapsMismatch);
    assert!(
        failure.to_string().contains("takes video/x-raw,format=RGBA, but was given"),
        "{failure}"
    );

    out.feed(&mut element, 32, 0).unwrap();
    assert!(
        matches!(&out.packets[..], [PipelinePacket::CapsChanged(new), _] if *new == video("RGBA", 4))
    );
    assert_eq!(out.last_bytes()[1], 4);
}

#[test]
fn a_displays_offer_to_rotate_frames_costs_no_frame() {
    let mut out = Collector { offers_to_turn: true, ..Collector::default() };
    out.feed(&mut configured("Paint"), 16, 0).unwrap();
    assert_eq!(out.last_bytes()[..2], [1, 2]);
}

#[test]
fn a_flush_is_passed_on() {
    let (mut element, mut out) = (configured("Paint"), Collector::default());
    block_on(element.process(PipelinePacket::Flush, &mut out)).unwrap();
    assert!(matches!(out.packets[..], [PipelinePacket::Flush]));
}

#[test]
fn declared_output_caps_make_a_boundary() {
    let (sound, text) = (caps("audio/x-raw,format=S16LE,rate=8000,channels=1"), caps("text/x-raw"));
    let mut element =
        PyTransform::new(MODULE, "Measure").with_accept(sound.clone()).with_produce(text.clone());
    assert!(element.is_format_boundary());
    assert_eq!(element.propose_output_caps(&sound), text);
    element.configure_pipeline(&sound).unwrap();
    let mut out = Collector::default();
    out.feed(&mut element, 6, 3).unwrap();
    assert_eq!((out.packets.len(), out.last_bytes()), (1, &b"6 bytes"[..]));
    assert_eq!(out.last_frame().timing.pts_ns, 3 * FRAME_NS);
}

#[test]
fn late_frames_are_shed_unless_qos_is_off() {
    for (qos, emitted) in [(true, 3), (false, 6)] {
        let mut element = configured("Paint");
        element.set_property("qos", PropValue::Bool(qos)).unwrap();
        let jitter_ns = 2 * FRAME_NS as i64;
        let report =
            QosMessage { jitter_ns, running_time_ns: 0, taken_ns: 0, downstream_proc_ns: 0 };
        let mut out = Collector { report: Some(report), ..Collector::default() };
        (0..6).for_each(|number| out.feed(&mut element, 16, number).unwrap());
        assert_eq!((element.emitted_count(), element.late_dropped_count()), (emitted, 6 - emitted));
    }
}

#[test]
fn an_exception_comes_with_its_traceback_and_the_elements_name() {
    let (mut element, mut out) = (configured("Broken"), Collector::default());
    element.set_instance_name("detector".into());
    let (_, failure) = failure_of(|| out.feed(&mut element, 16, 0));
    assert_eq!(failure.element, "detector");
    assert!(failure.error.traceback().unwrap().contains("raise ValueError(\"no such frame\")"));
    assert!(out.packets.is_empty());
}

#[test]
fn a_short_frame_is_an_error() {
    let (_, failure) = failure_of(|| Collector::default().feed(&mut configured("Paint"), 15, 0));
    assert!(failure.to_string().contains("15 bytes does not hold"), "{failure}");
}

#[test]
fn cuda_frames_set_the_memory_of_both_pads() {
    let element = PyTransform::new(MODULE, "DeviceReady")
        .with_accept(caps("video/x-raw,format=NV12"))
        .with_cuda_frames(true);
    assert_eq!(element.input_domains(), DomainSet::only(MemoryDomainKind::Cuda));
    assert_eq!(element.output_memory(), MemoryDomainKind::Cuda);
    assert_eq!(
        element.propose_allocation(&video("NV12", 4)),
        Some(AllocationParams::cuda(12, 1, 1))
    );
}

#[test]
fn cuda_frames_need_a_cuda_hook_and_a_format_of_a_decoder() {
    for (class, format, reason) in
        [("Paint", "NV12", "g2g_process_cuda"), ("DeviceReady", "RGBA", "NV12 or P010")]
    {
        let element = PyTransform::new(MODULE, class).with_accept(video(format, 4));
        let (error, failure) =
            failure_of(|| element.with_cuda_frames(true).configure_pipeline(&video(format, 4)));
        assert_eq!(error, G2gError::UnsupportedDomain);
        assert!(failure.to_string().contains(reason), "{failure}");
    }
}
