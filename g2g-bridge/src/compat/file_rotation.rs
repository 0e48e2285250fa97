//! g2g 0.12's MP4 and Matroska demuxers ignore a track's rotation, and its MP4 muxer writes none,
//! so a phone's portrait clip is left sideways. This reads and writes the rotation.
//!
//! Test: `test_a_rotation_tag_is_applied_or_kept` in tests/g2g/ordinary/test_rotation.py.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use g2g_core::meta::Orientation::{self, *};
use g2g_core::{AsyncElement, G2gError, MemoryDomain, PipelinePacket, Transform};
use pyml_media::container::matroska::{HEAD_BYTES, RotationFinder};
use pyml_media::container::mp4::{MovieFinder, four_bytes};
use pyml_media::container::mp4_rotation;

use crate::elements::base::rotation::orientation;
use crate::pass_through::{PassThrough, pass_through_methods};

fn named(tag: &str) -> Option<Orientation> {
    let all = [
        Rotate90Cw,
        Rotate180,
        Rotate90Ccw,
        HorizontalMirror,
        VerticalMirror,
        Transpose,
        Transverse,
    ];
    all.into_iter().find(|it| Some(orientation(*it)) == pyml_media::Orientation::named(tag))
}

/// What makes the video of a regular file upright.
pub(crate) fn read(path: &Path) -> Option<Orientation> {
    let file = File::open(path).ok()?;
    let read = |at| {
        let mut bytes = [0; 4];
        file.read_exact_at(&mut bytes, at).ok().map(|()| bytes)
    };
    let (mut head, mut matroska) = (Vec::new(), RotationFinder::default());
    (&file).take(HEAD_BYTES as u64).read_to_end(&mut head).ok()?;
    matroska.take(&head);
    named(matroska.tag().or_else(|| mp4_rotation::tag(&read, file.metadata().ok()?.len()))?)
}

/// Goes ahead of a demuxer whose source can be read only once, and so learns the rotation before
/// the first frame leaves that.
#[derive(Default)]
pub(crate) struct RotationReader {
    pub(crate) rotation: Arc<OnceLock<Orientation>>,
    mp4: MovieFinder,
    matroska: RotationFinder,
}

impl PassThrough for RotationReader {
    async fn handle(&mut self, packet: &mut PipelinePacket) -> Result<bool, G2gError> {
        match packet {
            PipelinePacket::DataFrame(frame) => {
                let bytes = frame.domain.as_system_slice().unwrap_or_default();
                self.matroska.take(bytes);
                let tag = self.matroska.tag().or_else(|| {
                    let (movie, _) = self.mp4.take(bytes)?;
                    mp4_rotation::tag(&|at| four_bytes(&movie, at), movie.len() as u64)
                });
                tag.and_then(named).into_iter().for_each(|found| _ = self.rotation.set(found));
            }
            PipelinePacket::Flush => self.mp4 = MovieFinder::default(),
            _ => {}
        }
        Ok(true)
    }
}

impl AsyncElement for RotationReader {
    pass_through_methods!();
}

/// Follows an MP4 muxer, and sets the matrix in the header that it makes.
pub(crate) struct MatrixWriter(Box<dyn Fn() -> Option<Orientation> + Send>);

impl MatrixWriter {
    pub(crate) fn new(rotation: impl Fn() -> Option<Orientation> + Send + 'static) -> Self {
        Self(Box::new(rotation))
    }
}

impl PassThrough for MatrixWriter {
    async fn handle(&mut self, packet: &mut PipelinePacket) -> Result<bool, G2gError> {
        if let PipelinePacket::DataFrame(frame) | PipelinePacket::Overwrite { frame, .. } = packet
            && let MemoryDomain::System(data) = &mut frame.domain
            && let Some(rotation) = self.0()
        {
            mp4_rotation::set(data.as_mut_slice(), orientation(rotation));
        }
        Ok(true)
    }
}

impl AsyncElement for MatrixWriter {
    pass_through_methods!();

    fn meta_transform(&self) -> Option<Transform> {
        Some(Transform::Copy)
    }
}
