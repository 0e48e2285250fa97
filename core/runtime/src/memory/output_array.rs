//! Finds the bytes of an object that a class produced, in system or device memory.

use numpy::npyffi::{NPY_ARRAY_OWNDATA, NPY_ARRAY_WRITEABLE};
use numpy::{PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyml_media::cuda::{self, Device, Work};
use pyml_media::{Data, Sample, View};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyBytes};

use super::cuda::ARRAY_INTERFACE;
use super::layout;
use crate::interpreter::exception::raise;

pub(crate) struct OutputArray<'py> {
    pub(crate) object: Bound<'py, PyAny>,
    /// `None` for plain bytes, which stand for any type of sample.
    typestr: Option<String>,
    pub(crate) address: usize,
    pub(crate) shape: Vec<usize>,
    /// In bytes.
    pub(crate) strides: Vec<isize>,
    item: usize,
    pub(crate) device: Option<Device>,
    /// Whether Python has no other way to reach the memory.
    pub(crate) exclusive: bool,
}

impl<'py> OutputArray<'py> {
    /// `expected` goes in the error for an object with no bytes.
    pub(crate) fn new(mut object: Bound<'py, PyAny>, expected: &str) -> PyResult<Self> {
        let py = object.py();
        if object.is_instance_of::<PyByteArray>() {
            object = py.get_type::<PyBytes>().call1((object,))?;
        }
        if let Ok(bytes) = object.cast::<PyBytes>() {
            let (address, shape) =
                (bytes.as_bytes().as_ptr() as usize, vec![bytes.as_bytes().len()]);
            return Ok(Self {
                object,
                typestr: None,
                address,
                shape,
                strides: vec![1],
                item: 1,
                device: None,
                exclusive: false,
            });
        }
        // The lookup below fails on a numpy array, at the cost of an exception.
        if layout::numpy(py).is_ok() && object.is_exact_instance_of::<PyUntypedArray>() {
            return Self::array(object.cast_into()?);
        }
        if let Some(interface) = object.getattr_opt(intern!(py, ARRAY_INTERFACE))? {
            return Self::on_device(object, &interface);
        }
        // SAFETY: any object may be asked whether it has the buffer protocol.
        let is_buffer = unsafe { pyo3::ffi::PyObject_CheckBuffer(object.as_ptr()) } != 0;
        let is_array =
            object.hasattr(intern!(py, "__array__"))? || object.hasattr("__array_interface__")?;
        if !is_buffer && !is_array {
            return Err(PyTypeError::new_err(format!(
                "expected {expected}, but got {}",
                object.get_type().name()?
            )));
        }
        let array = layout::numpy(py)?.call_method1(intern!(py, "asarray"), (object,))?;
        let mut output = Self::array(array.cast_into()?)?;
        if !is_array && output.item == 1 && output.shape.len() == 1 {
            output.typestr = None;
        }
        Ok(output)
    }

    fn array(array: Bound<'py, PyUntypedArray>) -> PyResult<Self> {
        if array.dtype().has_object() {
            return Err(PyTypeError::new_err(
                "expected an array of numbers, but got one of objects",
            ));
        }
        // SAFETY: the pointer is to the live array object.
        let (address, flags) = unsafe {
            let raw = &(*array.as_array_ptr()).fields;
            (raw.data as usize, raw.flags)
        };
        let owned = NPY_ARRAY_OWNDATA | NPY_ARRAY_WRITEABLE;
        Ok(Self {
            typestr: Some(array.dtype().getattr(intern!(array.py(), "str"))?.extract()?),
            address,
            shape: array.shape().to_vec(),
            strides: array.strides().to_vec(),
            item: array.dtype().itemsize(),
            device: None,
            exclusive: is_only_reference(&array) && flags & owned == owned,
            object: array.into_any(),
        })
    }

    /// Waits until the array is computed. It can have been made on any stream,
    /// since the one that it reports is only the one that is current now.
    fn on_device(object: Bound<'py, PyAny>, interface: &Bound<PyAny>) -> PyResult<Self> {
        let py = object.py();
        let address: usize = interface.get_item("data")?.get_item(0)?.extract()?;
        let shape: Vec<usize> = interface.get_item("shape")?.extract()?;
        let dtype = layout::numpy(py)?.call_method1("dtype", (interface.get_item("typestr")?,))?;
        let item: usize = dtype.getattr("itemsize")?.extract()?;
        let strides =
            match interface.call_method1("get", ("strides",))?.extract::<Option<Vec<isize>>>()? {
                Some(strides) if strides.len() == shape.len() => strides,
                _ => (1..=shape.len())
                    .map(|axis| (shape[axis..].iter().product::<usize>() * item) as isize)
                    .collect(),
            };
        let finished = || {
            let device = Device::primary(cuda::ordinal_of(address)?)?;
            Work::untraced().end(&device).map(|()| device)
        };
        let device =
            (!shape.contains(&0)).then(|| py.detach(finished)).transpose().map_err(raise)?;
        Ok(Self {
            object,
            typestr: Some(dtype.getattr("str")?.extract()?),
            address,
            shape,
            strides,
            item,
            device,
            exclusive: false,
        })
    }

    pub(crate) fn len(&self) -> usize {
        self.shape.iter().product::<usize>() * self.item
    }

    pub(crate) fn is(&self, sample: Sample) -> bool {
        self.typestr.as_deref().is_none_or(|typestr| typestr == sample.typestr())
    }

    pub(crate) fn mismatch(&self, expected: &str) -> PyErr {
        let got = match &self.typestr {
            Some(typestr) => {
                let shape: Vec<_> = self.shape.iter().map(usize::to_string).collect();
                let comma = if shape.len() == 1 { "," } else { "" };
                format!(
                    "a {} array of shape ({}{comma})",
                    type_name(self.object.py(), typestr),
                    shape.join(", ")
                )
            }
            None => format!("{} bytes", self.len()),
        };
        PyValueError::new_err(format!("expected {expected}, but got {got}"))
    }

    /// Whether there are no gaps from dimension `first` on. A device also needs its rows in order.
    fn is_packed_from(&self, first: usize) -> bool {
        let mut step = self.item as isize;
        self.shape.iter().zip(&self.strides).enumerate().rev().all(|(axis, (len, stride))| {
            let suits = if axis >= first {
                *stride == step
            } else {
                self.device.is_none() || *stride >= step
            };
            step *= *len as isize;
            suits || *len <= 1
        })
    }

    /// The same values, with no gaps from dimension `first` on.
    pub(crate) fn packed_from(self, first: usize) -> PyResult<Self> {
        if self.is_packed_from(first) {
            return Ok(self);
        }
        // torch has the first, and numpy and CuPy the second.
        let method = if self.object.hasattr("contiguous")? { "contiguous" } else { "copy" };
        let copy = Self::new(self.object.call_method0(method)?, "an array")?;
        if !copy.is_packed_from(first) {
            return Err(copy.mismatch("an array whose rows have no gaps"));
        }
        Ok(copy)
    }

    pub(crate) fn flat(self) -> PyResult<Data> {
        let output = self.packed_from(0)?;
        let view = View::flat(output.address, output.len()).on(output.device);
        // SAFETY: the object is packed, so these are its bytes.
        Ok(unsafe { Data::new(view, Box::new(output.object.unbind()), output.exclusive) })
    }
}

pub(crate) fn is_only_reference(object: &Bound<PyAny>) -> bool {
    // SAFETY: the object is live. Without the GIL its count is two numbers, which other threads change.
    unsafe {
        #[cfg(Py_GIL_DISABLED)]
        return pyo3::ffi::PyUnstable_Object_IsUniquelyReferenced(object.as_ptr()) != 0;
        #[cfg(not(Py_GIL_DISABLED))]
        return pyo3::ffi::Py_REFCNT(object.as_ptr()) == 1;
    }
}

/// What numpy calls a type, such as `uint8`.
pub(crate) fn type_name(py: Python, typestr: &str) -> String {
    let dtype = layout::numpy(py).and_then(|numpy| numpy.call_method1("dtype", (typestr,)));
    dtype.map_or(typestr.into(), |dtype| dtype.to_string())
}
