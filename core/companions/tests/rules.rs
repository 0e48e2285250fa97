#[path = "../../../tests/harness/mutations.rs"]
mod mutations;

use std::time::Duration;

use pyml_companions::alerts::{self, Cooldowns, Rules, without_secrets};
use pyml_media::{Detection, Rect};
use serde_json::Value;

use crate::mutations::check_all;

fn raised(rules: &str) -> Result<Vec<Value>, String> {
    raised_by("cat", 0.5, rules)
}

fn raised_by(label: &str, score: f32, rules: &str) -> Result<Vec<Value>, String> {
    let found = [Detection::new(label.into(), Rect::new(8.0, 8.0, 16.0, 16.0)?, score)];
    let raised =
        Cooldowns::default().check(&rules.parse()?, &found, None, Duration::ZERO, Duration::ZERO);
    Ok(serde_json::from_slice(&alerts::blob(None, &raised)).unwrap())
}

#[test]
fn no_alert_contradicts_its_rule() {
    let samples = [
        r#"{"class": "cat", "min_score": 0.25, "zone": [0, 0, 320, 240.5]}"#,
        r#"[{"class": "dog", "name": {"door": [1, null]}}, {"min_score": 0.75}, {}]"#,
    ];
    check_all(5000, &samples, &["null", "\"zone\":", "\\u0000", "9"], |text| {
        for alert in raised(text).unwrap_or_default() {
            let rule = &alert["rule"];
            let class = rule["class"].as_str().unwrap_or_default();
            assert!(["", "cat"].contains(&class) || class.contains('*'));
            assert!(rule["min_score"].is_null() || rule["min_score"].as_f64().unwrap() <= 0.5);
            let corner = |index: usize| rule["zone"][index].as_f64().unwrap();
            let has_centre = |low, high| (corner(low)..=corner(high)).contains(&16.0);
            assert!(rule["zone"].is_null() || (has_centre(0, 2) && has_centre(1, 3)));
        }
    });
}

#[test]
fn a_class_is_a_whole_label_less_its_track() {
    let labels = ["car", "carrot", "car_id_3", "sidecar", "car_id_", "red car"];
    for (class, expected) in [
        ("car", &["car", "car_id_3"][..]),
        ("car_id_3", &["car_id_3"]),
        ("car*", &["car", "carrot", "car_id_3", "car_id_"]),
        ("*car", &["car", "car_id_3", "sidecar", "red car"]),
        ("*r*r*", &["carrot", "red car"]),
        ("ca*ar", &[]),
        ("*", &labels),
    ] {
        let rules = format!(r#"{{"class": "{class}"}}"#);
        let matches = |label: &&str| !raised_by(label, 0.5, &rules).unwrap().is_empty();
        assert_eq!(labels.into_iter().filter(matches).collect::<Vec<_>>(), expected, "{class}");
    }
}

#[test]
fn an_accent_matches_however_it_is_encoded() {
    for (class, label) in [("caf\u{e9}", "cafe\u{301}"), ("cafe\u{301}", "caf\u{e9}_id_3")] {
        assert_eq!(raised_by(label, 0.5, &format!(r#"{{"class": "{class}"}}"#)).unwrap().len(), 1);
    }
}

#[test]
fn a_score_meets_the_same_min_score_and_is_reported_as_it_was_given() {
    for hundredths in 1..100 {
        let score = f64::from(hundredths) / 100.0;
        let rules = format!(r#"{{"min_score": {score}}}"#);
        assert_eq!(raised_by("cat", score as f32, &rules).unwrap()[0]["detection"]["score"], score);
        assert!(raised_by("cat", (score as f32).next_down(), &rules).unwrap().is_empty());
    }
}

#[test]
fn a_rule_that_would_not_do_as_meant_is_refused() {
    for (rules, words) in [
        (r#"{"class": ["cat"]}"#, "takes text"),
        (r#"{"min_score": "0.5"}"#, "takes a number"),
        (r#"{"zone": [0, 0, 9]}"#, "left, top"),
        (r#"{"zone": [0.1, 0.1, 0.5, 1]}"#, "is in pixels"),
        (r#"{"Class": "cat"}"#, "did you mean \"class\""),
        (r#"{"label": "cat"}"#, "did you mean \"class\""),
        ("[[]]", "an object"),
        (&"[".repeat(100_000), "recursion limit"),
        (&format!("[{}{{}}]", "{},".repeat(100_000)), "limit of 256 KiB"),
    ] {
        assert!(rules.parse::<Rules>().unwrap_err().contains(words), "{words}");
    }
    assert_eq!(raised("\u{feff}{\r\n}\r\n").unwrap().len(), 1);
    assert_eq!(raised(r#"{"class": "cat", "label": "Front door"}"#).unwrap().len(), 1);
}

#[test]
fn an_address_keeps_only_its_host() {
    for (address, shown) in [
        ("http://host:80/", "http://host:80/"),
        ("https://host/hook/token", "https://host/***"),
        ("https://host?key=token", "https://host/***"),
        ("user:to@ken@host:1883", "***@host:1883"),
        ("http://user:to/ken@host", "http://***"),
        ("host/token?next=http://other", "host/***"),
    ] {
        assert_eq!(without_secrets(address), shown);
    }
}
