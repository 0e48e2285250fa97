//! `jpegenc`, in GStreamer 1.22 to 1.28, writes YUV as it is, although a JPEG image is full-range BT.601.
//! A frame of decoded video then looks washed out. This converts it.
//! Test: `test_a_jpeg_has_the_colours_of_its_frame` in tests/g2g/ordinary/test_colours.py.

use gst::{PadProbeData, PadProbeReturn, PadProbeType};
use gst_video::prelude::*;
use gst_video::{VideoColorMatrix, VideoColorRange, VideoColorimetry, VideoFrameRef, VideoInfo};
use parking_lot::Mutex;

use crate::log::CAT;

/// The fractional bits of a weight.
const BITS: u32 = 16;

/// `GstVideoConverter` does not serve: it changes no range alone, and darkens what it does convert.
struct Conversion {
    info: VideoInfo,
    /// For the new Y, U and V: the weights of the old ones, and an offset.
    rows: [[i32; 4]; 3],
}

/// The levels that a JPEG image has for a colour.
fn converted(levels: [f64; 3], from: &VideoColorimetry) -> Option<[f64; 3]> {
    let is_full = from.range() == VideoColorRange::Range0_255;
    let (black, lumas, chromas) = if is_full { (0.0, 255.0, 255.0) } else { (16.0, 219.0, 224.0) };
    let y = (levels[0] - black) / lumas;
    let [u, v] = [levels[1], levels[2]].map(|level| (level - 128.0) / chromas);
    let (kr, kb) = from.matrix().kr_kb().ok()?;
    let (red, blue) = (y + 2.0 * (1.0 - kr) * v, y + 2.0 * (1.0 - kb) * u);
    let green = (y - kr * red - kb * blue) / (1.0 - kr - kb);
    let (kr, kb) = VideoColorMatrix::Bt601.kr_kb().ok()?;
    let y = kr * red + (1.0 - kr - kb) * green + kb * blue;
    let chroma = |primary: f64, weight: f64| 128.0 + 127.5 * (primary - y) / (1.0 - weight);
    Some([255.0 * y, chroma(blue, kb), chroma(red, kr)])
}

fn level(sum: i32) -> u8 {
    (sum >> BITS).clamp(0, 255) as u8
}

impl Conversion {
    /// With the caps of its output. `None` if frames with `caps` need no conversion.
    fn new(caps: &gst::CapsRef) -> Option<(Self, gst::Caps)> {
        let info = VideoInfo::from_caps(caps).ok().filter(|it| it.is_yuv())?;
        let (old, mut caps) = (info.colorimetry(), caps.to_owned());
        let (range, matrix) = (VideoColorRange::Range0_255, VideoColorMatrix::Bt601);
        let new = VideoColorimetry::new(range, matrix, old.transfer(), old.primaries());
        caps.make_mut().set("colorimetry", new.to_string());
        let [y, u, v, zero] = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0], [0.0; 3]]
            .map(|levels| converted(levels, &old).filter(|_| new != old));
        let (y, u, v, zero) = (y?, u?, v?, zero?);
        let rows = std::array::from_fn(|row| {
            [y[row] - zero[row], u[row] - zero[row], v[row] - zero[row], zero[row] + 0.5]
                .map(|weight| (weight * f64::from(1 << BITS)).round() as i32)
        });
        Some((Self { info, rows }, caps))
    }

    fn apply(&self, buffer: &gst::BufferRef) -> Option<gst::Buffer> {
        let mut converted = buffer.copy_deep().ok()?;
        let old = VideoFrameRef::from_buffer_ref_readable(buffer, &self.info).ok()?;
        let mut new =
            VideoFrameRef::from_buffer_ref_writable(converted.get_mut()?, &self.info).ok()?;
        let (format, sources) =
            (self.info.format_info(), [0, 1, 2].map(|it| old.comp_data(it).ok()));
        let steps = [0, 1, 2].map(|component| old.comp_pstride(component) as usize);
        for (component, [of_y, of_u, of_v, offset]) in (0..).zip(self.rows) {
            // The new chroma does not depend on the luma, so it needs no more than its own samples.
            let shift = |subsampling: &[u32]| if component == 0 { subsampling[1] } else { 0 };
            let (across, down) = (shift(format.w_sub()), shift(format.h_sub()));
            let (width, step) = (old.comp_width(component) as usize, steps[component as usize]);
            let stride = new.comp_stride(component) as usize;
            let rows = new.comp_data_mut(component).ok()?.chunks_mut(stride);
            for (y, row) in rows.take(old.comp_height(component) as usize).enumerate() {
                let [u, v] = [1, 2].map(|it| {
                    sources[it as usize]?.get((y >> down) * old.comp_stride(it) as usize..)
                });
                let (u, v) = (u?, v?);
                for (x, own) in row.iter_mut().step_by(step).take(width).enumerate() {
                    let (u, v) = (u[(x >> across) * steps[1]], v[(x >> across) * steps[2]]);
                    *own = level(
                        of_y * i32::from(*own) + of_u * i32::from(u) + of_v * i32::from(v) + offset,
                    );
                }
            }
        }
        drop(new);
        Some(converted)
    }
}

pub(super) fn correct(sink: &gst::Pad) {
    let current = Mutex::new(None);
    sink.add_probe(PadProbeType::BUFFER | PadProbeType::EVENT_DOWNSTREAM, move |pad, info| {
        let mut current = current.lock();
        if let Some(gst::EventView::Caps(event)) = info.event().map(|it| it.view()) {
            let (conversion, caps) = Conversion::new(event.caps()).unzip();
            *current = conversion;
            if let Some(caps) = caps {
                gst::debug!(CAT, obj = pad, "converting to {caps}");
                info.data = Some(PadProbeData::Event(gst::event::Caps::new(&caps)));
            }
        } else if let Some(buffer) = info.buffer_mut()
            && let Some(converted) = current.as_ref().and_then(|it| it.apply(buffer))
        {
            *buffer = converted;
        }
        PadProbeReturn::Ok
    });
}
