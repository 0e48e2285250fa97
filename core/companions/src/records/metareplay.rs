//! `metareplay`: gives frames the analytics that were recorded at their times.

use std::sync::Arc;

use pyml_catalogue::Role;
use pyml_host::log;
use pyml_host::runtime::{Disposition, Emitter};
use pyml_host::table::text;
use pyml_media::{Access, Analytics, Frame, Orientation, Result, Timing};

use super::replay::Replay;
use crate::companion::{ANY_VIDEO, Companion, Context, Definition, Properties, io_error, property};

pub(crate) const DEFINITION: Definition = Definition {
    stem: "metareplay",
    class: "MetaReplay",
    doc: "Gives each frame the analytics that were recorded at its time",
    role: Role::Transform,
    properties: || {
        vec![property("location", text(Some("")), "File of records, as metasink writes them")]
    },
    input: |_| (ANY_VIDEO.into(), Access::None),
    start,
};

struct MetaReplay {
    context: Context,
    replay: Replay,
}

fn start(context: Context, properties: &Properties) -> Result<Box<dyn Companion>> {
    let location = properties.location("a file of records")?;
    log!(context.bus, Debug, "replaying {location}");
    let replay = Replay::open(location.as_ref(), |it| context.warn(it)).map_err(io_error)?;
    Ok(Box::new(MetaReplay { context, replay }))
}

/// A frame's times as they were recorded. A seek into the middle of a frame cuts its start off,
/// and g2g's decoders give no duration.
fn unclipped(frame: &Frame) -> Timing {
    let period = frame.format.video().and_then(|video| video.time_of(1));
    match (frame.timing, period) {
        (Timing { pts: Some(pts), duration: Some(left) }, Some(period))
            if pts == frame.segment.start && frame.segment.time > 0 && left < period =>
        {
            Timing { pts: Some(pts.saturating_sub(period - left)), duration: Some(period) }
        }
        (timing, period) => Timing { duration: timing.duration.or(period), ..timing },
    }
}

impl Companion for MetaReplay {
    fn process(
        &mut self,
        frame: &mut Frame,
        _: Option<usize>,
        _: &mut dyn Emitter,
    ) -> Result<Disposition> {
        let timing = unclipped(frame);
        let stream_time = timing.pts.and_then(|pts| frame.segment.stream_time(pts));
        let recorded = self.replay.at(frame.stream, timing, stream_time).map_err(io_error)?;
        let Some(record) = recorded.filter(|record| !record.analytics.is_empty()) else {
            return Ok(Disposition::Forward);
        };
        log!(self.context.bus, Frame, "adding {} boxes", record.analytics.detections.len());
        let turn = if record.is_upright { Orientation::IDENTITY } else { frame.orientation };
        let geometry = frame.format.geometry().map(|upright| turn.inverse().apply_to(upright));
        let mut recorded = Arc::new(Analytics { geometry, ..record.analytics });
        recorded.rotate(turn);
        match &mut frame.analytics {
            Some(carried) => Arc::make_mut(carried).extend(&recorded),
            unset => *unset = Some(recorded),
        }
        Ok(Disposition::Forward)
    }
}
