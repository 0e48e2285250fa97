//! Hooks that fail, and the `on-error` setting.

use pyml_host::runtime::Lifecycle;
use pyml_media::ErrorKind;

use crate::fakes::*;

const FAILED: Result<(), Stop> = Err(Stop::Core(ErrorKind::Hook));

fn failing_at(failing: u64, action: Action) -> impl Fn(u64) -> Action {
    move |number| if number == failing { action } else { Action::Forward }
}

#[test]
fn nothing_leaves_after_a_failure_and_it_is_reported_once() {
    for mode in MODES {
        let element = Element::new(mode, "", failing_at(2, Action::Raise));
        assert_eq!(element.push(0..20), FAILED);
        assert_eq!((element.push([20]), element.drain()), (FAILED, FAILED));
        assert_eq!(element.downstream.left.all(), frames(0..2));
        assert_eq!(element.bus.errors.all(), ["the script fails [2]"]);
        assert_eq!(element.count(&Hook::Drain), 0);
    }
}

#[test]
fn no_worker_starts_for_a_stream_that_failed_before_its_first_frame() {
    for mode in WORKER_MODES {
        let element = Element::new(mode, "workers=2", |_| Action::Forward);
        element.host.fail(&pyml_media::error!(Caps, "refused"));
        assert_eq!(element.drain(), Err(Stop::Core(ErrorKind::Caps)));
        element.driver.stop().unwrap();
        assert_eq!(element.hooks.all(), []);
    }
}

#[test]
fn a_seek_lets_a_failed_stream_run_again() {
    for mode in MODES {
        let element = Element::new(mode, "", failing_at(0, Action::Raise));
        assert_eq!(element.push(0..20), FAILED);
        element.driver.flush_stop().unwrap();
        element.push([30]).unwrap();
        assert_eq!(element.finish(), frames([30]));
    }
}

#[test]
fn on_error_drop_tries_a_failed_batch_frame_by_frame() {
    for mode in WORKER_MODES {
        let element = Element::new(mode, "on-error=drop max-batch=2", failing_at(3, Action::Raise));
        element.push(0..5).unwrap();
        assert_eq!(element.finish(), [frames(0..3), vec![Left::Gap(0, 3)], frames([4])].concat());
        assert_eq!(element.bus.warnings.all(), ["dropping a frame: the script fails [3]"]);
        assert_eq!((element.stat("drops"), element.stat("errors")), (1.0, 1.0));
    }
}

#[test]
fn a_lost_instance_is_replaced() {
    for mode in MODES {
        let element = Element::new(mode, "on-error=drop", failing_at(0, Action::Crash));
        element.push(0..2).unwrap();
        assert_eq!(element.finish(), [Left::Gap(0, 0), Left::Frame(0, 1)]);
        assert_eq!(element.count(&Hook::Lifecycle(Lifecycle::Start)), 2);
    }
}

#[test]
fn the_hundredth_failure_in_a_row_ends_the_run() {
    for mode in MODES {
        let script = |number| if number == 99 { Action::Forward } else { Action::Raise };
        let element = Element::new(mode, "on-error=drop", script);
        assert_eq!(element.push(0..300), FAILED);
        assert_eq!(element.downstream.left.all().last(), Some(&Left::Gap(0, 198)));
        assert_eq!(
            element.bus.errors.all(),
            ["100 frames in a row have failed: the script fails [199]"]
        );
    }
}

#[test]
fn a_stream_with_nothing_but_failures_ends_with_an_error() {
    for mode in MODES {
        let element = Element::new(mode, "on-error=drop", |_| Action::Raise);
        element.push(0..3).unwrap();
        assert_eq!(element.drain(), FAILED);
        assert_eq!(element.bus.errors.all(), ["every frame has failed: the script fails [2]"]);
    }
}
