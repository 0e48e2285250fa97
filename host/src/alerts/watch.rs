//! Applies rules to a stream.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use super::rules::{Rules, whole_pixels};
use crate::Detection;

/// Rules, and the time in the stream at which each last fired.
#[derive(Default)]
pub struct Watch {
    rules: Rules,
    fired: Vec<Option<Duration>>,
}

impl Watch {
    pub fn new(rules: Rules) -> Self {
        Self { fired: vec![None; rules.0.len()], rules }
    }

    /// Ends every cooldown, as a seek does.
    pub fn reset(&mut self) {
        self.fired.fill(None);
    }

    /// The alerts of the frame at `time`, as JSON. Each rule raises one at most.
    pub fn check(
        &mut self,
        found: &[Detection],
        time: Duration,
        cooldown: Duration,
    ) -> Vec<String> {
        let mut alerts = Vec::new();
        for (rule, fired) in self.rules.0.iter().zip(&mut self.fired) {
            // Time runs backwards in reverse play.
            if fired.is_none_or(|fired| time.abs_diff(fired) >= cooldown)
                && let Some(found) = found.iter().find(|found| rule.matches(found))
            {
                *fired = Some(time);
                alerts.push(alert(&rule.json, found));
            }
        }
        alerts
    }
}

/// With the keys of ModelPipe's and g2g's alerts, and no others.
fn alert(rule: &Value, found: &Detection) -> String {
    let [x, y, w, h] = whole_pixels(found);
    let (label, score) = (found.label.as_str(), f64::from(found.score));
    json!({
        "detection": {"label": label, "x": x, "y": y, "w": w, "h": h, "score": score},
        "rule": rule,
        "timestamp": SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64(),
    })
    .to_string()
}

/// What a frame's [`BLOB`](super::BLOB) holds for these alerts.
pub fn blob(alerts: &[String]) -> Arc<[u8]> {
    format!("[{}]", alerts.join(",")).as_bytes().into()
}
