//! Marks the frames whose detections match a rule, and tells a webhook or a broker.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use pyml_catalogue::Role;
use pyml_host::log;
use pyml_host::runtime::{Disposition, Emitter};
use pyml_host::table::{flag, int, text};
use pyml_media::{Access, Frame, Result, Segment};
use pyml_vision::draw::Color;

use super::BLOB;
use super::delivery::{Broker, Delivery, Destination, Webhook};
use super::evaluator::{Cooldowns, blob};
use super::rules::Rules;
use crate::companion::{
    ANY_VIDEO, Companion, Context, Definition, Properties, io_error, property, property_error,
};
use crate::paint::{FramePainter, drawable_caps, is_drawable};
use crate::zones;

const RED: Color = Color(255, 0, 0);

pub(crate) const DEFINITION: Definition = Definition {
    stem: "alert",
    class: "Alert",
    doc: "Marks frames whose detections match a rule, and tells a webhook or a broker",
    role: Role::Transform,
    properties: || {
        let string = |name, blurb| property(name, text(Some("")), blurb);
        vec![
            string(
                "rules",
                r#"One rule or a list, such as {"class": "person", "min_score": 0.8, "zone": [0, 0, 320, 240]}"#,
            ),
            property(
                "cooldown",
                int(10, 0, i32::MAX.into()),
                "Seconds of the stream before a rule fires again",
            ),
            property("draw_alert", flag(true), "Give a frame that raises an alert a red border"),
            string(
                "webhook_url",
                "An http or https address to post each alert to. Read at the start",
            ),
            string(
                "webhook_token_environment_variable",
                "The name of the variable that holds the webhook's bearer token. Read at the start",
            ),
            string(
                "mqtt_broker",
                "[mqtts://][USER:PASSWORD@]HOST[:PORT] to publish each alert on. Read at the start",
            ),
            string("mqtt_topic", "The topic to publish under. Read at the start"),
        ]
    },
    input: |properties| match properties.flag("draw_alert") {
        true => (drawable_caps(), Access::Write),
        false => (ANY_VIDEO.into(), Access::None),
    },
    start,
};

struct Alert {
    context: Context,
    /// The text that `rules` was last asked to follow.
    rules_text: String,
    rules: Rules,
    /// The names of zones in the rules that no frame has had yet.
    unseen_zones: Vec<String>,
    cooldown: Duration,
    draws: bool,
    delivery: Delivery,
    streams: BTreeMap<usize, Stream>,
    /// Gives a time to frames that have none.
    started: Instant,
}

#[derive(Default)]
struct Stream {
    segment: Segment,
    cooldowns: Cooldowns,
    painter: FramePainter,
}

fn start(context: Context, properties: &Properties) -> Result<Box<dyn Companion>> {
    let rules_text = properties.text("rules").unwrap_or_default().to_owned();
    log!(context.bus, Debug, "starting with the rules {rules_text:?}");
    let rules: Rules = rules_text.parse().map_err(property_error)?;
    Ok(Box::new(Alert {
        unseen_zones: rules.zone_names(),
        rules,
        delivery: Delivery::new(destinations(properties).map_err(property_error)?, context.clone()),
        rules_text,
        context,
        cooldown: Duration::ZERO,
        draws: false,
        streams: BTreeMap::new(),
        started: Instant::now(),
    }))
}

fn destinations(properties: &Properties) -> Result<Vec<Destination>, String> {
    let variable = properties.text("webhook_token_environment_variable");
    let webhook = properties.text("webhook_url").map(|url| Webhook::new(url, variable));
    let broker = match (properties.text("mqtt_broker"), properties.text("mqtt_topic")) {
        (Some(broker), Some(topic)) => Some(Broker::new(broker, topic).map(Destination::Broker)),
        (None, None) => None,
        _ => return Err("mqtt-broker and mqtt-topic must be set together".into()),
    };
    webhook.map(|webhook| webhook.map(Destination::Webhook)).into_iter().chain(broker).collect()
}

impl Alert {
    fn end_cooldowns(&mut self) {
        self.streams.values_mut().for_each(|stream| stream.cooldowns = Cooldowns::default());
    }
}

impl Companion for Alert {
    fn configure(&mut self, properties: &Properties) {
        self.cooldown = Duration::from_nanos(properties.duration("cooldown"));
        self.draws = properties.flag("draw_alert");
        let text = properties.text("rules").unwrap_or_default();
        if text != self.rules_text {
            log!(self.context.bus, Debug, "new rules: {text:?}");
            self.rules_text = text.into();
            match text.parse() {
                Ok(rules) => {
                    self.unseen_zones = Rules::zone_names(&rules);
                    self.rules = rules;
                    self.end_cooldowns();
                }
                Err(cause) => self.context.warn(format!("the earlier rules stay, because {cause}")),
            }
        }
    }

    fn process(
        &mut self,
        frame: &mut Frame,
        muxed: Option<usize>,
        _: &mut dyn Emitter,
    ) -> Result<Disposition> {
        let Some(analytics) = &mut frame.analytics else { return Ok(Disposition::Forward) };
        if !self.unseen_zones.is_empty() && !analytics.detections.is_empty() {
            let known = zones::names_on(analytics);
            // Behind a muxer, another stream may have the zone.
            let unseen = std::mem::take(&mut self.unseen_zones).into_iter();
            for name in
                unseen.filter(|it| !known.contains(it) && (muxed.is_none() || known.is_empty()))
            {
                self.context.warn(format!(
                    "a rule's zone {name:?} is not among those of a pyml_zones upstream, which are {known:?}"
                ));
            }
        }
        let Stream { segment, cooldowns, painter } = self.streams.entry(frame.stream).or_default();
        if !frame.segment.continues(&std::mem::replace(segment, frame.segment)) {
            *cooldowns = Cooldowns::default();
        }
        let time = frame.timing.pts.map_or_else(|| self.started.elapsed(), Duration::from_nanos);
        let raised = cooldowns.check(&self.rules, analytics.boxes()?, muxed, time, self.cooldown);
        if raised.is_empty() {
            return Ok(Disposition::Forward);
        }
        log!(self.context.bus, Debug, "raised at {time:?}: {raised:?}");
        self.delivery.send(&raised, frame.is_live);
        let all = blob(analytics.blobs.get(BLOB).map(|earlier| &**earlier), &raised);
        Arc::make_mut(analytics).blobs.insert(BLOB.into(), all);
        // Drawing may have been turned on after other caps were agreed.
        if self.draws && is_drawable(frame.format) {
            painter.paint(&self.context, frame, |canvas| {
                let bounds = canvas.bounds();
                canvas.outline(bounds, (bounds.w.min(bounds.h) / 100).max(2), RED);
            })?;
        }
        Ok(Disposition::Forward)
    }

    fn end_stream(&mut self, stream: usize) -> Result<()> {
        self.streams.remove(&stream);
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        self.end_cooldowns();
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        self.delivery.finish().map_err(io_error)
    }
}
