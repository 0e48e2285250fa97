//! A muxer's streams are kept apart: their held frames, their failures and their ends.

use crate::fakes::*;

fn sorted(mut left: Vec<Left>) -> Vec<Left> {
    left.retain(|it| !matches!(it, Left::Gap(..)));
    left.sort();
    left
}

#[test]
fn a_held_frame_leaves_on_its_own_stream_even_after_that_has_ended() {
    for mode in MODES {
        let element = Element::new(mode, "", |_| Action::Hold);
        element.push_muxed(&[(0, 1), (1, 2)]).unwrap();
        element.driver.end_stream(0, &mut element.outlet()).unwrap();
        element.push_muxed(&[(1, 3)]).unwrap();
        let expected = [Left::Output(0, 1, 0), Left::Output(1, 2, 0), Left::Output(1, 3, 0)];
        assert_eq!(sorted(element.finish()), expected);
        assert_eq!(element.downstream.kept_open.all(), [0]);
    }
}

#[test]
fn a_stream_whose_frames_all_fail_costs_the_others_nothing() {
    for mode in MODES {
        let script = |number| if number % 3 == 1 { Action::Raise } else { Action::Forward };
        let element = Element::new(mode, "on-error=drop", script);
        for round in 0..50 {
            element.push_muxed(&[0, 1, 2].map(|it| (it, 3 * round + it as u64))).unwrap();
        }
        (50..200).try_for_each(|round| element.push_muxed(&[(1, 3 * round + 1)])).unwrap();
        let good =
            |stream| (0..50).map(move |round| Left::Frame(stream, 3 * round + stream as u64));
        assert_eq!(sorted(element.finish()), Vec::from_iter(good(0).chain(good(2))));
        // From the second batch on, the good streams have one call between them.
        assert_eq!(element.calls()[..6], [&[0, 1, 2][..], &[0], &[1], &[2], &[3, 5], &[4]]);
    }
}
