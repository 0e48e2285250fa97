//! Carries out `auto-rotate` on frames that have g2g's orientation meta.

use std::any::Any;
use std::sync::Arc;

use g2g_core::meta::{self, FrameMeta, OrientationMeta};
use g2g_core::{Dim, G2gError};
use pyml_host::log;
use pyml_media::{Orientation, Rotation};

use crate::caps;
use crate::caps::negotiation::Constraints;
use crate::caps::stream::StreamCaps;
use crate::hosted::Hosted;
use crate::memory::input::InputFrame;
use crate::memory::output;
use crate::meta::Labels;

/// What one of our elements has done to make a frame upright.
#[derive(Debug, Clone, Copy)]
pub(crate) struct StoredOrientation(pub(crate) Orientation);

impl FrameMeta for StoredOrientation {
    fn as_any(&self) -> &dyn Any {
        self
    }

    fn as_any_mut(&mut self) -> &mut dyn Any {
        self
    }

    fn clone_box(&self) -> Box<dyn FrameMeta> {
        Box::new(*self)
    }
}

pub(crate) fn orientation(of: meta::Orientation) -> Orientation {
    use meta::Orientation::*;
    let (transposed, mirrored) = match of {
        Identity => (false, [false, false]),
        Rotate90Cw => (true, [true, false]),
        Rotate180 => (false, [true, true]),
        Rotate90Ccw => (true, [false, true]),
        HorizontalMirror => (false, [true, false]),
        VerticalMirror => (false, [false, true]),
        Transpose => (true, [false, false]),
        Transverse => (true, [true, true]),
    };
    Orientation { transposed, mirrored }
}

/// For each stream that is sideways, its latest caps and their upright form.
#[derive(Default)]
pub(super) struct Rotator(std::collections::HashMap<usize, [Arc<StreamCaps>; 2]>);

impl Rotator {
    /// Gives `frame` an upright image, if the class is to see that.
    #[inline]
    pub(super) fn apply(
        &mut self,
        hosted: &Hosted,
        constraints: &Constraints,
        labels: &mut Labels,
        frame: &mut InputFrame,
    ) -> Result<Rotation, G2gError> {
        let contract = &constraints.contract;
        let [pending, applied] = frame.with_metas(|metas| {
            let pending = metas.get::<OrientationMeta>().map(|tag| orientation(tag.orientation));
            [pending, metas.get::<StoredOrientation>().map(|tag| tag.0)]
                .map(|tag| tag.filter(|_| contract.auto_rotates).unwrap_or_default())
        });
        if pending == Orientation::IDENTITY || frame.caps.format.video().is_none() {
            return Ok(Rotation { orientation: applied, upright: None });
        }
        let upright = match pending.transposed {
            true => self.transposed(hosted, constraints, frame)?,
            false => frame.caps.clone(),
        };
        if !contract.rotates_pixels() {
            let upright = Some(upright.format_in(frame.on_device).clone());
            return Ok(Rotation { orientation: pending, upright });
        }
        let image = contract.rotate(frame, frame.format(), pending).and_then(output::adopt);
        frame.replace_image(hosted.check(image)?, upright);
        frame.analytics.iter_mut().for_each(|analytics| analytics.rotate(pending));
        frame.with_metas(|metas| {
            metas.attach(OrientationMeta { orientation: meta::Orientation::Identity });
            metas.attach(StoredOrientation(pending));
            labels.write(metas, frame.analytics.clone());
        });
        Ok(Rotation { orientation: pending, upright: None })
    }

    pub(super) fn transposed(
        &mut self,
        hosted: &Hosted,
        constraints: &Constraints,
        frame: &InputFrame,
    ) -> Result<Arc<StreamCaps>, G2gError> {
        let known = self.0.get(&frame.index).filter(|[stored, _]| Arc::ptr_eq(stored, &frame.caps));
        if let Some([_, upright]) = known {
            return Ok(upright.clone());
        }
        let size = frame.caps.format.geometry().map(|it| it.size).unwrap_or_default();
        let swapped =
            caps::with_size(&frame.caps.caps, Dim::Fixed(size.height), Dim::Fixed(size.width));
        let upright = hosted.check(constraints.admit(&swapped))?;
        log!(
            hosted.bus,
            Debug,
            "a tag asks for a rotation, so the class gets {}",
            upright.format.caps
        );
        self.0.insert(frame.index, [frame.caps.clone(), upright.clone()]);
        Ok(upright)
    }
}
