//! Checks what a class produced against the output's format, and finds its bytes.

use pyml_host::Target;
use pyml_host::runtime::Emission;
use pyml_media::{Data, Format, Media, Pad, PixelFormat, Plane, Sample, Shape, Size, View};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyString, PyTuple};

use crate::memory::output_array::{OutputArray, type_name};

pub(crate) fn output_format(target: &Target) -> PyResult<&Format> {
    target.format.as_deref().ok_or_else(|| {
        PyTypeError::new_err("a sink has no output, so it must return None and emit nothing")
    })
}

/// `object` as an output on `pad`, with no times or analytics yet.
pub(crate) fn emission(target: &Target, object: Bound<PyAny>, pad: Pad) -> PyResult<Emission> {
    inspected_emission(target, object, pad, |_| {})
}

/// The same, after `inspect` has seen the first plane of an image as the class gave it.
pub(crate) fn inspected_emission(
    target: &Target,
    object: Bound<PyAny>,
    pad: Pad,
    inspect: impl FnOnce(&OutputArray),
) -> PyResult<Emission> {
    if pad == Pad::TextSrc {
        return Ok(untimed(pad, text(object)?, None));
    }
    let format = output_format(target)?;
    let data = match &format.media {
        Media::Video(video) => {
            let refusal = || format!("images of {} cannot be made in Python", format.caps);
            let pixel = video.pixel.ok_or_else(|| PyTypeError::new_err(refusal()))?;
            let (data, size) = image(object, pixel, video.geometry.size, inspect)?;
            return Ok(untimed(pad, data, Some(size)));
        }
        Media::Audio(audio) => audio_samples(object, audio.sample, audio.channels as usize)?,
        Media::Text => text(object)?,
        Media::Bytes if object.is_instance_of::<PyString>() => text(object)?,
        Media::Bytes => OutputArray::new(object, "bytes, text or an array")?.flat()?,
    };
    Ok(untimed(pad, data, None))
}

pub(crate) fn untimed(pad: Pad, data: Data, size: Option<Size>) -> Emission {
    Emission { frame: 0, pad, data, size, pts: None, duration: None, analytics: None, origin: None }
}

pub(crate) fn pad_named(name: Option<&str>) -> PyResult<Pad> {
    let name = name.unwrap_or(Pad::Src.name());
    let pad = [Pad::Src, Pad::TextSrc].into_iter().find(|pad| pad.name() == name);
    pad.ok_or_else(|| {
        PyValueError::new_err(format!("the outputs are \"src\" and \"text_src\", not {name:?}"))
    })
}

fn text(object: Bound<PyAny>) -> PyResult<Data> {
    const EXPECTED: &str = "a str, or UTF-8 bytes";
    if let Ok(text) = object.cast::<PyString>() {
        return Ok(text.to_str()?.as_bytes().to_vec().into());
    }
    let output = OutputArray::new(object, EXPECTED)?;
    if !output.is(Sample::U8) || output.shape.len() != 1 || output.device.is_some() {
        return Err(output.mismatch(EXPECTED));
    }
    let bytes: Vec<u8> =
        output.object.py().get_type::<PyBytes>().call1((&output.object,))?.extract()?;
    str::from_utf8(&bytes)
        .map_err(|cause| PyValueError::new_err(format!("expected {EXPECTED}, but got {cause}")))?;
    Ok(bytes.into())
}

fn audio_samples(object: Bound<PyAny>, sample: Sample, channels: usize) -> PyResult<Data> {
    let py = object.py();
    let output = OutputArray::new(object, "an array of samples, or their bytes")?;
    let fits = match output.shape[..] {
        [_] => output.len() % (channels * sample.bytes()) == 0,
        [_, found] => found == channels,
        _ => false,
    };
    if !fits || !output.is(sample) {
        return Err(output.mismatch(&format!(
            "a {} array of shape (samples, {channels})",
            type_name(py, sample.typestr())
        )));
    }
    output.flat()
}

/// One array, a tuple of planes, or the bytes of an image of the size `default_size`.
pub(crate) fn image(
    object: Bound<PyAny>,
    pixel: &PixelFormat,
    default_size: Size,
    inspect: impl FnOnce(&OutputArray),
) -> PyResult<(Data, Size)> {
    let py = object.py();
    let expected = || {
        let (name, type_name) = (pixel.name, type_name(py, pixel.sample.typestr()));
        let form = match pixel.planes {
            [only] => format!("a {type_name} array of shape (height, width, {})", only.channels),
            planes => {
                format!("a tuple of {} {type_name} planes, shaped like frame.planes", planes.len())
            }
        };
        match pixel.tight_len(default_size) {
            0 => format!("{form} for {name} video"),
            len => format!("{form} for {name} video, or its {len} bytes"),
        }
    };
    if object.is_instance_of::<PyString>() {
        return Err(PyTypeError::new_err(format!("expected {}, but got str", expected())));
    }
    let objects = match object.cast_into::<PyTuple>() {
        Ok(planes) => planes.iter().collect(),
        Err(single) => vec![single.into_inner()],
    };
    let mut outputs = objects
        .into_iter()
        .map(|object| OutputArray::new(object, "an image as an array, or its bytes"))
        .collect::<PyResult<Vec<_>>>()?;

    if let [only] = &outputs[..]
        && only.shape.len() == 1
        && (only.is(pixel.sample) || only.is(Sample::U8))
        && only.len() == pixel.tight_len(default_size)
        && only.len() > 0
    {
        let data = outputs.remove(0).flat()?;
        let view =
            View::tight(data.view().address(), pixel.shapes(default_size)).on(data.view().device());
        let exclusive = data.is_exclusive();
        // SAFETY: these are the same bytes, split into planes.
        return Ok((unsafe { Data::new(view, data.into_owner(), exclusive) }, default_size));
    }

    let size = match outputs.first().map(|first| &first.shape[..]) {
        Some(&[height @ 1..=0x7fff_ffff, width @ 1..=0x7fff_ffff, ..])
            if outputs.len() == pixel.planes.len() =>
        {
            Size { width: width as u32, height: height as u32 }
        }
        Some(_) => return Err(outputs[0].mismatch(&expected())),
        None => {
            return Err(PyValueError::new_err(format!(
                "expected {}, but got an empty tuple",
                expected()
            )));
        }
    };
    inspect(&outputs[0]);
    let device = outputs[0].device;
    if outputs.iter().any(|output| output.device != device) {
        return Err(PyValueError::new_err("the planes of an image must all be on one device"));
    }
    let (mut planes, mut owners, mut exclusive) = (Vec::new(), Vec::new(), pixel.planes.len() == 1);
    for (output, wanted) in outputs.into_iter().zip(pixel.dimensions(size)) {
        let fits = output.shape == wanted || (wanted[2] == 1 && output.shape == wanted[..2]);
        if !fits || !output.is(pixel.sample) {
            return Err(output.mismatch(&expected()));
        }
        let output = output.packed_from(1)?;
        let shape = Shape { rows: wanted[0], row_bytes: output.len() / wanted[0] };
        planes.push(Plane { address: output.address, stride: output.strides[0], shape });
        exclusive &= output.exclusive;
        owners.push(output.object.unbind());
    }
    // SAFETY: each plane lies in its array, which `owners` holds.
    Ok((unsafe { Data::new(View::new(planes).on(device), Box::new(owners), exclusive) }, size))
}
