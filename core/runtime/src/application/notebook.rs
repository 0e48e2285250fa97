//! How a frame shows itself in a notebook.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyBytes};

use crate::pyml_hooks::Frame;
use crate::testing::Harness;

/// A PNG file of the frame as the overlay draws it. The frame itself stays as it is.
#[pyfunction]
pub(super) fn png_of<'py>(frame: &Bound<'py, Frame>) -> PyResult<Option<Bound<'py, PyBytes>>> {
    let py = frame.py();
    let Ok((memory, format, timing)) = frame.get().contents() else { return Ok(None) };
    let Some(video) = format.video().filter(|_| memory.view.device().is_none()) else {
        return Ok(None);
    };
    // A tensor of the frame itself would change what `boxes_from_tensor` goes by.
    let times = frame.get().times;
    let twin =
        Bound::new(py, Frame::detached(memory.clone(), format.clone(), timing, times, None))?;
    let options = [("layout", "HWC"), ("dtype", "uint8")].into_py_dict(py)?;
    let rgb = twin.call_method("tensor", (), Some(&options))?;
    let overlay = py.get_type::<Harness>().call1(("pyml_overlay", "video/x-raw,format=RGB"))?;
    let plain = overlay.call_method1("frame", (rgb,))?.cast_into::<Frame>()?;
    let (memory, format, timing) = plain.get().contents()?;
    let found = Frame::analytics(frame)?.filter(|analytics| analytics.boxes().is_ok());
    let input = Frame::detached(memory.clone(), format.clone(), timing, times, found);
    let drawn = overlay.call_method1("push", (input,))?.get_item(0)?;
    let pixels = drawn.getattr("array")?.call_method0("tobytes")?.cast_into::<PyBytes>()?;
    let (size, pixels, mut file) = (video.geometry.size, pixels.as_bytes(), Vec::new());
    let encoded = py.detach(|| {
        let mut encoder = png::Encoder::new(&mut file, size.width, size.height);
        encoder.set_color(png::ColorType::Rgb);
        encoder.set_compression(png::Compression::Fast);
        encoder.write_header()?.write_image_data(pixels)
    });
    encoded.map_err(|cause| PyValueError::new_err(cause.to_string()))?;
    Ok(Some(PyBytes::new(py, &file)))
}
