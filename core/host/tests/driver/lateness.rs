//! Frames that a sink says would be late.

use pyml_media::Format;

use crate::fakes::*;

/// What leaves of frames 1 to 99, after a sink showed frame 0 so late.
fn after_a_report(element: &Element, lateness: u64) -> Vec<Left> {
    element.driver.report_qos(0, lateness as i64);
    element.push(1..100).unwrap();
    element.finish()
}

#[test]
fn frames_are_dropped_until_twice_the_lateness_has_passed() {
    for mode in MODES {
        let element = Element::new(mode, "", |_| Action::Forward);
        element.push([0]).unwrap();
        assert_eq!(after_a_report(&element, 2 * FRAME), frames([0].into_iter().chain(4..100)));
        assert_eq!(element.downstream.late.all(), [(1, 1, 1), (2, 1, 2), (3, 1, 3)]);
        assert_eq!(element.downstream.discontinuous.all(), [4]);
        assert_eq!((element.stat("drops"), element.driver.late_count()), (3.0, 3));
    }
}

#[test]
fn the_loss_is_marked_on_the_next_frame_that_leaves() {
    let element =
        Element::new(
            Mode::Inline,
            "",
            |number| if number == 4 { Action::Drop } else { Action::Forward },
        );
    after_a_report(&element, 2 * FRAME);
    assert_eq!(element.downstream.discontinuous.all(), [5]);
}

#[test]
fn one_very_late_frame_costs_at_most_half_a_second_more() {
    let element = Element::new(Mode::Inline, "", |_| Action::Forward);
    assert_eq!(after_a_report(&element, 1_500 * MILLISECOND), frames(50..100));
}

#[test]
fn nothing_is_dropped_with_qos_off_or_from_a_stream_that_is_not_video() {
    let element = Element::new(Mode::Inline, "qos=false", |_| Action::Forward);
    assert_eq!(after_a_report(&element, 10 * FRAME), frames(1..100));
    for caps in ["audio/x-raw,format=S16LE,rate=8000,channels=1", "text/x-raw"] {
        let mut element = Element::new(Mode::Inline, "", |_| Action::Forward);
        element.format = Format::parse(caps).unwrap().into();
        assert_eq!(after_a_report(&element, 10 * FRAME), frames(1..100));
    }
}

#[test]
fn a_report_of_being_in_time_or_a_seek_ends_the_dropping() {
    let ends: [fn(&Element); 2] =
        [|it| it.driver.report_qos(FRAME, -1), |it| it.driver.flush_stop().unwrap()];
    for end in ends {
        let element = Element::new(Mode::Inline, "", |_| Action::Forward);
        element.driver.report_qos(0, 10 * FRAME as i64);
        end(&element);
        element.push(0..3).unwrap();
        assert_eq!(element.finish(), frames(0..3));
    }
}

#[test]
fn a_file_loses_no_frame_that_anything_but_a_display_would_get() {
    for (is_live, first) in [(false, 1), (true, 4)] {
        let mut element = Element::new(Mode::Inline, "", |_| Action::Forward);
        element.is_live = is_live;
        element.host.set_feeds_only_displays(false);
        assert_eq!(after_a_report(&element, 2 * FRAME), frames(first..100));
        assert_eq!(element.host.allows_late_drops(is_live), is_live);
    }
}
