use std::sync::Arc;

use gst::glib;
use gst_base::prelude::*;
use gst_base::subclass::prelude::*;
use parking_lot::Mutex;
use pyml_companions::records::Replay;
use pyml_media::Geometry;

use crate::caps::stream;
use crate::elements::companions::base;
use crate::memory::output;
use crate::{meta, report};

#[derive(Default, glib::Properties)]
#[properties(wrapper_type = Element)]
pub(crate) struct MetaReplay {
    #[property(get, set, default = "", blurb = "File of records, as metasink writes them")]
    location: std::sync::Mutex<Option<String>>,
    replay: Mutex<Option<Replay>>,
    geometry: Mutex<Option<Geometry>>,
}

impl MetaReplay {
    fn process(&self, buffer: &mut gst::Buffer) -> Result<(), gst::FlowError> {
        let timing = output::timing(buffer);
        let recorded = self.replay.lock().as_mut().ok_or(gst::FlowError::Flushing)?.at(timing);
        let recorded = recorded
            .map_err(|cause| report::fail(&*self.obj(), gst::ResourceError::Read, cause))?;
        if let Some(recorded) = recorded.filter(|recorded| !recorded.is_empty()) {
            gst::log!(CAT, imp = self, "{} boxes at {:?}", recorded.detections.len(), buffer.pts());
            let geometry = *self.geometry.lock();
            let mut carried =
                meta::read(self.obj().sink_pad(), buffer, geometry).unwrap_or_default();
            let all = Arc::make_mut(&mut carried);
            all.geometry = geometry;
            all.detections.extend(recorded.detections);
            all.classifications.extend(recorded.classifications);
            all.blobs.extend(recorded.blobs);
            meta::update(buffer, Some(carried));
        }
        Ok(())
    }
}

base::companion! {
    type: MetaReplay extends gst_base::BaseTransform,
    category: "pymlmetareplay",
    name: "Record replay",
    class: "Filter/Analyzer/Video",
    description: "Gives each frame the analytics that were recorded at its time",
    pads: base::filter_pads("video/x-raw; video/x-raw(ANY)".parse().expect("constant caps")),
    constructed: base::publish_metas,
}

impl BaseTransformImpl for MetaReplay {
    base::in_place!(passthrough: false);

    fn start(&self) -> Result<(), gst::ErrorMessage> {
        let location = base::required(self.obj().location(), "a file of records")?;
        gst::debug!(CAT, imp = self, "replaying {location}");
        let warn = |cause| report::warn(&*self.obj(), gst::ResourceError::Read, cause);
        let replay = Replay::open(location.as_ref(), warn)
            .map_err(|cause| report::error(gst::ResourceError::Read, cause))?;
        *self.replay.lock() = Some(replay);
        Ok(())
    }

    fn stop(&self) -> Result<(), gst::ErrorMessage> {
        *self.replay.lock() = None;
        Ok(())
    }

    fn set_caps(&self, caps: &gst::Caps, _: &gst::Caps) -> Result<(), gst::LoggableError> {
        gst::debug!(CAT, imp = self, "caps: {caps}");
        let format = stream::format(caps).map_err(|cause| gst::loggable_error!(CAT, "{cause}"))?;
        *self.geometry.lock() = format.geometry();
        Ok(())
    }
}
