//! `when-busy`, and the latency of a live stream.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use pyml_catalogue::Role;
use pyml_host::rounds::{Live, Next, Queued, Rounds};
use pyml_host::{Backend, Input, Slot};
use pyml_media::Format;

use crate::fakes::*;

/// A class on a live stream that takes `cost` a frame, and stays in the call for each frame of
/// `held` until that is added to the journal.
fn live(
    role: Role,
    mode: Mode,
    settings: &str,
    cost: u64,
    held: &'static [u64],
) -> (Element, Arc<Journal<u64>>) {
    let (clock, released) = (Arc::<FakeClock>::default(), Arc::<Journal<u64>>::default());
    let (time, gate) = (clock.clone(), released.clone());
    let mut element = Element::of(spec(role), mode, settings, clock, move |number| {
        if held.contains(&number) {
            gate.wait_for(&number);
        }
        time.advance(cost);
        Action::Forward
    });
    element.is_live = true;
    (element, released)
}

/// Makes the two calls from which the class's speed is known.
fn warm_up(element: &Element) {
    for number in 0..2 {
        element.push([number]).and_then(|()| element.settle()).unwrap();
    }
}

#[test]
fn a_slow_class_gets_the_newest_frame_and_the_loss_is_reported_once() {
    for mode in WORKER_MODES {
        for settings in ["executor=auto", "executor=thread"] {
            let (element, released) = live(Role::Transform, mode, settings, 5 * FRAME, &[2]);
            warm_up(&element);
            element.push([2]).unwrap();
            element.hooks.wait_for(&Hook::Process(vec![2]));
            element.push(3..500).unwrap();
            released.add(2);
            assert_eq!(element.finish(), frames([0, 1, 2, 499]));
            assert_eq!(element.downstream.discontinuous.all(), [499]);
            assert_eq!(element.stream_stats(&["frames", "drops"]), [[4.0, 496.0]]);
            assert_eq!(element.bus.warnings.all().len(), 1);
        }
    }
}

#[test]
fn a_batch_that_waits_holds_the_newest_frames() {
    for mode in WORKER_MODES {
        let (element, released) = live(Role::Transform, mode, "max-batch=3", 5 * FRAME, &[2]);
        warm_up(&element);
        element.push(2..5).unwrap();
        element.hooks.wait_for(&Hook::Process(vec![2, 3, 4]));
        element.push(5..50).unwrap();
        released.add(2);
        assert_eq!(element.finish(), frames([0, 1, 2, 3, 4, 47, 48, 49]));
    }
}

#[test]
fn muxed_streams_share_the_next_call_whatever_their_rates() {
    for mode in WORKER_MODES {
        let (element, released) = live(Role::Transform, mode, "executor=auto", 5 * FRAME, &[2]);
        warm_up(&element);
        element.push_muxed(&[(0, 2)]).unwrap();
        element.hooks.wait_for(&Hook::Process(vec![2]));
        element.push_muxed(&[(0, 3), (2, 200)]).unwrap();
        for number in 4..50 {
            element.push_muxed(&[(0, number)]).unwrap();
            element.push_muxed(&[(1, 100 + number)]).unwrap();
        }
        released.add(2);
        let newest = [Left::Frame(2, 200), Left::Frame(0, 49), Left::Frame(1, 149)];
        assert_eq!(element.finish()[3..], newest);
        assert_eq!(element.calls().last().unwrap(), &[200, 49, 149]);
        assert_eq!(
            element.stream_stats(&["frames", "drops"]),
            [[4.0, 46.0], [1.0, 45.0], [1.0, 0.0]]
        );
    }
}

#[test]
fn every_frame_of_a_burst_is_kept_unless_it_is_live_video_for_a_slow_filter() {
    let slow = 5 * FRAME;
    for mode in MODES {
        let cases = [
            (Role::Transform, "", FRAME / 4, true, VIDEO),
            (Role::Transform, "", slow, false, VIDEO),
            (Role::Transform, "when-busy=wait", slow, true, VIDEO),
            (Role::Transform, "qos=false", slow, true, VIDEO),
            (Role::Transform, "when-busy=drop", slow, true, "text/x-raw"),
            (Role::Sink, "", slow, true, VIDEO),
        ];
        for (role, settings, cost, is_live, caps) in cases {
            let (mut element, _) = live(role, mode, settings, cost, &[]);
            (element.is_live, element.format) = (is_live, Format::parse(caps).unwrap().into());
            element.push(0..200).and_then(|()| element.drain()).unwrap();
            assert_eq!(element.calls().concat(), Vec::from_iter(0..200), "{role:?} {settings}");
        }
    }
}

#[test]
fn an_inline_class_skips_what_has_piled_up_behind_it() {
    // The second camera's clock is a tenth slow, and each of its frames takes time to decode.
    for (period, decoding) in [(FRAME, 0), (FRAME + FRAME / 10, FRAME / 2)] {
        let (element, _) = live(Role::Transform, Mode::Inline, "", 4 * FRAME, &[]);
        let mut delays = Vec::new();
        for number in 0..1000 {
            let (due, calls) = (number * period, element.calls().len());
            element.clock.advance(due.saturating_sub(element.now()) + decoding);
            element.push([number]).unwrap();
            delays.extend((element.calls().len() > calls).then(|| element.now() - due));
        }
        assert!(delays.len() > 100, "{}", delays.len());
        assert!(delays[3..].iter().all(|delay| *delay < 9 * FRAME), "{delays:?}");
    }
}

#[test]
fn the_latency_follows_the_class_up_and_down_but_not_its_first_call() {
    let clock = Arc::<FakeClock>::default();
    let time = clock.clone();
    let cost = |number| match number {
        0 => 5_000,
        20..60 => 200,
        _ => 1,
    };
    let mut element =
        Element::of(spec(Role::Transform), Mode::Inline, "when-busy=wait", clock, move |number| {
            time.advance(cost(number) * MILLISECOND);
            Action::Forward
        });
    element.is_live = true;
    let latencies = [0..20, 20..60, 60..120].map(|numbers| {
        element.push(numbers).unwrap();
        element.driver.latency(None)
    });
    assert_eq!(latencies, [0, 300, 0].map(Duration::from_millis));
    assert_eq!(element.bus.latency_changes.all().len(), 2);
}

#[test]
fn an_inline_class_gives_a_slow_camera_its_turn_in_every_call() {
    let (element, _) = live(Role::Transform, Mode::Inline, "", 4 * FRAME, &[]);
    for number in 0..600 {
        element.clock.advance((number * FRAME).saturating_sub(element.now()));
        let slow = (number % 7 == 0).then_some((1, 10_000 + number));
        element.push_muxed(&Vec::from_iter([(0, number)].into_iter().chain(slow))).unwrap();
    }
    let [fast, slow] = &element.stream_stats(&["frames", "drops"])[..] else { panic!() };
    assert!(fast[1] > 400.0 && slow[0] >= fast[0] - 1.0 && slow[0] > 70.0, "{fast:?} {slow:?}");
}

#[test]
fn a_class_that_is_slow_only_now_and_then_keeps_up_too() {
    let (clock, calls) = (Arc::<FakeClock>::default(), AtomicU64::new(0));
    let time = clock.clone();
    let mut element = Element::of(spec(Role::Transform), Mode::Inline, "", clock, move |_| {
        time.advance(if calls.fetch_add(1, Relaxed) % 20 == 19 { 40 * FRAME } else { 0 });
        Action::Forward
    });
    element.is_live = true;
    for number in 0..1000 {
        element.clock.advance((number * FRAME).saturating_sub(element.now()));
        element.push([number]).unwrap();
        assert!(element.now() <= (number + 41) * FRAME, "{number}");
    }
}

#[test]
fn a_slow_cameras_burst_makes_no_other_wait_for_a_further_call() {
    for mode in WORKER_MODES {
        let (element, released) = live(Role::Transform, mode, "executor=auto", 5 * FRAME, &[2]);
        warm_up(&element);
        element.push_muxed(&[(0, 2)]).unwrap();
        element.hooks.wait_for(&Hook::Process(vec![2]));
        for number in [200, 201] {
            let mut slow = element.input(1, number);
            slow.timing.duration = Some(25 * FRAME);
            element.driver.push_muxed(vec![Slot::Frame(slow)], &mut element.outlet()).unwrap();
        }
        element.push_muxed(&[(0, 3)]).unwrap();
        released.add(2);
        element.finish();
        assert_eq!(element.calls()[3..], [[201, 3]]);
    }
}

#[test]
fn inline_classes_that_are_too_slow_only_together_keep_up() {
    let clock = Arc::<FakeClock>::default();
    let chain = [(); 3].map(|()| {
        let time = clock.clone();
        let script = move |_| {
            time.advance(FRAME * 45 / 100);
            Action::Forward
        };
        let mut element =
            Element::of(spec(Role::Transform), Mode::Inline, "", clock.clone(), script);
        element.is_live = true;
        element
    });
    for number in 0..1000 {
        clock.advance((number * FRAME).saturating_sub(chain[0].now()));
        for element in &chain {
            element.push([number]).unwrap();
            if element.downstream.left.take().is_empty() {
                break;
            }
        }
        assert!(chain[0].now() < (number + 4) * FRAME, "{number}");
    }
    assert!(chain[2].calls().len() > 500);
}

#[test]
fn an_inline_call_for_a_file_alone_is_not_taken_for_a_wait_for_the_camera() {
    let (element, _) = live(Role::Transform, Mode::Inline, "", 4 * FRAME, &[]);
    for number in 0..1000 {
        element.clock.advance((number * FRAME).saturating_sub(element.now()));
        element.push_muxed(&[(0, number)]).unwrap();
        if number % 6 == 5 {
            let file = Slot::Frame(Input { is_live: false, ..element.input(1, number) });
            element.driver.push_muxed(vec![file], &mut element.outlet()).unwrap();
        }
        assert!(element.now() < (number + 16) * FRAME, "{number}");
    }
}

#[test]
fn a_round_with_a_files_frame_gives_way_to_no_other() {
    for mode in WORKER_MODES {
        let (element, released) = live(Role::Transform, mode, "", 5 * FRAME, &[2]);
        warm_up(&element);
        element.push([2]).unwrap();
        element.hooks.wait_for(&Hook::Process(vec![2]));
        let file = Input { is_live: false, ..element.input(1, 100) };
        let (camera, outlet) = (element.input(0, 3), &mut element.outlet());
        element.driver.push_round(camera, vec![file], true, outlet).unwrap();
        element.push(4..9).unwrap();
        released.add(2);
        element.finish();
        assert_eq!(element.calls()[3..], [vec![3, 100], vec![8]]);
    }
}

#[test]
fn an_aggregator_gets_every_frame_of_a_file_with_the_newest_of_a_camera() {
    let (element, _) = live(Role::Transform, Mode::Inline, "", 4 * FRAME, &[]);
    let mut rounds = Rounds::<(), Input<Fake>>::default();
    (0..2).for_each(|index| rounds.add_input(index, ()));
    rounds.inputs[1].is_file = true;
    let mut next = [0, 0];
    while element.calls().len() < 200 {
        let now = element.now();
        for (input, number) in rounds.inputs.iter_mut().zip(&mut next) {
            if input.queue.is_empty() && (input.is_file || *number * FRAME <= now) {
                let item = Input { is_live: !input.is_file, ..element.input(input.index, *number) };
                let since = *number * FRAME + input.shift() as u64;
                let timing = pyml_media::Timing { pts: Some(since), ..item.timing };
                input.queue.push_back(Queued { item, timing, is_gap: false, since });
                *number += 1;
            }
        }
        let time = Some(Live { now: Some(now), latency: 0 });
        match element.driver.poll_rounds(&mut rounds, time, |it| Fake::input_format(&it.buffer)) {
            Next::Round(round) => {
                let mut frames = Vec::from_iter(round.items.into_iter().map(|it| it.item));
                assert!(now < frames[0].timing.pts.unwrap() + 5 * FRAME);
                let (first, outlet) = (frames.remove(0), &mut element.outlet());
                element.driver.push_round(first, frames, true, outlet).unwrap();
            }
            Next::Dropped(inputs) => assert_eq!(inputs, [0]),
            _ => element.clock.advance(MILLISECOND),
        }
    }
    assert!(element.calls().iter().map(|round| round[1]).eq(0..200));
}
