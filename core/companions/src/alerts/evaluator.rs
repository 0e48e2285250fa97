//! Applies rules to a stream.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use pyml_media::{Attribute, Attributes, Detection};
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::rules::Rules;
use crate::records::AsJson;

/// For each rule, the time in one stream at which it last fired.
#[derive(Default)]
pub struct Cooldowns(Vec<Option<Duration>>);

impl Cooldowns {
    /// The alerts of the frame at `time`, as JSON. Each rule raises one at most.
    pub fn check(
        &mut self,
        rules: &Rules,
        found: &[Detection],
        muxed: Option<usize>,
        time: Duration,
        cooldown: Duration,
    ) -> Vec<String> {
        let mut alerts = Vec::new();
        self.0.resize(rules.0.len(), None);
        for (rule, fired) in rules.0.iter().zip(&mut self.0) {
            // Time runs backwards in reverse play.
            if fired.is_none_or(|fired| time.abs_diff(fired) >= cooldown)
                && let Some(found) = found.iter().find(|found| rule.matches(found))
            {
                *fired = Some(time);
                alerts.push(alert(&rule.json, found, muxed));
            }
        }
        alerts
    }
}

/// With the keys of ModelPipe's alerts, and behind `streammux` the `stream`.
fn alert(rule: &Value, found: &Detection, muxed: Option<usize>) -> String {
    let ([x, y, w, h], label) = (found.rect.rounded(), found.label.as_str());
    // A `Value` would widen 0.7 to 0.699999988.
    let score = found.score.to_string().parse::<f64>().ok();
    let mut alert = json!({
        "detection": {"label": label, "x": x, "y": y, "w": w, "h": h, "score": score},
        "rule": rule,
        "timestamp": SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64(),
    });
    let told = found.attributes.iter().filter(|(_, value)| !matches!(value, Attribute::Vector(_)));
    let told: Attributes = told.map(|(name, value)| (name.clone(), value.clone())).collect();
    if !told.is_empty() {
        alert["detection"]["attributes"] = json!(AsJson(&told));
    }
    if let Some(stream) = muxed {
        alert["stream"] = stream.into();
    }
    alert.to_string()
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
