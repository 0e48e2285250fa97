//! Several inputs, aligned by time.

use std::time::Duration;

use pyml_host::rounds::{Arrival, LIVE_WAIT, Live, Next, Queued, Rounds};
use pyml_media::Timing;

use crate::fakes::MILLISECOND;

/// A frame is its input and its start, in milliseconds.
type Frames = Rounds<(), (usize, u64)>;

fn inputs(count: usize) -> Frames {
    let mut rounds = Rounds::default();
    (0..count).rev().for_each(|index| rounds.add_input(index, ()));
    rounds
}

fn add(rounds: &mut Frames, input: usize, start: u64, duration: u64) {
    let since = start * MILLISECOND;
    let timing = Timing { pts: Some(since), duration: Some(duration * MILLISECOND) };
    rounds.inputs[input].queue.push_back(Queued {
        item: (input, start),
        timing,
        is_gap: false,
        since,
    });
}

#[derive(Debug, PartialEq)]
enum Polled {
    Round(Vec<(usize, u64)>, bool),
    Finished,
    Wait(Option<Duration>),
}

fn poll(rounds: &mut Frames, live: Option<Live>) -> Polled {
    match rounds.poll(live) {
        Next::Round(round) => {
            Polled::Round(round.items.iter().map(|queued| queued.item).collect(), round.may_forward)
        }
        Next::Dropped(_) => panic!("only a driver has frames dropped"),
        Next::Finished => Polled::Finished,
        Next::Wait(time) => Polled::Wait(time),
    }
}

#[test]
fn frames_that_overlap_share_a_round_and_an_input_that_has_ended_is_left_out() {
    let mut rounds = inputs(3);
    add(&mut rounds, 0, 20, 33);
    add(&mut rounds, 2, 0, 33);
    assert_eq!(poll(&mut rounds, None), Polled::Wait(None));
    rounds.inputs.iter_mut().for_each(|input| input.has_ended = true);
    assert_eq!(poll(&mut rounds, None), Polled::Round(vec![(0, 20), (2, 0)], true));
    assert_eq!(poll(&mut rounds, None), Polled::Finished);
}

#[test]
fn a_faster_inputs_frames_are_only_seen_while_the_first_inputs_frame_lasts() {
    let mut rounds = inputs(2);
    [0, 80].into_iter().for_each(|start| add(&mut rounds, 0, start, 80));
    [0, 40, 80].into_iter().for_each(|start| add(&mut rounds, 1, start, 40));
    assert_eq!(poll(&mut rounds, None), Polled::Round(vec![(0, 0), (1, 0)], true));
    assert_eq!(poll(&mut rounds, None), Polled::Round(vec![(1, 40)], false));
    assert_eq!(poll(&mut rounds, None), Polled::Round(vec![(0, 80), (1, 80)], true));
}

#[test]
fn a_frame_with_no_time_or_length_is_never_left_behind() {
    let mut rounds = inputs(3);
    (0..3).for_each(|input| add(&mut rounds, input, 4 + input as u64, 0));
    rounds.inputs[0].queue[0].timing = Timing::default();
    assert_eq!(poll(&mut rounds, None), Polled::Round(vec![(0, 4), (1, 5)], true));
}

#[test]
fn a_live_input_is_waited_for_until_its_latency_and_the_wait_have_passed() {
    let mut rounds = inputs(2);
    add(&mut rounds, 1, 100, 40);
    let at = |now: Option<u64>| {
        Some(Live { now: now.map(|now| now * MILLISECOND), latency: 30 * MILLISECOND })
    };
    assert_eq!(poll(&mut rounds, at(None)), Polled::Wait(Some(LIVE_WAIT)));
    assert_eq!(poll(&mut rounds, at(Some(179))), Polled::Wait(Some(Duration::from_millis(1))));
    assert_eq!(poll(&mut rounds, at(Some(180))), Polled::Round(vec![(1, 100)], true));
    assert_eq!(poll(&mut rounds, at(Some(999))), Polled::Wait(None));
}

fn at(now: u64) -> Option<Live> {
    Some(Live { now: Some(now * MILLISECOND), latency: 0 })
}

#[test]
fn a_silent_live_input_is_waited_for_once_and_a_slow_one_only_when_it_is_due() {
    let mut rounds = inputs(2);
    add(&mut rounds, 0, 0, 40);
    add(&mut rounds, 1, 0, 80);
    assert_eq!(poll(&mut rounds, at(0)), Polled::Round(vec![(0, 0), (1, 0)], true));
    add(&mut rounds, 0, 36, 40);
    assert_eq!(poll(&mut rounds, at(36)), Polled::Round(vec![(0, 36)], true));
    add(&mut rounds, 0, 80, 40);
    assert_eq!(poll(&mut rounds, at(80)), Polled::Wait(Some(LIVE_WAIT)));
    assert_eq!(poll(&mut rounds, at(130)), Polled::Round(vec![(0, 80)], true));
    add(&mut rounds, 0, 140, 40);
    assert_eq!(poll(&mut rounds, at(140)), Polled::Round(vec![(0, 140)], true));
    // A file's frame is ahead of the clock.
    add(&mut rounds, 0, 180, 40);
    assert!(matches!(poll(&mut rounds, at(140)), Polled::Wait(Some(_))));
}

#[test]
fn streams_that_have_fallen_behind_share_a_round_whatever_their_times() {
    let mut rounds = inputs(3);
    rounds.takes_overdue = true;
    [(0, 0), (1, 500), (2, 990)].into_iter().for_each(|it| add(&mut rounds, it.0, it.1, 40));
    assert_eq!(poll(&mut rounds, at(1000)), Polled::Round(vec![(0, 0), (1, 500)], true));
}

#[test]
fn a_live_input_has_room_until_its_first_frame_is_overdue() {
    let mut rounds = inputs(1);
    add(&mut rounds, 0, 100, 10);
    let times = [None, Some(149 * MILLISECOND), Some(150 * MILLISECOND)];
    assert_eq!(times.map(|now| rounds.inputs[0].has_room(now)), [false, true, false]);
}

#[test]
fn a_jump_in_time_is_made_up_for_and_an_outage_or_a_late_frame_is_not() {
    let mut rounds = inputs(2);
    let mut shift = |input: usize, start: i64, now: i64| {
        let [start, end, now, latency] = [start, start + 40, now, 100].map(|ms| ms * 1_000_000);
        rounds.follow_clock(input, Arrival { start, end, now, latency });
        rounds.inputs[input].shift() / 1_000_000
    };
    assert_eq!([shift(0, 0, 0), shift(0, 5000, 5010), shift(0, 5040, 9000)], [0; 3]);
    assert_eq!([shift(0, 60_000, 9040), shift(0, 60_040, 9090)], [-50_960; 2]);
    assert_eq!(shift(1, 60_000, 9120), -50_960, "the same jump, seen later");
    assert_eq!([shift(0, 9120, 9130), shift(0, 20, 9170)], [0, 9150]);
}

#[test]
fn an_input_that_has_reported_a_gap_is_not_waited_for_until_its_time() {
    let mut rounds = inputs(2);
    [0, 40].into_iter().for_each(|start| add(&mut rounds, 0, start, 40));
    rounds.inputs[1].not_before = Some(40 * MILLISECOND);
    assert_eq!(poll(&mut rounds, None), Polled::Round(vec![(0, 0)], true));
    assert_eq!(poll(&mut rounds, None), Polled::Wait(None));
}

#[test]
fn an_input_that_has_finished_its_segment_is_waited_for_once_another_begins_the_next() {
    let mut rounds = inputs(2);
    rounds.inputs[0].finish_segment();
    add(&mut rounds, 1, 0, 40);
    assert_eq!(poll(&mut rounds, None), Polled::Round(vec![(1, 0)], true));
    rounds.inputs[1].finish_segment();
    assert_eq!(poll(&mut rounds, None), Polled::Finished);
    rounds.inputs[1].begin_segment();
    add(&mut rounds, 1, 40, 40);
    assert_eq!(poll(&mut rounds, None), Polled::Wait(None));
}

#[test]
fn every_frame_is_in_one_round_in_order_however_the_inputs_arrive() {
    for seed in 0..300 {
        let mut random = fastrand::Rng::with_seed(seed);
        let durations: Vec<_> = (0..random.usize(1..5)).map(|_| random.u64(1..100)).collect();
        let mut run = |is_eager: bool| {
            let (mut rounds, mut sent) = (inputs(durations.len()), vec![0; durations.len()]);
            let mut taken = Vec::new();
            while !rounds.inputs.iter().all(|input| input.is_finished()) {
                let input = random.usize(..durations.len());
                if sent[input] < 20 {
                    add(&mut rounds, input, sent[input] * durations[input], durations[input]);
                    sent[input] += 1;
                }
                rounds.inputs[input].has_ended = sent[input] == 20;
                while (is_eager || sent.iter().all(|count| *count == 20))
                    && let Polled::Round(frames, _) = poll(&mut rounds, None)
                {
                    taken.push(frames);
                }
            }
            taken
        };
        let taken = run(true);
        assert_eq!(taken, run(false), "seed {seed}");
        for (input, duration) in durations.iter().enumerate() {
            let own = taken.iter().flatten().filter(|frame| frame.0 == input).map(|frame| frame.1);
            assert!(own.eq((0..20).map(|number| number * duration)), "seed {seed}");
        }
    }
}

#[test]
fn a_camera_catches_up_before_the_file_that_held_it_back_goes_on() {
    let at = |now: u64| Some(Live { now: Some(now * MILLISECOND), latency: 0 });
    let mut rounds = inputs(2);
    (rounds.takes_overdue, rounds.inputs[1].is_file) = (true, true);
    (0..2).for_each(|input| add(&mut rounds, input, 0, 40));
    assert_eq!(poll(&mut rounds, at(0)), Polled::Round(vec![(0, 0), (1, 0)], true));

    add(&mut rounds, 1, 40, 40);
    for start in [40, 80, 120, 160, 200] {
        add(&mut rounds, 0, start, 40);
        assert_eq!(poll(&mut rounds, at(200)), Polled::Round(vec![(0, start)], true));
    }
    assert_eq!(poll(&mut rounds, at(200)), Polled::Wait(Some(Duration::from_millis(100))));
    assert!(matches!(poll(&mut rounds, at(300)), Polled::Round(frames, _) if frames == [(1, 40)]));
}
