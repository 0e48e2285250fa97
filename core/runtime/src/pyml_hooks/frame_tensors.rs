//! `frame.tensors` as a dict, and back.

use std::collections::BTreeMap;

use numpy::{PyUntypedArray, PyUntypedArrayMethods};
use pyml_media::limits::Tally;
use pyml_media::{Tensor, TensorType, View};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use smol_str::SmolStr;

use crate::hooks::validate::{checked_label, within};
use crate::memory::arrays::FrameBuffer;
use crate::memory::layout;
use crate::memory::lease::Memory;

pub(super) struct TensorDict {
    pub(super) dict: Py<PyDict>,
    /// The read-only views of the tensors that arrived, which need no copy on their way out.
    views: Vec<(Py<PyAny>, Tensor)>,
}

impl TensorDict {
    pub(super) fn new<'a>(
        py: Python,
        tensors: impl Iterator<Item = (&'a SmolStr, &'a Tensor)>,
    ) -> PyResult<Self> {
        let (dict, mut views) = (PyDict::new(py), Vec::new());
        for (name, tensor) in tensors {
            let bytes = View::flat(tensor.bytes().as_ptr() as usize, tensor.bytes().len());
            let memory =
                Memory { writable: false, ..Memory::held(bytes, Box::new(tensor.clone())) };
            let arguments = (tensor.shape(), tensor.kind().name(), FrameBuffer(Some(memory)));
            let view = layout::numpy(py)?.call_method1("ndarray", arguments)?;
            dict.set_item(name.as_str(), &view)?;
            views.push((view.unbind(), tensor.clone()));
        }
        Ok(Self { dict: dict.unbind(), views })
    }

    pub(super) fn read(&self, py: Python) -> PyResult<BTreeMap<SmolStr, Tensor>> {
        let mut tally = Tally::default();
        let read = |(name, value): (Bound<PyAny>, Bound<PyAny>)| {
            let name = name.extract::<&str>().map_err(|_| {
                PyTypeError::new_err(format!("a tensor's name must be a str, not {name:?}"))
            })?;
            let tensor = match self.views.iter().find(|(view, _)| value.is(view)) {
                Some((_, tensor)) => tensor.clone(),
                None => copy(name, &value, &mut tally)?,
            };
            Ok((checked_label(name)?, tensor))
        };
        self.dict.bind(py).copy()?.iter().map(read).collect()
    }
}

fn copy(name: &str, value: &Bound<PyAny>, tally: &mut Tally) -> PyResult<Tensor> {
    let numpy = layout::numpy(value.py())?;
    let array = numpy.call_method1("asarray", (value,))?;
    let dtype = array.getattr("dtype")?.getattr("name")?;
    let kind = TensorType::named(dtype.extract()?).ok_or_else(|| {
        PyTypeError::new_err(format!(
            "tensor {name:?} must be an array of integers, floats or bools, not of {dtype}"
        ))
    })?;
    let array = array.cast_into::<PyUntypedArray>()?;
    let len = array.len().saturating_mul(kind.bytes());
    within(tally.tensor(len))?;
    let packed = numpy.call_method1("ascontiguousarray", (&array, kind.name()))?;
    // SAFETY: the array is live, and has so many bytes with no gaps.
    let bytes = unsafe {
        let data = (*packed.cast::<PyUntypedArray>()?.as_array_ptr()).fields.data;
        std::slice::from_raw_parts(data.cast::<u8>(), len).to_vec()
    };
    Ok(Tensor::new(kind, array.shape(), bytes).expect("the bytes are of that shape"))
}
