//! Batches of one stream's frames, and a muxer's batches of several streams.

use std::sync::Arc;

use pyml_catalogue::{ClassSpec, Role};

use crate::fakes::*;

#[test]
fn batches_fill_and_the_last_does_not_wait() {
    for mode in WORKER_MODES {
        let element = Element::new(mode, "max-batch=3", |_| Action::Forward);
        element.push(0..8).unwrap();
        assert_eq!(element.finish(), frames(0..8));
        assert_eq!(element.calls(), [vec![0, 1, 2], vec![3, 4, 5], vec![6, 7]]);
    }
}

#[test]
fn a_batch_waits_from_its_first_frame_for_max_batch_wait_and_no_longer() {
    let element =
        Element::new(Mode::OutputThread, "max-batch=4 max-batch-wait=50", |_| Action::Forward);
    element.push([0]).unwrap();
    element.clock.await_sleeper();
    element.clock.advance(50 * MILLISECOND - 1);
    element.clock.await_sleeper();
    element.push([1]).unwrap();
    assert_eq!(element.calls().len(), 0);
    element.clock.advance(1);
    element.downstream.left.wait_for(&Left::Frame(0, 1));
    assert_eq!(element.calls(), [[0, 1]]);
}

#[test]
fn new_caps_end_a_batch_and_a_passing_event_does_not() {
    for mode in WORKER_MODES {
        let element = Element::new(mode, "max-batch=4", |_| Action::Forward);
        element.push([0]).unwrap();
        element.driver.event(7, &mut element.outlet()).unwrap();
        element.push([1]).unwrap();
        element.settle().unwrap();
        element.push([2]).unwrap();
        element.drain().unwrap();
        assert_eq!(element.calls(), [vec![0, 1], vec![2]]);
    }
}

#[test]
fn a_batch_that_cannot_fill_because_events_take_up_the_room_does_not_wait() {
    for mode in WORKER_MODES {
        let element = Element::new(mode, "max-batch=2", |_| Action::Forward);
        element.push([0]).unwrap();
        for event in 0..10 {
            element
                .driver
                .event(event, &mut element.outlet())
                .and_then(|()| element.poll())
                .unwrap();
        }
        assert_eq!(element.finish().len(), 11);
    }
}

#[test]
fn frames_from_before_a_seek_take_no_place_in_the_next_batch() {
    for mode in WORKER_MODES {
        let element = Element::new(mode, "max-batch=3", |_| Action::Forward);
        element.push(0..2).unwrap();
        element.driver.flush_stop().unwrap();
        element.downstream.left.take();
        element.push(10..13).unwrap();
        assert_eq!(element.finish(), frames(10..13));
        assert_eq!(element.calls().last().unwrap(), &[10, 11, 12]);
    }
}

#[test]
fn a_muxers_batch_is_one_call_and_each_result_keeps_its_stream() {
    for mode in MODES {
        let script = |number| [Action::Replace(2), Action::Drop, Action::Forward][number as usize];
        let element = Element::new(mode, "", script);
        element.push_muxed(&[(4, 0), (1, 1), (2, 2)]).unwrap();
        let expected =
            [Left::Output(4, 0, 0), Left::Output(4, 0, 1), Left::Gap(1, 1), Left::Frame(2, 2)];
        assert_eq!(element.finish(), expected);
        assert_eq!(element.calls(), [[0, 1, 2]]);
    }
}

#[test]
fn without_a_batch_hook_one_streams_failure_costs_the_others_nothing() {
    for mode in MODES {
        let spec = ClassSpec { batches: false, ..spec(Role::Transform) };
        let script = |number| if number == 0 { Action::Raise } else { Action::Forward };
        let element = Element::of(spec, mode, "on-error=drop", Arc::default(), script);
        element.push_muxed(&[(0, 0), (1, 1)]).unwrap();
        assert_eq!(element.finish(), [Left::Gap(0, 0), Left::Frame(1, 1)]);
    }
}

#[test]
fn what_is_drained_behind_a_muxer_goes_to_the_last_stream() {
    for mode in MODES {
        let element =
            Element::new(mode, "", |number| [Action::Forward, Action::Hold][number as usize]);
        element.push_muxed(&[(0, 0), (3, 1)]).unwrap();
        assert_eq!(element.finish().last(), Some(&Left::Output(3, 1, 0)));
    }
}
