//! Applies rules to a stream.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use pyml_media::Detection;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::rules::Rules;

/// Rules, and the time in the stream at which each last fired.
#[derive(Default)]
pub struct RuleEvaluator {
    rules: Rules,
    fired: Vec<Option<Duration>>,
}

impl RuleEvaluator {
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
    let [x, y, w, h] = found.rect.rounded();
    let (label, score) = (found.label.as_str(), f64::from(found.score));
    json!({
        "detection": {"label": label, "x": x, "y": y, "w": w, "h": h, "score": score},
        "rule": rule,
        "timestamp": SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64(),
    })
    .to_string()
}

/// What a frame's [`BLOB`](super::BLOB) holds once these alerts follow any that `earlier` lists.
pub fn blob(earlier: Option<&[u8]>, alerts: &[String]) -> Arc<[u8]> {
    let listed = earlier.and_then(|blob| {
        let text = str::from_utf8(blob).ok()?;
        serde_json::from_str::<Vec<IgnoredAny>>(text).ok()?.first()?;
        text.trim().strip_prefix('[')?.strip_suffix(']')
    });
    let all: Vec<_> = listed.into_iter().chain(alerts.iter().map(String::as_str)).collect();
    format!("[{}]", all.join(",")).as_bytes().into()
}
