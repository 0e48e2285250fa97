//! What each of g2g's elements does to a frame and its metas.

use g2g_core::element::DynAsyncElement;
use g2g_core::meta::CropMeta;
use g2g_core::runtime::{GraphNode, GraphNodeRef};
use g2g_core::{Caps, Dim, FrameMetaSet, Graph, NodeId, NodeKind, RawVideoFormat, Transform};
use pyml_media::{Geometry, Inset, Movement, Orientation, Size};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Effect {
    /// Each output is the latest input, with everything in its place.
    Keeps,
    /// Each output is the input before the latest, until the stream ends.
    Lags,
    /// Each output is the input that was shown at its time.
    Delays,
    Flips,
    /// By its `left` and `top`, which are negative for a border.
    Crops,
    CropsCentre,
    /// It may do anything to the image.
    Unknown,
    Encodes,
    Decodes,
    Mixes,
}

pub(crate) fn is_ours(node: &GraphNode) -> bool {
    let metadata = match node {
        GraphNodeRef::Source(source) => source.metadata(),
        GraphNodeRef::Element(element) => element.metadata(),
        GraphNodeRef::Muxer(muxer) => muxer.metadata(),
        GraphNodeRef::Demux(demuxer) => demuxer.metadata(),
        GraphNodeRef::FanoutSource(_) => return false,
    };
    metadata.author == "pyml"
}

impl Effect {
    /// `None` for an element that needs no help.
    pub(super) fn of(graph: &Graph<GraphNode>, node: NodeId) -> Option<Self> {
        match (graph.node_kind(node)?, graph.element(node).filter(|element| !is_ours(element))?) {
            (NodeKind::Transform, GraphNodeRef::Element(element)) => Self::of_filter(&**element),
            (_, GraphNodeRef::Muxer(muxer)) => {
                muxer.metadata().long_name.contains("compositor").then_some(Self::Mixes)
            }
            _ => None,
        }
    }

    fn of_filter(element: &dyn DynAsyncElement) -> Option<Self> {
        let metadata = element.metadata();
        Some(match (element.log_category(), element.meta_transform()) {
            ("VideoFlip", _) => Self::Flips,
            ("VideoCrop" | "VideoBox", _) => Self::Crops,
            ("AspectRatioCrop", _) => Self::CropsCentre,
            ("VideoRate", _) => Self::Lags,
            ("Deinterlace" | "LiveSync", _) => Self::Delays,
            ("GstWrap" | "ScriptElement", _) => Self::Unknown,
            (_, Some(Transform::Copy | Transform::Scale)) => return None,
            (_, Some(Transform::Encode)) => Self::Encodes,
            _ if metadata.klass.contains("Decoder") => Self::Decodes,
            _ if metadata.author != "g2g" => Self::Unknown,
            _ if metadata.klass.contains("Video") && !metadata.klass.contains("Codec") => {
                Self::Keeps
            }
            _ => return None,
        })
    }

    /// What `element` does now to a frame of `caps` with `metas`. `None` if no box can follow that.
    pub(super) fn movement(
        self,
        element: &dyn DynAsyncElement,
        caps: &Caps,
        metas: &FrameMetaSet,
    ) -> Option<Movement> {
        let pixels = |side| element.get_property(side)?.as_int()?.try_into().ok();
        match self {
            Self::Flips => {
                let orientation = Orientation::named(element.get_property("method")?.as_str()?)?;
                Some(Movement::Scale { orientation, adds_borders: false })
            }
            Self::Crops => {
                let mut starts = [pixels("left")?, pixels("top")?];
                // A `videocrop` with no insets cuts to the frame's own rectangle, in whole chroma samples.
                if let Some(CropMeta { rectangle }) = metas.get()
                    && element.meta_transform() == Some(Transform::Crop)
                    && (starts, pixels("right")?, pixels("bottom")?) == ([0; 2], 0, 0)
                {
                    let (across, down) = chroma_shift(caps);
                    starts = [rectangle.left >> across << across, rectangle.top >> down << down]
                        .map(u32::cast_signed);
                }
                Some(Movement::Crop(starts.map(Inset::Start)))
            }
            Self::CropsCentre => Some(Movement::Crop([Inset::Centred; 2])),
            _ => None,
        }
    }
}

fn chroma_shift(caps: &Caps) -> (u32, u32) {
    match caps {
        Caps::RawVideo { format: RawVideoFormat::Nv12 | RawVideoFormat::P010, .. } => (1, 1),
        Caps::RawVideo { format, .. } => format.chroma_shift().unwrap_or_default(),
        _ => (0, 0),
    }
}

/// g2g's pixels are square.
pub(crate) fn geometry(caps: &Caps) -> Option<Geometry> {
    match *caps {
        Caps::RawVideo { width: Dim::Fixed(width), height: Dim::Fixed(height), .. } => {
            Some(Geometry { size: Size { width, height }, pixel_aspect: 1.0 })
        }
        _ => None,
    }
}
