use std::sync::Arc;
use std::time::{Duration, Instant};

use gst::glib;
use gst_base::prelude::*;
use gst_base::subclass::prelude::*;
use parking_lot::Mutex;
use pyml_companions::alerts::{self, RuleEvaluator};
use pyml_media::Geometry;
use pyml_vision::draw::Color;

use super::delivery::{Broker, Delivery, Destination, Webhook};
use crate::caps::stream;
use crate::elements::companions::base;
use crate::elements::companions::draw::{self, BufferPainter};
use crate::{meta, report};

const RED: Color = Color(255, 0, 0);

#[derive(Clone, Default)]
struct Settings {
    rules: Option<String>,
    cooldown: i32,
    draw_alert: bool,
    webhook_url: Option<String>,
    token_variable: Option<String>,
    mqtt_broker: Option<String>,
    mqtt_topic: Option<String>,
}

impl Settings {
    fn evaluator(&self) -> Result<RuleEvaluator, String> {
        self.rules.as_deref().unwrap_or_default().parse().map(RuleEvaluator::new)
    }

    fn destinations(&self) -> Result<Vec<Destination>, String> {
        let [url, variable, broker, topic] =
            [&self.webhook_url, &self.token_variable, &self.mqtt_broker, &self.mqtt_topic]
                .map(|text| text.as_deref().filter(|text| !text.is_empty()));
        let webhook = url.map(|url| Webhook::new(url, variable).map(Destination::Webhook));
        let broker = match (broker, topic) {
            (Some(broker), Some(topic)) => {
                Some(Broker::new(broker, topic).map(Destination::Broker))
            }
            (None, None) => None,
            _ => return Err("mqtt-broker and mqtt-topic must be set together".into()),
        };
        webhook.into_iter().chain(broker).collect()
    }
}

struct State {
    /// The text that `evaluator` was last asked to follow.
    rules: Option<String>,
    evaluator: RuleEvaluator,
    delivery: Delivery,
    geometry: Option<Geometry>,
    painter: Option<BufferPainter>,
    /// Gives a time to frames that have none.
    started: Instant,
}

#[derive(Default, glib::Properties)]
#[properties(wrapper_type = Element)]
pub(crate) struct Alert {
    #[property(name = "rules", get, set, member = rules, type = Option<String>,
        default = "", blurb = r#"One rule or a list, such as {"class": "person", "min_score": 0.8, "zone": [0, 0, 320, 240]}"#)]
    #[property(name = "cooldown", get, set, member = cooldown, type = i32,
        minimum = 0, default = 10, blurb = "Seconds of the stream before a rule fires again")]
    #[property(name = "draw-alert", get, set, member = draw_alert, type = bool,
        default = true, blurb = "Give a frame that raises an alert a red border")]
    #[property(name = "webhook-url", get, set, member = webhook_url, type = Option<String>,
        default = "", blurb = "An http or https address to post each alert to. Read at the start")]
    #[property(name = "webhook-token-environment-variable", get, set,
        member = token_variable, type = Option<String>, default = "",
        blurb = "The name of the variable that holds the webhook's bearer token. Read at the start")]
    #[property(name = "mqtt-broker", get, set, member = mqtt_broker, type = Option<String>,
        default = "", blurb = "[USER:PASSWORD@]HOST[:PORT] to publish each alert on. Read at the start")]
    #[property(name = "mqtt-topic", get, set, member = mqtt_topic, type = Option<String>,
        default = "", blurb = "The topic to publish under. Read at the start")]
    settings: std::sync::Mutex<Settings>,
    state: Mutex<Option<State>>,
}

impl Alert {
    fn settings(&self) -> std::sync::MutexGuard<'_, Settings> {
        self.settings.lock().expect("nothing panics with the settings")
    }

    /// Takes up rules that were set while playing. Returns the cooldown, and whether to draw.
    fn follow_settings(&self, state: &mut State) -> (Duration, bool) {
        let settings = self.settings();
        let current = (Duration::from_secs(settings.cooldown as u64), settings.draw_alert);
        if settings.rules != state.rules {
            state.rules.clone_from(&settings.rules);
            gst::debug!(CAT, imp = self, "new rules: {:?}", state.rules);
            let evaluator = settings.evaluator();
            // A handler of the warning may read the properties.
            drop(settings);
            match evaluator {
                Ok(evaluator) => state.evaluator = evaluator,
                Err(cause) => {
                    let cause = format!("the earlier rules stay, because {cause}");
                    report::warn(&*self.obj(), gst::ResourceError::Settings, cause);
                }
            }
        }
        current
    }

    fn examine(&self, state: &mut State, buffer: &mut gst::Buffer) -> pyml_media::Result<()> {
        let (cooldown, draws) = self.follow_settings(state);
        let Some(mut analytics) = meta::read(self.obj().sink_pad(), buffer, state.geometry) else {
            return Ok(());
        };
        let time = buffer.pts().map_or_else(|| state.started.elapsed(), Duration::from);
        let raised = state.evaluator.check(&analytics.detections, time, cooldown);
        if !raised.is_empty() {
            gst::debug!(CAT, imp = self, "raised at {time:?}: {raised:?}");
            state.delivery.send(&raised);
            let blob = alerts::blob(analytics.blobs.get(alerts::BLOB).map(|it| &**it), &raised);
            Arc::make_mut(&mut analytics).blobs.insert(alerts::BLOB.into(), blob);
            if let Some(painter) = state.painter.as_mut().filter(|_| draws) {
                painter.paint(meta::make_writable(buffer), |canvas| {
                    let bounds = canvas.bounds();
                    canvas.outline(bounds, (bounds.w.min(bounds.h) / 100).max(2), RED);
                })?;
            }
        }
        meta::update(buffer, Some(analytics));
        Ok(())
    }

    fn process(&self, buffer: &mut gst::Buffer) -> Result<(), gst::FlowError> {
        let examined =
            self.examine(self.state.lock().as_mut().ok_or(gst::FlowError::Flushing)?, buffer);
        examined.map_err(|cause| report::fail(&*self.obj(), gst::StreamError::Failed, cause))
    }
}

base::companion! {
    type: Alert extends gst_base::BaseTransform,
    category: "pymlalert",
    name: "Alert",
    class: "Filter/Analyzer/Video",
    description: "Marks frames whose detections match a rule, and tells a webhook or a broker",
    pads: base::filter_pads("video/x-raw; video/x-raw(ANY)".parse().expect("constant caps")),
    constructed: base::publish_metas,
}

impl BaseTransformImpl for Alert {
    base::in_place!(passthrough: true);
    base::refuse_crop_meta!();

    fn start(&self) -> Result<(), gst::ErrorMessage> {
        let settings = self.settings().clone();
        let refusal = |cause| report::error(gst::ResourceError::Settings, cause);
        let element = self.obj().downgrade();
        let warn = move |cause| {
            if let Some(element) = element.upgrade() {
                report::warn(&element, gst::ResourceError::Write, cause);
            }
        };
        gst::debug!(CAT, imp = self, "starting with the rules {:?}", settings.rules);
        *self.state.lock() = Some(State {
            evaluator: settings.evaluator().map_err(refusal)?,
            delivery: Delivery::new(settings.destinations().map_err(refusal)?, warn),
            rules: settings.rules,
            geometry: None,
            painter: None,
            started: Instant::now(),
        });
        Ok(())
    }

    fn stop(&self) -> Result<(), gst::ErrorMessage> {
        if let Some(mut state) = self.state.lock().take() {
            state.delivery.finish();
        }
        Ok(())
    }

    fn transform_caps(
        &self,
        _: gst::PadDirection,
        caps: &gst::Caps,
        filter: Option<&gst::Caps>,
    ) -> Option<gst::Caps> {
        let drawable = self.settings().draw_alert.then(draw::caps);
        let first = gst::CapsIntersectMode::First;
        let caps =
            drawable.map_or_else(|| caps.clone(), |fit| caps.intersect_with_mode(&fit, first));
        Some(filter.map(|filter| filter.intersect_with_mode(&caps, first)).unwrap_or(caps))
    }

    fn set_caps(&self, caps: &gst::Caps, _: &gst::Caps) -> Result<(), gst::LoggableError> {
        gst::debug!(CAT, imp = self, "caps: {caps}");
        if let Some(state) = &mut *self.state.lock() {
            state.geometry = stream::format(caps).ok().and_then(|it| it.geometry());
            let info = gst_video::VideoInfo::from_caps(caps).ok();
            state.painter =
                info.filter(|_| caps.is_subset(&draw::caps())).map(|it| BufferPainter::new(&it));
        }
        Ok(())
    }

    fn sink_event(&self, event: gst::Event) -> bool {
        if event.is_serialized()
            && let Some(state) = &mut *self.state.lock()
        {
            match event.view() {
                gst::EventView::Segment(new) if base::is_break(&*self.obj(), new) => {
                    state.evaluator.reset();
                }
                // An application reads no warning after the end of the stream.
                gst::EventView::Eos(_) => state.delivery.finish(),
                _ => {}
            }
        }
        self.parent_sink_event(event)
    }
}
