//! The most that pyml takes. Each limit is well above real use, and is checked
//! before the memory or the time that it guards is spent.

use std::fmt;

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

pub const BOXES: Limit = Limit::count(100_000, "boxes on a frame");
pub const CLASSIFICATIONS: Limit = Limit::count(100_000, "classifications on a frame");
pub const KEYPOINTS: Limit = Limit::count(1_000_000, "keypoints on a frame");
pub const MASK_BYTES: Limit = Limit::bytes(1024 * MIB, "of masks on a frame");
pub const BLOBS: Limit = Limit::count(1000, "blobs on a frame");
pub const BLOB_BYTES: Limit = Limit::bytes(256 * MIB, "of blobs on a frame");
pub const LABEL_BYTES: Limit = Limit::bytes(64 * KIB, "in a label or a blob's name");
pub const ALL_LABEL_BYTES: Limit = Limit::bytes(64 * MIB, "of labels on a frame");
/// A square of float32 is then 768 MiB.
pub const TENSOR_SIDE: Limit = Limit::count(8192, "pixels on a side of a tensor");

pub const PIPELINE_BYTES: Limit = Limit::bytes(256 * KIB, "of pipeline text");
pub const PIPELINE_LINKS: Limit = Limit::count(2000, "links in a pipeline");
pub const RULES_BYTES: Limit = Limit::bytes(256 * KIB, "of alert rules");

pub const SOURCE_BYTES: Limit = Limit::bytes(2 * MIB, "in a file that is searched for elements");
pub const SOURCE_DEPTH: Limit =
    Limit::count(1000, "levels of nesting in a file that is searched for elements");

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Limit {
    pub most: usize,
    is_bytes: bool,
    of: &'static str,
}

impl Limit {
    const fn count(most: usize, of: &'static str) -> Self {
        Self { most, is_bytes: false, of }
    }

    const fn bytes(most: usize, of: &'static str) -> Self {
        Self { most, is_bytes: true, of }
    }

    /// Refuses, with the reason, an amount that is past the limit.
    #[inline]
    pub fn check(&self, amount: usize) -> Result<(), String> {
        if amount <= self.most { Ok(()) } else { Err(self.refusal()) }
    }

    #[cold]
    fn refusal(&self) -> String {
        format!("past the limit of {self}")
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { most, is_bytes, of } = *self;
        match is_bytes {
            true if most >= MIB => write!(f, "{} MiB {of}", most / MIB),
            true => write!(f, "{} KiB {of}", most / KIB),
            false => write!(f, "{most} {of}"),
        }
    }
}
