//! One stream on its way to the driver: checks its caps, and carries out `auto-rotate`.

use std::sync::Arc;

use pyml_host::{Contract, Input, Output, log};
use pyml_media::{Analytics, Orientation, Pad, Rotation};

use super::Hosted;
use super::backend::{self, Gst, Route};
use crate::caps::negotiation::transposed;
use crate::caps::stream::StreamCaps;
use crate::elements::rotation_tag::{self, RotationTag};
use crate::memory::input::InputBuffer;
use crate::memory::output;

#[derive(Default)]
pub(crate) struct Inlet {
    tag: RotationTag,
    /// The stream's latest caps, and what the class is told of them.
    caps: Option<[Arc<StreamCaps>; 2]>,
    /// Found out with the first frame of each stream.
    pub(super) is_live: Option<bool>,
}

/// How a frame of some caps is to be given to the driver.
pub(crate) struct Admission {
    tag: RotationTag,
    stored: Arc<StreamCaps>,
    upright: Arc<StreamCaps>,
    is_live: bool,
}

impl Inlet {
    /// Notes an event's rotation tag. Returns the event as it is to go downstream.
    pub(crate) fn follow(&mut self, contract: &Contract, event: gst::Event) -> gst::Event {
        let is_new_stream = event.type_() == gst::EventType::StreamStart;
        self.is_live.take_if(|_| is_new_stream);
        let tag = RotationTag::of(&event).or(is_new_stream.then(RotationTag::default));
        let Some(tag) = tag.filter(|_| contract.auto_rotates) else { return event };
        if std::mem::replace(&mut self.tag, tag) != tag {
            self.caps = None;
        }
        if contract.gives_upright() { rotation_tag::cleared(event, true) } else { event }
    }

    /// Fails unless the class takes frames of these caps, once they are upright. `examine` says whether
    /// the stream is live.
    #[inline]
    pub(crate) fn admit(
        &mut self,
        hosted: &Hosted,
        stored: &Arc<StreamCaps>,
        examine: impl FnOnce() -> bool,
    ) -> Result<Admission, gst::FlowError> {
        let is_live = *self.is_live.get_or_insert_with(examine);
        let tag = if stored.format.video().is_some() { self.tag } else { RotationTag::default() };
        self.caps.take_if(|[known, _]| !Arc::ptr_eq(known, stored));
        let [stored, upright] = match &mut self.caps {
            Some(known) => known.clone(),
            unset => unset.insert([stored.clone(), upright(hosted, stored, tag.pending)?]).clone(),
        };
        Ok(Admission { tag, stored, upright, is_live })
    }
}

#[cold]
fn upright(
    hosted: &Hosted,
    stored: &Arc<StreamCaps>,
    by: Orientation,
) -> Result<Arc<StreamCaps>, gst::FlowError> {
    if by != Orientation::IDENTITY {
        log!(hosted.bus, Debug, "a tag asks for {by:?}, so the class gets upright frames");
    }
    match by.transposed {
        true => hosted.admit(Some(&transposed(&stored.caps))),
        false if stored.caps.is_any() => Ok(stored.clone()),
        false => hosted.admit(Some(&stored.caps)).map(|_| stored.clone()),
    }
}

impl Admission {
    /// The caps that the output's are chosen for.
    #[inline]
    pub(crate) fn caps(&self, hosted: &Hosted) -> &Arc<StreamCaps> {
        let stays = |ours: Arc<_>| !Contract::gives_upright(&ours);
        let is_turned = !Arc::ptr_eq(&self.stored, &self.upright);
        if is_turned && hosted.contract().is_some_and(stays) { &self.stored } else { &self.upright }
    }

    /// `analytics` are what the buffer carries.
    #[inline]
    pub(crate) fn input(
        self,
        hosted: &Hosted,
        buffer: gst::Buffer,
        mut analytics: Option<Arc<Analytics>>,
        route: Route,
    ) -> Result<Input<Gst>, gst::FlowError> {
        let Self { tag: RotationTag { pending, applied }, stored, upright, is_live } = self;
        if pending == Orientation::IDENTITY {
            let rotation = Rotation { orientation: applied, upright: None };
            return Ok(Input {
                rotation,
                is_live,
                ..backend::input(buffer, stored, analytics, route)
            });
        }
        let contract = hosted.contract().ok_or(gst::FlowError::Flushing)?;
        if !contract.rotates_pixels() {
            let rotation = Rotation { orientation: pending, upright: Some(upright.format.clone()) };
            return Ok(Input {
                rotation,
                is_live,
                ..backend::input(buffer, stored, analytics, route)
            });
        }
        let original = InputBuffer::new(buffer.clone(), stored.clone(), false);
        let data = hosted.check(contract.rotate(&original, &stored.format, pending))?;
        analytics.iter_mut().for_each(|analytics| analytics.rotate(pending));
        let (timing, size) = (output::timing(&buffer), upright.size());
        let discont = buffer.flags().contains(gst::BufferFlags::DISCONT);
        let output = Output {
            pad: Pad::Src,
            data,
            size,
            timing,
            has_own_pts: false,
            discont,
            analytics: analytics.clone(),
        };
        let mut rotated =
            hosted.check(output::from_output(&hosted.bus.element, output, &upright))?;
        output::inherit(&buffer, rotated.make_mut(), true);
        let rotation = Rotation { orientation: pending, upright: None };
        Ok(Input { rotation, is_live, ..backend::input(rotated, upright, analytics, route) })
    }
}
