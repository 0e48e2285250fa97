//! `alert`: marks the frames whose detections match a rule, and tells a webhook or a broker.

mod delivery;
mod imp;

pub(super) use self::imp::Element;
