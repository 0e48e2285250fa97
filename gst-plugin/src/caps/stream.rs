//! Fixed caps, in GStreamer's terms and in the core's.

use std::sync::Arc;

use parking_lot::Mutex;
use pyml_media::{Format, Result, Size, error};

use super::batch;
use crate::memory::cuda;

pub(crate) struct StreamCaps {
    pub(crate) caps: gst::Caps,
    pub(crate) format: Arc<Format>,
    /// For frames of a known size that a class can be shown.
    pub(crate) video: Option<gst_video::VideoInfo>,
    /// For a class's own frames, if the stream is in CUDA memory.
    pub(crate) pool: Option<cuda::Pool>,
    /// Whether its buffers are [batches](crate::elements::batch) of other streams' frames.
    pub(crate) is_batch: bool,
    /// The last result of [`sized`](Self::sized).
    resized: Mutex<Option<Arc<Self>>>,
}

impl StreamCaps {
    pub(crate) fn new(caps: gst::Caps) -> Result<Arc<Self>> {
        Self::with_format(Format::parse(&caps.to_string())?.into(), caps)
    }

    /// For a stream that may be of a format which no class could be shown.
    pub(crate) fn lenient(caps: gst::Caps) -> Result<Arc<Self>> {
        Self::new(caps.clone())
            .or_else(|_| Self::with_format(Format::opaque(caps.to_string()).into(), caps))
    }

    fn with_format(format: Arc<Format>, caps: gst::Caps) -> Result<Arc<Self>> {
        let is_shown = format
            .video()
            .is_some_and(|video| video.pixel.is_some() && video.geometry.size != Size::default());
        let video = is_shown.then(|| gst_video::VideoInfo::from_caps(&caps)).transpose();
        let video = video.map_err(|_| error!(Caps, "{caps} is not a complete video format"))?;
        let pool = format.in_cuda_memory().then(cuda::Pool::default);
        let is_batch = batch::is_named_by(&caps);
        Ok(Arc::new(Self { caps, format, video, pool, is_batch, resized: Mutex::new(None) }))
    }

    /// A video frame's size, which is zero while an output leaves it to the class.
    pub(crate) fn size(&self) -> Option<Size> {
        self.format.geometry().map(|geometry| geometry.size)
    }

    /// The media type, such as `video/x-raw`.
    pub(crate) fn kind(&self) -> Option<&gst::glib::GStr> {
        self.caps.structure(0).map(|structure| structure.name())
    }

    pub(crate) fn is_complete(&self) -> bool {
        self.size() != Some(Size::default())
    }

    /// The same stream, or one like it for frames of another size.
    pub(crate) fn sized(self: &Arc<Self>, size: Option<Size>) -> Result<Arc<Self>> {
        let Some(size) = size.filter(|size| self.size() != Some(*size)) else {
            return Ok(self.clone());
        };
        let mut resized = self.resized.lock();
        if let Some(known) = resized.as_ref().filter(|known| known.size() == Some(size)) {
            return Ok(known.clone());
        }
        let mut caps = self.caps.clone();
        // Untagged video has the colours that are usual at its size, and a new size must not change them.
        if let Some(info) = self.video.as_ref().filter(|info| info.is_yuv())
            && caps.structure(0).is_some_and(|caps| !caps.has_field("colorimetry"))
        {
            caps.make_mut().set("colorimetry", info.colorimetry().to_string());
        }
        caps.make_mut().set("width", size.width as i32);
        caps.make_mut().set("height", size.height as i32);
        Ok(resized.insert(Self::new(caps)?).clone())
    }
}
