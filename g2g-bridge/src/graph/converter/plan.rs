//! What a converter may change, and what it knows of the graph around it.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use g2g_core::meta::Orientation;
use g2g_core::{AudioFormat, Caps, Colorimetry, NodeId, RawVideoFormat};
use parking_lot::Mutex;

pub(crate) type Converters = HashMap<NodeId, Plan>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Video,
    Audio,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Abilities {
    pub(crate) format: bool,
    pub(crate) size: bool,
    /// It applies a frame's rotation tag.
    pub(crate) upright: bool,
    pub(crate) channels: bool,
    pub(crate) rate: bool,
}

impl Abilities {
    pub(crate) const NONE: Self =
        Self { format: false, size: false, upright: false, channels: false, rate: false };

    pub(crate) fn with(self, more: Self) -> Self {
        Self {
            format: self.format || more.format,
            size: self.size || more.size,
            upright: self.upright || more.upright,
            channels: self.channels || more.channels,
            rate: self.rate || more.rate,
        }
    }
}

/// What a converter has seen, for the next one. g2g's filters between them would lose it.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct History {
    /// The format that the frames would have if g2g's filters took every one.
    pub(crate) pixel_format: Option<RawVideoFormat>,
    /// The same for the format, the channels and the rate of audio.
    pub(crate) samples: Option<(AudioFormat, u8, u32)>,
    /// Of the frames when they were last YUV.
    pub(crate) colorimetry: Option<Colorimetry>,
    pub(crate) rotation: Option<Orientation>,
}

/// The history of frames that are made with this colorimetry.
pub(crate) fn tagged(colorimetry: Colorimetry) -> Arc<Mutex<History>> {
    Arc::new(History { colorimetry: Some(colorimetry), ..History::default() }.into())
}

pub(crate) struct Plan {
    /// The type name that it goes by in the log.
    pub(crate) name: &'static str,
    pub(crate) kind: Kind,
    pub(crate) abilities: Abilities,
    /// What downstream takes. `None` stands for anything.
    pub(crate) wanted: Option<Vec<Caps>>,
    /// It follows a filter whose input was converted, and goes back to the format before that.
    pub(crate) restores_format: bool,
    /// It offers g2g's solver likely sizes ahead of the guessed one, which the next element may refuse.
    pub(crate) hides_size: bool,
    /// Pixels must stay square, so it adds borders where the shape changes.
    pub(crate) keeps_shape: bool,
    /// The tag that it gives each frame. That of a stream is known only once the stream runs.
    pub(crate) rotation: Option<Arc<OnceLock<Orientation>>>,
    /// It rotates frames in place of the class that follows it.
    pub(crate) rotates_for_class: bool,
    pub(crate) history: Arc<Mutex<History>>,
    pub(crate) previous: Option<Arc<Mutex<History>>>,
}

impl Plan {
    pub(crate) fn new(name: &'static str, kind: Kind, abilities: Abilities) -> Self {
        Self {
            name,
            kind,
            abilities,
            wanted: None,
            restores_format: false,
            hides_size: false,
            keeps_shape: false,
            rotation: None,
            rotates_for_class: false,
            history: Arc::default(),
            previous: None,
        }
    }
}
