"""Stands in for torch against the test driver, through both export protocols."""

import contextlib
import ctypes
import weakref
from ctypes import POINTER, c_int32, c_int64, c_size_t, c_uint8, c_uint16, c_uint64, c_void_p

import numpy as np

__all__ = ["OnDevice", "address", "driver", "from_dlpack", "from_interface", "primary_context"]

driver = ctypes.CDLL("libcuda.so.1")
driver.test_backing.argtypes, driver.test_backing.restype = [c_size_t, c_size_t], c_void_p
api = ctypes.pythonapi
api.PyCapsule_GetPointer.argtypes = api.PyCapsule_SetName.argtypes = [
    ctypes.py_object,
    ctypes.c_char_p,
]
api.PyCapsule_GetPointer.restype = c_void_p
CLAIMED = b"used_dltensor"


class Managed(ctypes.Structure):
    _fields_ = (
        ("data", c_size_t),
        ("device", c_int32 * 2),
        ("rank", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("offset", c_uint64),
        ("manager", c_void_p),
        ("deleter", ctypes.CFUNCTYPE(None, c_void_p)),
    )


def view(start, shape, strides, dtype, release):
    """A numpy array over the host memory behind a device address, which must be allocated."""
    dtype = np.dtype(dtype)
    extent = dtype.itemsize + sum((n - 1) * step for n, step in zip(shape, strides, strict=True))
    backing = driver.test_backing(start, extent)
    assert backing, "the plane is not inside a live allocation"
    memory = (ctypes.c_char * extent).from_address(backing)
    weakref.finalize(memory, release)
    return np.ndarray(shape, dtype, memory, 0, strides)


def address(plane):
    return plane.__cuda_array_interface__["data"][0]


def from_interface(plane):
    said = plane.__cuda_array_interface__
    assert said["version"] == 3 and said["data"][1] is False
    return view(said["data"][0], said["shape"], said["strides"], said["typestr"], lambda: plane)


def from_dlpack(plane):
    capsule = plane.__dlpack__(stream=1, max_version=(1, 0))
    pointer = api.PyCapsule_GetPointer(capsule, b"dltensor")
    api.PyCapsule_SetName(capsule, CLAIMED)
    tensor = Managed.from_address(pointer)
    assert (tuple(tensor.device), tensor.lanes) == (plane.__dlpack_device__(), 1)
    kind, item = "iuf"[tensor.code], tensor.bits // 8
    strides = [step * item for step in tensor.strides[: tensor.rank]]
    start, shape = tensor.data + tensor.offset, tensor.shape[: tensor.rank]
    return view(start, shape, strides, f"<{kind}{item}", lambda: tensor.deleter(pointer))


def primary_context(ordinal=0):
    context = c_void_p()
    driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), ordinal)
    return context.value


@contextlib.contextmanager
def in_primary_context():
    driver.cuCtxPushCurrent_v2(c_void_p(primary_context()))
    yield
    driver.cuCtxPopCurrent_v2(None)


class OnDevice:
    """A copy of an array in device memory."""

    def __init__(self, array):
        self.start, self.ndim = c_size_t(), array.ndim
        with in_primary_context():
            driver.cuMemAlloc_v2(ctypes.byref(self.start), c_size_t(array.nbytes))
        ctypes.memmove(driver.test_backing(self.start, array.nbytes), array.tobytes(), array.nbytes)
        self.__cuda_array_interface__ = {
            "version": 2,
            "data": (self.start.value, False),
            "shape": array.shape,
            "strides": None,
            "typestr": array.dtype.str,
        }

    def __del__(self):
        with in_primary_context():
            driver.cuMemFree_v2(self.start)
