//! Chooses a converter's output as GStreamer does: the nearest to its input that downstream takes.

use g2g_core::meta::Orientation;
use g2g_core::{
    Caps, ChannelLayout, ColorRange, Colorimetry, Dim, LumaCoefficients, MatrixCoefficients, Rate,
};
use pyml_media::{Size, YuvConversion};

use super::plan::{History, Plan};
use crate::graph::formats;

/// The input with its colorimetry filled in, and the output. `None` unless the input is raw and fixed.
pub(super) fn choose(plan: &Plan, input: &Caps, rotation: Orientation) -> Option<(Caps, Caps)> {
    let previous = plan.previous.as_ref().map(|history| *history.lock()).unwrap_or_default();
    match input {
        Caps::RawVideo { .. } => video(plan, previous, input, rotation),
        Caps::Audio { .. } => Some((input.clone(), audio(plan, previous, input)?)),
        _ => None,
    }
}

fn video(
    plan: &Plan,
    previous: History,
    input: &Caps,
    rotation: Orientation,
) -> Option<(Caps, Caps)> {
    let Caps::RawVideo { format, ref width, ref height, ref framerate, interlace, colorimetry } =
        *input
    else {
        return None;
    };
    let stored = Size { width: width.fixed()?, height: height.fixed()? };
    let size = match rotation.swaps_dims() {
        true => Size { width: stored.height, height: stored.width },
        false => stored,
    };
    let can = plan.abilities;
    let best =
        previous.pixel_format.filter(|_| plan.restores_format && can.format).unwrap_or(format);
    let anything = [formats::video(best, Dim::Any, Dim::Any, Rate::Any)];
    let candidates = plan.wanted.as_deref().unwrap_or(&anything).iter().filter_map(|wanted| {
        let Caps::RawVideo { format: to, width, height, colorimetry: tags, .. } = wanted else {
            return None;
        };
        let fitted = fit(size, width, height, plan.keeps_shape);
        let distance = fitted.width.abs_diff(size.width) + fitted.height.abs_diff(size.height);
        let cost = (distance > 0, formats::video_loss(best, *to), distance);
        (can.format || *to == format)
            .then_some((cost, (*to, if can.size { fitted } else { size }, *tags)))
    });
    // If nothing fits, the next element says what it was given.
    let chosen = candidates.min_by(|one, other| one.0.cmp(&other.0)).map(|(_, chosen)| chosen);
    let (to, new_size, asked) = chosen.unwrap_or((format, size, Colorimetry::UNKNOWN));

    let inherited =
        previous.colorimetry.filter(|_| formats::is_yuv(format) || plan.restores_format);
    let known = match colorimetry.matrix {
        MatrixCoefficients::Unknown | MatrixCoefficients::Identity => inherited,
        _ => Some(colorimetry),
    };
    let tags_in = match formats::is_yuv(format) {
        true => known.unwrap_or_else(|| by_size(colorimetry, stored)),
        false => colorimetry,
    };
    let tags_out = if formats::is_yuv(to) {
        let own = if formats::is_yuv(format) { Some(tags_in) } else { known };
        let own = own.unwrap_or_else(|| by_size(Colorimetry::UNKNOWN, new_size));
        own.intersect(&asked).unwrap_or_else(|| by_size(asked, new_size))
    } else if to == format {
        colorimetry
    } else {
        asked
    };

    let mut history = plan.history.lock();
    history.pixel_format = Some(best);
    let last_yuv = [(to, tags_out), (format, tags_in)].into_iter().find(|it| formats::is_yuv(it.0));
    history.colorimetry = last_yuv.map(|it| it.1).or(known);
    let caps = |format, size: Size, colorimetry| Caps::RawVideo {
        format,
        width: Dim::Fixed(size.width),
        height: Dim::Fixed(size.height),
        framerate: framerate.clone(),
        interlace,
        colorimetry,
    };
    Some((caps(format, stored, tags_in), caps(to, new_size, tags_out)))
}

/// `partial`, with the matrix that untagged video of this size is taken to have.
fn by_size(partial: Colorimetry, size: Size) -> Colorimetry {
    let is_hd = YuvConversion::new(None, size).kr == LumaCoefficients::BT709.kr;
    let usual = if is_hd { Colorimetry::BT709 } else { Colorimetry::BT601 };
    partial.intersect(&usual).unwrap_or(Colorimetry {
        range: if partial.range == ColorRange::Unknown { usual.range } else { partial.range },
        matrix: if partial.matrix == MatrixCoefficients::Unknown {
            usual.matrix
        } else {
            partial.matrix
        },
        ..partial
    })
}

/// The allowed size that is nearest to `size`. A free side follows the other only if `keeps_shape`.
fn fit(size: Size, width: &Dim, height: &Dim, keeps_shape: bool) -> Size {
    let nearest = |side: u32, allowed: &Dim| match *allowed {
        Dim::Any => side,
        Dim::Range { min, max } => side.min(max).max(min),
        Dim::Fixed(only) => only,
    };
    let scaled = |side: u32, new: u32, old: u32| {
        ((f64::from(side) * f64::from(new) / f64::from(old)).round() as u32).max(1)
    };
    let mut fitted =
        Size { width: nearest(size.width, width), height: nearest(size.height, height) };
    if keeps_shape {
        fitted.height = nearest(scaled(size.height, fitted.width, size.width), height);
        if fitted.height != scaled(size.height, fitted.width, size.width) {
            fitted.width = nearest(scaled(size.width, fitted.height, size.height), width);
        }
    }
    fitted
}

fn audio(plan: &Plan, previous: History, input: &Caps) -> Option<Caps> {
    let Caps::Audio { format, channels, sample_rate, channel_layout } = *input else { return None };
    let can = plan.abilities;
    let restored = previous.samples.filter(|_| plan.restores_format);
    let (best, old_channels, old_rate) = restored.unwrap_or((format, channels, sample_rate));
    plan.history.lock().samples = Some((best, old_channels, old_rate));
    let best_channels = if can.channels { old_channels } else { channels };
    let best_rate = if can.rate { old_rate } else { sample_rate };
    let anything = [formats::audio(best, 0, 0)];
    let candidates = plan.wanted.as_deref().unwrap_or(&anything).iter().filter_map(|wanted| {
        let Caps::Audio { format: to, channels: count, sample_rate: rate, channel_layout: layout } =
            *wanted
        else {
            return None;
        };
        let count = if count == 0 { best_channels } else { count };
        let rate = if rate == 0 { best_rate } else { rate };
        let cost = (
            (count != channels && !can.channels) || (rate != sample_rate && !can.rate),
            count.abs_diff(best_channels),
            rate.abs_diff(best_rate),
            formats::audio_loss(best, to),
        );
        let count = if can.channels { count } else { channels };
        let keeps_layout = count == channels && layout == ChannelLayout::UNSPECIFIED;
        let caps = Caps::Audio {
            format: to,
            channels: count,
            sample_rate: if can.rate { rate } else { sample_rate },
            channel_layout: if keeps_layout { channel_layout } else { layout },
        };
        (can.format || to == format).then_some((cost, caps))
    });
    let chosen = candidates.min_by(|one, other| one.0.cmp(&other.0));
    Some(chosen.map_or_else(|| input.clone(), |(_, caps)| caps))
}
