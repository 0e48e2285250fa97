//! Has upstream write its frames where worker processes read them.

mod allocator;

use std::sync::LazyLock;

use gst::glib;
use gst::prelude::*;

use self::allocator::SharedAllocator;
use crate::log;

static CAT: LazyLock<gst::DebugCategory> =
    LazyLock::new(|| log::category("pymlpool", "Shared memory for worker processes"));

/// Asks on behalf of a muxer's inputs, whose allocation queries cannot overtake their frames.
const QUERY: &str = "pyml-wants-shared-memory";

pub(crate) fn is_ours(memory: &gst::MemoryRef) -> bool {
    memory.allocator().is_some_and(|allocator| allocator.is::<SharedAllocator>())
}

pub(crate) fn is_asked_by(query: &gst::QueryRef) -> bool {
    query.type_() == gst::QueryType::Custom
        && query.structure().is_some_and(|it| it.has_name(QUERY))
}

pub(crate) fn is_wanted_after(src: &gst::Pad) -> bool {
    src.peer_query(&mut gst::query::Custom::new(gst::Structure::new_empty(QUERY)))
}

/// Puts a pool of shared memory in place of downstream's, if the query is for video in system
/// memory. It has no limit, since elements downstream may hold any number of frames.
pub(crate) fn propose_pool(element: &gst::Element, query: &mut gst::query::Allocation) -> bool {
    let (Some(caps), needs_pool) = query.get_owned() else { return false };
    let is_plain =
        caps.features(0).is_some_and(|it| it.contains(gst::CAPS_FEATURE_MEMORY_SYSTEM_MEMORY));
    let is_raw = caps.structure(0).is_some_and(|it| it.has_name(pyml_media::caps::RAW_VIDEO));
    let info = (is_plain && is_raw).then(|| gst_video::VideoInfo::from_caps(&caps).ok()).flatten();
    let Some(size) = info.and_then(|info| u32::try_from(info.size()).ok()) else { return false };
    let least = query.allocation_pools().map(|(_, _, least, _)| least).max().unwrap_or(0);
    let params = query.allocation_params().next().map(|(_, params)| params).unwrap_or_default();

    let allocator: gst::Allocator = glib::Object::new::<SharedAllocator>().upcast();
    let pool = gst_video::VideoBufferPool::new();
    let mut config = pool.config();
    config.set_params(Some(&caps), size, least, 0);
    config.set_allocator(Some(&allocator), Some(&params));
    if pool.set_config(config).is_err() {
        return false;
    }
    gst::debug!(CAT, obj = element, "offering upstream shared memory for {caps}");
    for index in (0..query.allocation_pools().len() as u32).rev() {
        query.remove_nth_allocation_pool(index);
    }
    for index in (0..query.allocation_params().len() as u32).rev() {
        query.remove_nth_allocation_param(index);
    }
    query.add_allocation_pool(needs_pool.then_some(&pool), size, least, 0);
    query.add_allocation_param(Some(&allocator), params);
    true
}
