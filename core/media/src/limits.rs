//! The most that pyml takes. Each limit is well above real use, and is checked
//! before the memory or the time that it guards is spent.

use std::fmt;

use crate::{Analytics, Attribute, Attributes, Detection, Drawing};

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

pub const BOXES: Limit = Limit::count(100_000, "boxes on a frame");
pub const TRACKS: Limit = Limit::count(BOXES.most, "tracks on a frame");
pub const CLASSIFICATIONS: Limit = Limit::count(100_000, "classifications on a frame");
pub const KEYPOINTS: Limit = Limit::count(1_000_000, "keypoints on a frame");
pub const MASK_CELLS: Limit = Limit::count(8192 * 8192, "cells in a mask");
pub const MASK_BYTES: Limit = Limit::bytes(512 * MIB, "of masks on a frame");
pub const ATTRIBUTES: Limit = Limit::count(1000, "attributes on a box");
pub const ATTRIBUTE_BYTES: Limit = Limit::bytes(256 * MIB, "of attributes on a frame");
pub const VECTOR_LEN: Limit = Limit::count(1_000_000, "numbers in an attribute");
pub const PARENTS: Limit = Limit::count(100, "parents above a box");
pub const TENSORS: Limit = Limit::count(1000, "tensors on a frame");
pub const TENSOR_BYTES: Limit = Limit::bytes(1024 * MIB, "of tensors on a frame");
pub const SHAPES: Limit = Limit::count(100_000, "shapes on a frame");
pub const SHAPE_POINTS: Limit = Limit::count(1_000_000, "points in the shapes of a frame");
pub const BLOBS: Limit = Limit::count(1000, "blobs on a frame");
pub const BLOB_BYTES: Limit = Limit::bytes(256 * MIB, "of blobs on a frame");
pub const LABEL_BYTES: Limit = Limit::bytes(64 * KIB, "in a label or a blob's name");
pub const ALL_LABEL_BYTES: Limit = Limit::bytes(64 * MIB, "of labels on a frame");
/// A square of float32 is then 768 MiB.
pub const TENSOR_SIDE: Limit = Limit::count(8192, "pixels on a side of a tensor");

pub const CROPS_BYTES: Limit = Limit::bytes(4096 * MIB, "of crops in one call");

pub const PIPELINE_BYTES: Limit = Limit::bytes(256 * KIB, "of pipeline text");
pub const PIPELINE_LINKS: Limit = Limit::count(2000, "links in a pipeline");
pub const PIPELINE_ELEMENTS: Limit = Limit::count(2000, "elements in a pipeline");
pub const UNREAD_MESSAGE_BYTES: Limit = Limit::bytes(64 * MIB, "of unread messages");
pub const RECORD_BYTES: Limit = Limit::bytes(64 * MIB, "in a record");
pub const RULES_BYTES: Limit = Limit::bytes(256 * KIB, "of alert rules");
pub const ZONES: Limit = Limit::count(4096, "zones");
pub const ZONE_CORNERS: Limit = Limit::count(1000, "corners of a zone");
pub const ZONES_BYTES: Limit = Limit::bytes(MIB, "of zones");
pub const META_PATH_BYTES: Limit = Limit::bytes(512 * MIB, "of objects to draw");

// Of a file that is searched for elements.
pub const SOURCE_BYTES: Limit = Limit::bytes(2 * MIB, "of source");
pub const SOURCE_DEPTH: Limit = Limit::count(1000, "levels of nesting");
pub const SOURCE_STEPS: Limit = Limit::count(2_000_000, "steps to read a file's elements");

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

    /// Adds to a total, unless that would take it past the limit.
    #[inline]
    pub fn add(&self, total: &mut usize, amount: usize) -> Result<(), String> {
        self.check(total.saturating_add(amount))?;
        *total += amount;
        Ok(())
    }

    #[cold]
    fn refusal(&self) -> String {
        format!("the limit of {self} is exceeded")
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

/// The results of one frame so far. Each call refuses what would take them past a limit.
#[derive(Default)]
pub struct Tally {
    boxes: usize,
    tracks: usize,
    classifications: usize,
    keypoints: usize,
    mask_bytes: usize,
    label_bytes: usize,
    attribute_bytes: usize,
    tensors: usize,
    tensor_bytes: usize,
    shapes: usize,
    shape_points: usize,
    blobs: usize,
    blob_bytes: usize,
}

impl Tally {
    /// Checks all that a frame carries, to which several elements may have added.
    pub fn check(analytics: &Analytics) -> Result<(), String> {
        let mut tally = Self::default();
        tally.detections(&analytics.detections)?;
        analytics
            .classifications
            .iter()
            .try_for_each(|found| tally.classification(&found.label))?;
        analytics.tensors.values().try_for_each(|tensor| tally.tensor(tensor.bytes().len()))?;
        analytics.shapes.iter().try_for_each(|shape| tally.shape(shape))?;
        analytics.blobs.values().try_for_each(|blob| tally.blob(blob.len()))
    }

    #[inline]
    pub fn detections(&mut self, found: &[Detection]) -> Result<(), String> {
        self.boxes(found.len())?;
        for Detection { label, keypoints, mask, attributes, .. } in found {
            self.label(label)?;
            if !attributes.is_empty() {
                self.attributes(attributes)?;
            }
            if let Some(points) = keypoints {
                KEYPOINTS.add(&mut self.keypoints, points.len())?;
            }
            if let Some(mask) = mask {
                MASK_BYTES.add(&mut self.mask_bytes, mask.coverage.len())?;
            }
        }
        Ok(())
    }

    pub fn attributes(&mut self, attributes: &Attributes) -> Result<(), String> {
        ATTRIBUTES.check(attributes.len())?;
        attributes.iter().try_for_each(|(name, value)| {
            let len = match value {
                Attribute::Text(text) => text.len(),
                Attribute::Vector(numbers) => size_of_val(&**numbers),
                _ => 0,
            };
            let bytes = size_of_val(name) + size_of_val(value) + name.len() + len;
            ATTRIBUTE_BYTES.add(&mut self.attribute_bytes, bytes)
        })
    }

    pub fn tensor(&mut self, len: usize) -> Result<(), String> {
        TENSORS.add(&mut self.tensors, 1)?;
        TENSOR_BYTES.add(&mut self.tensor_bytes, len)
    }

    #[inline]
    pub fn boxes(&mut self, count: usize) -> Result<(), String> {
        BOXES.add(&mut self.boxes, count)
    }

    pub fn track(&mut self) -> Result<(), String> {
        TRACKS.add(&mut self.tracks, 1)
    }

    pub fn classification(&mut self, label: &str) -> Result<(), String> {
        CLASSIFICATIONS.add(&mut self.classifications, 1)?;
        self.label(label)
    }

    #[inline]
    pub fn label(&mut self, label: &str) -> Result<(), String> {
        ALL_LABEL_BYTES.add(&mut self.label_bytes, label.len())
    }

    pub fn shape(&mut self, shape: &Drawing) -> Result<(), String> {
        SHAPES.add(&mut self.shapes, 1)?;
        SHAPE_POINTS.add(&mut self.shape_points, shape.points.len())?;
        self.label(shape.text.as_deref().unwrap_or_default())
    }

    pub fn blob(&mut self, len: usize) -> Result<(), String> {
        BLOBS.add(&mut self.blobs, 1)?;
        BLOB_BYTES.add(&mut self.blob_bytes, len)
    }
}

/// Checks a pipeline's text, in however many pieces it comes.
pub fn check_pipeline<'a>(pieces: impl IntoIterator<Item = &'a [u8]>) -> Result<(), String> {
    let (mut bytes, mut links) = (0, 0);
    let check = |piece: &[u8]| {
        PIPELINE_BYTES.add(&mut bytes, piece.len() + 1)?;
        PIPELINE_LINKS.add(&mut links, piece.iter().filter(|byte| **byte == b'!').count())
    };
    pieces.into_iter().try_for_each(check)
}
