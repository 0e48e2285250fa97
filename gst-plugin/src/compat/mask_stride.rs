//! GStreamer 1.28's tensor decoders write a mask's tight rows into a larger buffer, and leave that
//! buffer's stride in its video meta.
//! Test: `test_a_mask_with_tight_rows_and_a_stale_stride_is_read`.

/// The stride of a mask of `len` bytes, each row of which needs `row`.
pub(crate) fn actual(meta: &gst_video::VideoMeta, row: usize, len: usize) -> usize {
    let padded = row.next_multiple_of(4);
    let is_padded = meta.stride()[0] as usize == padded && len == padded * meta.height() as usize;
    if is_padded { padded } else { row }
}
