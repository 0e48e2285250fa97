//! The camera's rules: its URI, its timeline, and when it connects again.

use std::time::Duration;

use pyml_companions::camera::{CameraUri, Failure, Policy, State, Timeline, hide_passwords};
use pyml_media::Timing;

const MS: u64 = 1_000_000;

fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

#[test]
fn a_password_is_kept_apart_however_it_is_spelt() {
    for (spelt, password) in
        [("abc", "abc"), ("a%40b%2F", "a@b/"), ("a@b/c#d?e", "a@b/c#d?e"), ("a b%", "a b%")]
    {
        let uri = CameraUri::parse(&format!("RTSP://me:{spelt}@host:554/1")).unwrap();
        assert_eq!(uri.credentials, Some(("me".into(), password.into())));
        assert_eq!(uri.address, "rtsp://host:554/1");
        assert_eq!(uri.shown(), "rtsp://me:***@host:554/1");
    }
    for plain in ["rtsp://host:554/a@b", "rtsp://[::1]/a@b", "file:///a:b@c.mp4"] {
        let uri = CameraUri::parse(plain).unwrap();
        assert_eq!((&*uri.address, uri.credentials), (plain, None));
    }
    let refusal = CameraUri::parse("me:secret@host/1").err().unwrap();
    assert!(!refusal.to_string().contains("secret"));
}

#[test]
fn only_the_secrets_of_uris_are_hidden_in_text() {
    let text = "x pass=1 uri=http://h/a?user=me&pwd=b&n=2 ! y pass=2 to=a@b rtsp://me:c d@h failed";
    let shown =
        "x pass=1 uri=http://h/a?user=me&pwd=***&n=2 ! y pass=2 to=a@b rtsp://me:***@h failed";
    assert_eq!(hide_passwords(text), shown);
}

#[test]
fn a_refusal_is_told_from_other_failures() {
    for text in ["401 response to DESCRIBE", "Not allowed (Unauthorized (401), URL: x)"] {
        assert_eq!(Failure::from_text(text), Failure::Unauthorized);
    }
    let other = "DESCRIBE rtsp://host:401/401 failed: 404 response";
    assert_eq!(Failure::from_text(other), Failure::Other(other.into()));
}

#[test]
fn retries_slow_down_to_a_second_and_start_afresh_after_a_frame() {
    let mut policy = Policy::new(seconds(5));
    let (states, waits): (Vec<_>, Vec<_>) = (0..6).map(|_| policy.fail(&Failure::Ended)).unzip();
    assert_eq!(Vec::from_iter(states.into_iter().flatten()), [State::Disconnected]);
    assert_eq!(waits, [100, 200, 400, 800, 1000, 1000].map(Duration::from_millis));
    assert_eq!(policy.fail(&Failure::Unauthorized), (Some(State::Unauthorized), seconds(30)));
    assert_eq!([9, 10].map(|now| policy.frame(seconds(now))), [Some(State::Connected), None]);
    assert_eq!(policy.fail(&Failure::Stalled).1, waits[0]);
}

#[test]
fn data_puts_a_stall_off_only_until_the_first_frame_and_not_for_ever() {
    let mut policy = Policy::new(seconds(5));
    policy.begin(seconds(100));
    assert_eq!(policy.deadline(), seconds(105));
    for (now, deadline) in [(104, 109), (158, 160)] {
        policy.data(seconds(now));
        assert_eq!(policy.deadline(), seconds(deadline));
    }
    policy.frame(seconds(159));
    policy.data(seconds(163));
    assert_eq!(policy.deadline(), seconds(164));
}

fn stamp(timeline: &mut Timeline, own: u64, arrival: u64) -> u64 {
    timeline.stamp(Timing { pts: Some(own), duration: None }, arrival).pts.unwrap()
}

#[test]
fn frames_keep_their_spacing_through_jitter_and_follow_the_clock_through_jumps() {
    let mut timeline = Timeline::default();
    let frames = [(0, 500), (40, 556), (80, 580), (3_600_000, 620), (7, 660), (7, 660)];
    let stamps = frames.map(|(own, arrival)| stamp(&mut timeline, own * MS, arrival * MS) / MS);
    assert_eq!(stamps, [500, 541, 580, 620, 660, 661]);
    timeline.restart();
    assert_eq!(stamp(&mut timeline, 47 * MS, 900 * MS), 900 * MS);
}

#[test]
fn a_small_jump_does_not_become_a_frames_duration_but_a_new_rate_does() {
    let mut timeline = Timeline::default();
    let frames = [(0, 0), (40, 40), (580, 80), (620, 120), (820, 320), (1020, 520)];
    let durations = frames.map(|(own, arrival)| {
        let own = Timing { pts: Some(own * MS), duration: None };
        timeline.stamp(own, arrival * MS).duration.unwrap_or(0) / MS
    });
    assert_eq!(durations, [0, 40, 40, 40, 40, 200]);
}

#[test]
fn a_clock_that_is_fast_or_slow_never_drifts_away() {
    for step in [39 * MS, 41 * MS] {
        let mut timeline = Timeline::default();
        for number in 0..100_000 {
            let arrival = number * 40 * MS;
            assert!(arrival - stamp(&mut timeline, number * step, arrival) < 20 * MS);
        }
    }
}
