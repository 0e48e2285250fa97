//! An empty meta with the tags of the standard ones, so that elements keep or drop it with them.
//!
//! While it is there, a missing box was removed on purpose. Its transform function moves our boxes
//! at each scale, crop or rotation that GStreamer reports. It comes after the standard metas, so it
//! can restore what their own transforms lose: parameters, masks and boxes at an edge.

use std::sync::LazyLock;

use super::analytics_meta;
use super::buffer_metas::BufferMetas;
use super::info::MetaInfo;
use super::transform::{Transform, Transformable};
use crate::compat::{mask_leak, relation_copy};

struct Sentinel;

pub(super) static INFO: LazyLock<MetaInfo> = LazyLock::new(|| {
    MetaInfo::register::<Sentinel>("GstPymlSentinelMeta", &[c"video", c"size", c"orientation"])
});

/// Makes it the buffer's last meta.
pub(super) fn renew(buffer: &mut gst::BufferRef) {
    INFO.remove(buffer);
    INFO.add(buffer);
}

impl Transformable for Sentinel {
    fn follow(source: &gst::BufferRef, target: &mut gst::BufferRef, change: Option<Transform>) {
        let Some(change) = change else {
            relation_copy::restore_boxes(source, target);
            analytics_meta::set(target, analytics_meta::get(source).cloned());
            return renew(target);
        };
        // A mixer has been through our own meta's transform, and holds other inputs' standard metas too.
        if !INFO.find(target).is_null() {
            return renew(target);
        }
        if change.rotates() {
            mask_leak::release(source, target);
        }
        // Metas after the sentinel are not on the target yet. The next reader merges those.
        let metas = BufferMetas::before_sentinel(source);
        if let Some(mut ours) = metas.merge(Some(change.from)) {
            // The standard metas are revised from what they were, and not from what is left of them.
            metas.copy_regions(target);
            if !change.moves_nothing() {
                metas.copy_relations(target);
            }
            ours.apply(&change);
            super::mirror(target, ours);
        }
    }
}
