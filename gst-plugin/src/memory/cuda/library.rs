//! libgstcuda, which has no Rust binding and need not be installed.

use std::ffi::{c_int, c_void};
use std::sync::LazyLock;

use gst::ffi::{GstBufferPool, GstContext, GstMemory, GstObject};
use pyml_media::{Result, error};

const FILE: &str = "libgstcuda-1.0.so.0";

type StreamOfMemory = unsafe extern "C" fn(*mut GstMemory) -> *mut c_void;
type StreamHandle = unsafe extern "C" fn(*mut c_void) -> *mut c_void;

pub(super) struct Library {
    pub(super) context_new_wrapped: unsafe extern "C" fn(*mut c_void, c_int) -> *mut GstObject,
    pub(super) context_handle: unsafe extern "C" fn(*mut GstObject) -> *mut c_void,
    pub(super) context_wrapper: unsafe extern "C" fn(*mut GstObject) -> *mut GstContext,
    pub(super) pool_new: unsafe extern "C" fn(*mut GstObject) -> *mut GstBufferPool,
    /// Memory has a stream from GStreamer 1.24 on. Before, it is always ready.
    pub(super) streams: Option<(StreamOfMemory, StreamHandle)>,
}

pub(super) fn library() -> Result<&'static Library> {
    static LIBRARY: LazyLock<Result<Library>> = LazyLock::new(|| {
        pyml_media::cuda::check_driver()?;
        // SAFETY: the library is GStreamer's own, and each function has the type that it is given here.
        unsafe { open() }.ok_or_else(|| {
            error!(Memory, "CUDA memory needs {FILE}, from gst-plugins-bad 1.22 or later")
        })
    });
    LIBRARY.as_ref().map_err(Clone::clone)
}

unsafe fn open() -> Option<Library> {
    // SAFETY: the caller vouches for the types. The library is leaked, so its functions stay valid.
    unsafe {
        let library = Box::leak(Box::new(libloading::Library::new(FILE).ok()?));
        macro_rules! function {
            ($name:literal) => {
                library.get($name).ok().map(|symbol| *symbol)
            };
        }
        let load_driver: unsafe extern "C" fn() -> c_int = function!("gst_cuda_load_library")?;
        let register_memory: unsafe extern "C" fn() = function!("gst_cuda_memory_init_once")?;
        (load_driver() != 0).then(|| register_memory())?;
        Some(Library {
            context_new_wrapped: function!("gst_cuda_context_new_wrapped")?,
            context_handle: function!("gst_cuda_context_get_handle")?,
            context_wrapper: function!("gst_context_new_cuda_context")?,
            pool_new: function!("gst_cuda_buffer_pool_new")?,
            streams: function!("gst_cuda_memory_get_stream")
                .zip(function!("gst_cuda_stream_get_handle")),
        })
    }
}
