//! What leaves, and in which order.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Duration;

use pyml_catalogue::Role;
use pyml_host::Input;
use pyml_host::runtime::Lifecycle;
use pyml_media::{Analytics, ErrorKind, Timing};

use crate::fakes::*;

#[test]
fn a_frame_and_an_event_wait_for_the_frame_before_them() {
    for mode in WORKER_MODES {
        let (released, script) = held_up_at(0);
        let element = Element::new(mode, "workers=2", script);
        element.push([0]).unwrap();
        element.driver.event(7, &mut element.outlet()).unwrap();
        element.push([1]).unwrap();
        element.hooks.wait_for(&Hook::Process(vec![1]));
        assert_eq!(element.downstream.left.all(), []);
        released.add(0);
        assert_eq!(element.finish(), [Left::Frame(0, 0), Left::Event(7), Left::Frame(0, 1)]);
    }
}

#[test]
fn a_result_leaves_without_another_frame_behind_it() {
    let element = Element::new(Mode::OutputThread, "workers=3", |_| Action::Forward);
    element.push([0]).unwrap();
    element.downstream.left.wait_for(&Left::Frame(0, 0));

    let element = Element::new(Mode::Polled, "workers=3", |_| Action::Forward);
    element.push([0]).unwrap();
    element.driver.deliver_ready(&mut element.outlet(), |_| Some(false)).unwrap();
    assert_eq!(element.downstream.left.all(), frames([0]));
}

#[test]
fn no_more_frames_are_held_than_twice_workers_times_max_batch() {
    for mode in WORKER_MODES {
        let element = Element::new(mode, "workers=2 max-batch=3", |_| Action::Forward);
        for number in 0..200 {
            element.push([number]).unwrap();
            assert!(number + 1 - element.downstream.left.all().len() as u64 <= 12);
        }
        assert_eq!(element.finish(), frames(0..200));
    }
}

#[test]
fn the_many_outputs_of_one_frame_leave_before_the_next_frames() {
    for mode in MODES {
        let element = Element::new(mode, "", |_| Action::Replace(50));
        element.push(0..3).unwrap();
        let expected =
            (0..3).flat_map(|number| (0..50).map(move |part| Left::Output(0, number, part)));
        assert_eq!(element.finish(), expected.collect::<Vec<_>>());
    }
}

#[test]
fn only_on_lets_other_frames_pass_in_their_place() {
    for mode in MODES {
        let element = Element::new(mode, "only-on=motion", |_| Action::Replace(1));
        let blobs = [("motion".into(), Arc::from([1]))].into();
        let analytics = Some(Arc::new(Analytics { blobs, ..Analytics::default() }));
        element.push([0]).unwrap();
        element
            .driver
            .push(Input { analytics, ..element.input(0, 1) }, &mut element.outlet())
            .unwrap();
        element.push([2]).unwrap();
        assert_eq!(element.finish(), [Left::Frame(0, 0), Left::Output(0, 1, 0), Left::Frame(0, 2)]);
        assert_eq!(element.calls(), [[1]]);
    }
}

#[test]
fn start_flush_drain_and_stop_reach_every_worker() {
    for mode in WORKER_MODES {
        let element = Element::new(mode, "workers=3", |_| Action::Forward);
        element.push([0]).unwrap();
        element.driver.flush_stop().unwrap();
        element.drain().unwrap();
        element.driver.stop().unwrap();
        let lifecycle = [Lifecycle::Start, Lifecycle::Flush, Lifecycle::Stop].map(Hook::Lifecycle);
        assert_eq!(lifecycle.map(|hook| element.count(&hook)), [3; 3]);
        assert_eq!(element.count(&Hook::Drain), 3);
    }
}

#[test]
fn what_is_drained_follows_the_last_frame_in_time() {
    for mode in MODES {
        let element = Element::new(mode, "", |_| Action::Hold);
        element.push(0..2).unwrap();
        assert_eq!(element.finish()[2..], [Left::Output(0, 0, 0), Left::Output(0, 1, 0)]);
        let times =
            [2, 3].map(|number| Timing { pts: Some(number * FRAME), duration: Some(FRAME) });
        assert_eq!(element.downstream.output_times.all(), times);
    }
}

#[test]
fn a_flush_wakes_a_push_that_waits_for_room_and_discards_what_waits() {
    let (released, script) = held_up_at(0);
    let element = Element::new(Mode::OutputThread, "", script);
    element.push(0..2).unwrap();
    element.hooks.wait_for(&Hook::Process(vec![0]));
    thread::scope(|scope| {
        let upstream = scope.spawn(|| element.push([2]));
        element.driver.flush_start();
        assert_eq!(upstream.join().unwrap(), Err(Stop::Core(ErrorKind::Exiting)));
    });
    released.add(0);
    element.driver.flush_stop().unwrap();
    element.downstream.left.take();
    element.push([9]).unwrap();
    assert_eq!(element.finish(), frames([9]));
    assert_eq!(element.calls(), [[0], [9]]);
}

#[test]
fn a_refusal_downstream_reaches_upstream_and_is_not_the_elements_error() {
    for mode in MODES {
        let element = Element::new(mode, "", |_| Action::Replace(200));
        element.downstream.refuses.store(true, Relaxed);
        assert_eq!(element.push(0..10), Err(Stop::Downstream));
        assert_eq!(element.bus.errors.all(), [""; 0]);
    }
}

#[test]
fn only_the_first_frame_of_a_round_leaves_and_only_if_it_may() {
    for mode in MODES {
        let element =
            Element::of(spec(Role::Aggregator), mode, "", Arc::default(), |_| Action::Forward);
        for (number, may_forward) in [(0, true), (2, false), (4, true)] {
            let (first, other) = (element.input(0, number), element.input(1, number + 1));
            element
                .driver
                .push_round(first, vec![other], may_forward, &mut element.outlet())
                .unwrap();
        }
        assert_eq!(element.finish(), frames([0, 4]));
        assert_eq!(element.calls(), [[0, 1], [2, 3], [4, 5]]);
    }
}

#[test]
fn a_sink_forwards_nothing() {
    for mode in MODES {
        let element = Element::of(spec(Role::Sink), mode, "", Arc::default(), |_| Action::Forward);
        element.push(0..3).unwrap();
        assert_eq!((element.finish(), element.calls().len()), (vec![], 3));
    }
}

#[test]
fn a_sources_frames_are_counted_from_zero_at_its_rate() {
    for mode in [Mode::Inline, Mode::Polled] {
        let script = |number| if number < 3 { Action::Forward } else { Action::Drop };
        let element = Element::of(spec(Role::Source), mode, "", Arc::default(), script);
        while element.driver.produce(&(0, element.format.clone()), &mut element.outlet()).unwrap() {
        }
        let times = element.downstream.output_times.all().into_iter().map(|timing| timing.pts);
        assert_eq!(times.collect::<Vec<_>>(), [Some(0), Some(FRAME), Some(2 * FRAME)]);
    }
}

#[test]
fn the_latency_is_a_frame_for_each_place_in_the_workers_batches_and_the_wait() {
    let latency = |mode, settings| {
        let element = Element::new(mode, settings, |_| Action::Forward);
        element.driver.latency(Some(&element.format))
    };
    assert_eq!(latency(Mode::Inline, ""), Duration::ZERO);
    assert_eq!(latency(Mode::Polled, "workers=3"), Duration::from_millis(120));
    assert_eq!(
        latency(Mode::Polled, "workers=2 max-batch=4 max-batch-wait=7"),
        Duration::from_millis(327)
    );
}

#[test]
fn hooks_are_timed_by_the_drivers_clock() {
    let clock = Arc::<FakeClock>::default();
    let moved = clock.clone();
    let script = move |_| {
        moved.advance(5 * MILLISECOND);
        Action::Forward
    };
    let element = Element::of(spec(Role::Transform), Mode::Inline, "", clock, script);
    element.push(0..4).unwrap();
    assert_eq!((element.stat("calls"), element.stat("total-ms")), (4.0, 20.0));
}

#[test]
fn nothing_is_logged_until_the_bus_wants_it() {
    let element = Element::new(Mode::Inline, "", |_| Action::Drop);
    element.push([0]).unwrap();
    assert_eq!(element.bus.lines.all(), [""; 0]);
    element.bus.is_logging.store(true, Relaxed);
    element.push([1]).unwrap();
    assert!(element.bus.lines.all().contains(&"stream 0, pts 0.040 s: Dropped".into()));
}
