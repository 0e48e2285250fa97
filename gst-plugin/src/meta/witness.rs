//! An empty meta with the tags of the standard ones, which therefore is kept or dropped with them.
//!
//! While it is there, a missing box was removed on purpose. It hears of each change to the
//! picture that GStreamer reports, and moves our boxes. It comes after the standard metas,
//! so it can then put right what their own transforms lose: scores, masks, boxes at an edge.

use std::sync::LazyLock;

use gst::glib;

use super::change::{self, Change, Follower};
use super::kind::Kind;
use super::own;
use super::survey::Survey;
use crate::compat::{mask_leak, relation_copy};

struct Witness;

pub(super) static KIND: LazyLock<Kind> = LazyLock::new(|| {
    let tags = [glib::gstr!("video"), glib::gstr!("size"), glib::gstr!("orientation")];
    Kind::register::<Witness>("GstPymlWitnessMeta", &tags, Some(change::transform::<Witness>))
});

pub(super) fn remove(buffer: &mut gst::BufferRef) {
    KIND.remove(buffer);
}

/// Makes it the buffer's last meta.
pub(super) fn renew(buffer: &mut gst::BufferRef) {
    KIND.remove(buffer);
    KIND.add(buffer);
}

impl Follower for Witness {
    fn follow(source: &gst::BufferRef, target: &mut gst::BufferRef, change: Option<Change>) {
        let Some(change) = change else {
            relation_copy::restore_boxes(source, target);
            own::set(target, own::get(source).cloned());
            return renew(target);
        };
        // A mixer has been through our own meta's transform, and holds other inputs' standard metas too.
        if !KIND.find(target).is_null() {
            return renew(target);
        }
        if change.turns() {
            mask_leak::release(source, target);
        }
        // Later metas are yet to reach the target, where they will be news to the next reader.
        if let Some(mut kept) = Survey::before_witness(source).merge(Some(change.from), false) {
            kept.apply(&change);
            super::mirror(target, kept);
        }
    }
}
