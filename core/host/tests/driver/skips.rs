//! `interval` and `when-busy=skip`.

use std::sync::Arc;

use pyml_catalogue::{ClassSpec, Role};

use crate::fakes::*;

fn reader(
    mode: Mode,
    settings: &str,
    script: impl Fn(u64) -> Action + Send + Sync + 'static,
) -> Element {
    let spec = ClassSpec { writes_pixels: false, ..spec(Role::Transform) };
    Element::of(spec, mode, settings, Arc::default(), script)
}

#[test]
fn the_class_gets_every_nth_frame_and_a_seek_starts_the_count_again() {
    for mode in MODES {
        let element = reader(mode, "interval=3", |_| Action::Forward);
        element.push(0..5).and_then(|()| element.settle()).unwrap();
        element.driver.flush_stop().unwrap();
        element.push(5..9).unwrap();
        assert_eq!(element.finish(), frames(0..9));
        assert_eq!(element.calls(), [[0], [3], [5], [8]]);
        assert_eq!([element.stat("frames"), element.stat("skips")], [4.0, 5.0]);
    }
}

#[test]
fn skipped_frames_share_the_fate_of_the_last_result_and_none_leaves_before_the_first() {
    for mode in MODES {
        let element = reader(mode, "interval=2 on-error=drop", |number| match number {
            0 => Action::Raise,
            4 => Action::Drop,
            _ => Action::Forward,
        });
        element.push(0..8).unwrap();
        let mut left = element.finish();
        left.retain(|left| matches!(left, Left::Frame(..)));
        assert_eq!(left, frames([2, 3, 6, 7]));
    }
}

#[test]
fn several_workers_are_kept_busy_across_an_interval() {
    for mode in WORKER_MODES {
        let (released, script) = held_up_at(0);
        let element = reader(mode, "interval=5 workers=2", script);
        element.push(0..6).unwrap();
        element.hooks.wait_for(&Hook::Process(vec![5]));
        released.add(0);
        assert_eq!(element.finish(), frames(0..6));
    }
}

#[test]
fn frames_pass_a_busy_class_which_then_gets_the_newest() {
    for mode in WORKER_MODES {
        let (released, script) = held_up_at(1);
        let element = reader(mode, "when-busy=skip", script);
        element.push(0..2).unwrap();
        element.hooks.wait_for(&Hook::Process(vec![1]));
        element.push(2..500).unwrap();
        element.downstream.left.wait_for(&Left::Frame(0, 499));
        released.add(1);
        assert_eq!(element.finish(), frames(0..500));
        assert_eq!(element.calls(), [[0], [1], [499]]);
    }
}

#[test]
fn a_live_stream_is_dropped_until_its_own_first_result() {
    for mode in WORKER_MODES {
        let (released, script) = held_up_at(0);
        let mut element = reader(mode, "when-busy=skip", script);
        element.is_live = true;
        element.push_muxed(&[(0, 0)]).unwrap();
        element.hooks.wait_for(&Hook::Process(vec![0]));
        element.push_muxed(&[(0, 1)]).and_then(|()| element.settle()).unwrap();
        released.add(0);
        // Its next call begins only once the first has its result.
        element.hooks.wait_for(&Hook::Process(vec![1]));
        element.push_muxed(&[(0, 2)]).unwrap();
        assert_eq!(element.finish(), [Left::Gap(0, 0), Left::Gap(0, 1), Left::Frame(0, 2)]);
    }
}
