//! A frame's tensors as `GstTensorMeta`, which GStreamer has from 1.26 on.
//!
//! Neither way copies the numbers. They are in C order whichever order the meta states, as
//! GStreamer's own inference elements and decoders have them.

mod negotiation;

use std::ops::ControlFlow;
use std::slice;
use std::sync::Arc;

use gst::buffer::BufferMetaForeachAction;
use gst::glib::{self, translate::*};
use pyml_media::{Analytics, Geometry, Tensor, TensorType};
use smol_str::SmolStr;

pub(crate) use self::negotiation::{Description, are_awaited, without_tensors};
use super::labels;
use super::library::{RawTensor, TENSORS, TensorMeta};

/// Whether this GStreamer has the meta.
#[inline]
pub(super) fn are_supported() -> bool {
    TENSORS.is_some()
}

/// Each with its `GstTensorDataType`.
const TYPES: [(TensorType, i32); 12] = [
    (TensorType::Int8, 1),
    (TensorType::Int16, 2),
    (TensorType::Int32, 3),
    (TensorType::Int64, 4),
    (TensorType::Uint8, 6),
    (TensorType::Uint16, 7),
    (TensorType::Uint32, 8),
    (TensorType::Uint64, 9),
    (TensorType::Float16, 10),
    (TensorType::Float32, 11),
    (TensorType::Float64, 12),
    (TensorType::Bool, 15),
];
const COLUMN_MAJOR: i32 = 1;

fn metas(buffer: &gst::BufferRef) -> impl Iterator<Item = *mut TensorMeta> {
    TENSORS.iter().flat_map(|library| {
        let all = buffer.iter_meta::<gst::Meta>().map(|meta| meta.as_ptr().cast_mut());
        // SAFETY: the meta is live.
        all.filter(|meta| unsafe { (**meta).info == (library.info)() }).map(|meta| meta.cast())
    })
}

/// # Safety
///
/// The meta must be live for `'a`.
unsafe fn entries<'a>(meta: *mut TensorMeta) -> &'a [*mut RawTensor] {
    // SAFETY: a meta with any tensors has an array of so many.
    unsafe {
        if (*meta).count == 0 { &[] } else { slice::from_raw_parts((*meta).tensors, (*meta).count) }
    }
}

fn all(buffer: &gst::BufferRef) -> impl Iterator<Item = *mut RawTensor> {
    // SAFETY: the metas live as long as the buffer.
    metas(buffer).flat_map(|meta| unsafe { entries(meta) }).copied()
}

/// `None` for one that is no array, such as one of 4-bit numbers. That stays on its buffer.
///
/// # Safety
///
/// The tensor must be live.
unsafe fn view(raw: *const RawTensor) -> Option<(SmolStr, Tensor)> {
    // SAFETY: the caller guarantees the tensor, whose sides follow it.
    unsafe {
        let (kind, _) = TYPES.iter().find(|row| row.1 == (*raw).data_type)?;
        let shape = slice::from_raw_parts((&raw const (*raw).dims).cast::<usize>(), (*raw).rank);
        let data: Option<gst::Buffer> = from_glib_none((*raw).data);
        let tensor = Tensor::new(*kind, shape, data?.into_mapped_buffer_readable().ok()?)?;
        Some((labels::name((*raw).id), tensor))
    }
}

/// Adds the buffer's tensors to `analytics`. Of several with one name, the last counts.
pub(super) fn read(
    buffer: &gst::BufferRef,
    analytics: &mut Option<Arc<Analytics>>,
    geometry: Option<Geometry>,
) {
    // SAFETY: each lives as long as the buffer.
    for (name, tensor) in all(buffer).filter_map(|raw| unsafe { view(raw) }) {
        let ours =
            analytics.get_or_insert_with(|| Analytics { geometry, ..Analytics::default() }.into());
        if ours.tensors.get(&name) != Some(&tensor) {
            Arc::make_mut(ours).tensors.insert(name, tensor);
        }
    }
}

/// Takes out of the metas each tensor that `analytics` does not have as it is.
pub(super) fn remove_stale(buffer: &mut gst::BufferRef, analytics: Option<&Analytics>) {
    let Some(library) = TENSORS.as_ref().filter(|_| metas(buffer).next().is_some()) else { return };
    let is_stale = |(name, tensor): (SmolStr, Tensor)| {
        analytics.is_none_or(|analytics| analytics.tensors.get(&name) != Some(&tensor))
    };
    buffer.foreach_meta_mut(|mut meta| {
        // SAFETY: the buffer is writable, and the meta owns its tensors and their array.
        let is_empty = unsafe {
            (*meta.as_ptr()).info == (library.info)() && {
                let (meta, mut kept) = (meta.as_mut_ptr().cast::<TensorMeta>(), 0);
                for raw in entries(meta).to_vec() {
                    if view(raw).is_some_and(is_stale) {
                        (library.free)(raw);
                    } else {
                        (*meta).tensors.add(kept).write(raw);
                        kept += 1;
                    }
                }
                (*meta).count = kept;
                kept == 0
            }
        };
        ControlFlow::Continue(match is_empty {
            true => BufferMetaForeachAction::Remove,
            false => BufferMetaForeachAction::Keep,
        })
    });
}

/// Has the metas hold all of the frame's tensors, and call those of these names column-major.
pub(crate) fn publish(
    buffer: &mut gst::BufferRef,
    analytics: &Analytics,
    column_major: &[SmolStr],
) {
    let Some(library) = TENSORS.as_ref() else { return };
    for (name, tensor) in &analytics.tensors {
        let Some(id) = labels::try_quark(name) else { continue };
        // SAFETY: the buffer is writable. A meta owns its tensors, their data and their array.
        unsafe {
            let known = all(buffer).filter(|raw| (**raw).id == id).last();
            let raw = known.unwrap_or_else(|| {
                let raw = (library.alloc)(tensor.shape().len());
                (*raw).id = id;
                (*raw).data_type =
                    TYPES.iter().find(|row| row.0 == tensor.kind()).map_or(0, |row| row.1);
                (*raw).data = gst::Buffer::from_slice(tensor.clone()).into_glib_ptr();
                let dims = (&raw mut (*raw).dims).cast::<usize>();
                dims.copy_from(tensor.shape().as_ptr(), tensor.shape().len());
                let known = metas(buffer).last();
                let meta = known
                    .unwrap_or_else(|| super::info::MetaInfo((library.info)()).add(buffer).cast());
                let room = ((*meta).count + 1) * size_of::<*mut RawTensor>();
                (*meta).tensors = glib::ffi::g_realloc((*meta).tensors.cast(), room).cast();
                (*meta).tensors.add((*meta).count).write(raw);
                (*meta).count += 1;
                raw
            });
            if column_major.contains(name) {
                (*raw).dims_order = COLUMN_MAJOR;
            }
        }
    }
}
