//! Which `g2g_*` hook serves a stream, and the arguments that it takes.

use std::sync::Arc;

use pyml_catalogue::{G2gHook, Role};
use pyml_host::Target;
use pyml_host::runtime::Emission;
use pyml_media::{Block, Data, Format, Pad, PixelFormat, RgbLayout, Size, Video};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyInt, PyList, PyString};

use super::meta_sink::MetaSink;
use crate::hooks::{HookError, HookResult, output};
use crate::memory::arrays::{self, FrameBuffer};
use crate::memory::layout::ArrayLayout;
use crate::memory::lease::{FrameLease, Memory};

/// The inputs to the choice of a hook.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct HookQuery {
    pub(super) role: Role,
    pub(super) is_batch: bool,
    pub(super) on_device: bool,
    pub(super) has_pixels: bool,
}

impl HookQuery {
    /// Whether the class has a hook that takes several such images.
    pub(super) fn has_batch_hook(self, object: &Bound<PyAny>, format: &Format) -> bool {
        let has = |hook: &G2gHook| object.hasattr(hook.name()).unwrap_or(false);
        format.video().is_some() && self.hooks(format).iter().any(has)
    }

    /// The hooks that would do, the best first. ModelPipe's classes inherit
    /// hooks that they cannot serve, so having one decides nothing by itself.
    fn hooks(self, format: &Format) -> &'static [G2gHook] {
        use G2gHook::{Batch, BatchCuda, Payload, Process, ProcessCuda, Produce, ProduceCuda};
        match self {
            Self { role: Role::Source, on_device: true, .. } => &[ProduceCuda, Produce],
            Self { role: Role::Source, .. } => &[Produce, ProduceCuda],
            _ if format.video().is_none() => &[Payload],
            Self { is_batch: true, on_device: true, has_pixels: true, .. } => &[BatchCuda],
            Self { is_batch: true, has_pixels: true, .. } => &[Batch],
            Self { is_batch: true, .. } => &[Batch, BatchCuda],
            Self { on_device: true, has_pixels: true, .. } => &[ProcessCuda, BatchCuda],
            Self { has_pixels: true, .. } => &[Process, Batch],
            _ => &[Process, Batch, ProcessCuda, BatchCuda],
        }
    }
}

/// A hook and its fixed arguments, which hold until the stream changes.
pub(super) struct BoundHook {
    format: Arc<Format>,
    query: HookQuery,
    pub(super) hook: G2gHook,
    callable: Py<PyAny>,
    /// The pixel format's name for video, else the caps.
    label: Py<PyString>,
    pub(super) size: Size,
    /// The width and height, which Python would otherwise allocate for each call.
    size_arguments: [Py<PyInt>; 2],
}

impl BoundHook {
    pub(super) fn new(
        object: &Bound<PyAny>,
        format: &Arc<Format>,
        query: HookQuery,
    ) -> HookResult<Self> {
        let hooks = query.hooks(format);
        let defined =
            hooks.iter().find_map(|hook| Some((*hook, object.getattr(hook.name()).ok()?)));
        let Some((hook, callable)) = defined else {
            let cause =
                format!("the class does not define it, so it cannot work on {}", format.caps);
            return Err(HookError(hooks[0].name(), PyTypeError::new_err(cause)));
        };
        let label = format.video().and(format.name.as_deref()).unwrap_or(&format.caps);
        let size = format.geometry().map(|geometry| geometry.size).unwrap_or_default();
        Ok(Self {
            format: format.clone(),
            query,
            hook,
            callable: callable.unbind(),
            label: PyString::new(object.py(), label).unbind(),
            size,
            size_arguments: [size.width, size.height].map(|n| PyInt::new(object.py(), n).unbind()),
        })
    }

    pub(super) fn serves(&self, format: &Arc<Format>, query: HookQuery) -> bool {
        Arc::ptr_eq(&self.format, format) && self.query == query
    }

    /// Whether the CUDA hooks see NV12 in place of this stream's RGB.
    pub(super) fn is_converted(&self) -> bool {
        self.format.video().and_then(|video| RgbLayout::of(video.pixel?)).is_some()
    }

    /// The format of the planes that the CUDA hooks see.
    pub(super) fn planar(&self) -> &'static PixelFormat {
        self.format
            .video()
            .and_then(|video| video.pixel)
            .filter(|_| !self.is_converted())
            .unwrap_or_else(PixelFormat::nv12)
    }

    /// Luma and chroma, or two `None`s for a class that reads no pixels.
    fn planes<'py>(
        &self,
        py: Python<'py>,
        memory: Option<Memory>,
    ) -> PyResult<[Option<Bound<'py, PyAny>>; 2]> {
        let Some(memory) = memory else { return Ok([None, None]) };
        let layout = |index| ArrayLayout::video_plane(self.planar(), index, &memory.view);
        let plane = |index| arrays::array(py, &memory, layout(index)).map(Some);
        Ok([plane(0)?, plane(1)?])
    }

    pub(super) fn process<'py>(
        &self,
        lease: &FrameLease,
        positions: impl ExactSizeIterator<Item = usize> + Clone,
        meta: &Bound<'py, MetaSink>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, [width, height]) = (meta.py(), &self.size_arguments);
        let callable = self.callable.bind(py);
        let memories = positions.clone().map(|position| lease.memory(position));
        let buffers = || PyList::new(py, memories.clone().map(FrameBuffer));
        if matches!(self.hook, G2gHook::Batch | G2gHook::BatchCuda) {
            // A batch hook is told one size and format for all its frames.
            let mut formats = positions.map(|position| lease.frames[position].format);
            if let Some(other) = formats.find(|other| !other.has_same_layout(&self.format)) {
                return Err(PyValueError::new_err(format!(
                    "all inputs must have one size and format, but they are {} and {}",
                    self.format.caps, other.caps
                )));
            }
        }
        match self.hook {
            G2gHook::Payload => callable.call1((buffers()?, &self.label, meta)),
            G2gHook::Batch => callable.call1((buffers()?, width, height, &self.label, meta)),
            G2gHook::ProcessCuda => {
                let [luma, chroma] = self.planes(py, lease.memory(0))?;
                let yuv =
                    self.format.video().map(|Video { yuv, .. }| (yuv.kr, yuv.kb, yuv.full_range));
                callable.call1((luma, chroma, width, height, yuv, meta))
            }
            G2gHook::BatchCuda => {
                let pairs = memories
                    .map(|memory| self.planes(py, memory).map(<(_, _)>::from))
                    .collect::<PyResult<Vec<_>>>()?;
                callable.call1((pairs, width, height, meta))
            }
            _ => self.fill(lease.memory(0), meta),
        }
    }

    /// Calls a hook that is given one buffer.
    fn fill<'py>(
        &self,
        memory: Option<Memory>,
        meta: &Bound<'py, MetaSink>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let [width, height] = &self.size_arguments;
        self.callable.bind(meta.py()).call1((FrameBuffer(memory), width, height, &self.label, meta))
    }

    /// A source's next frame. `None` is the end of the stream.
    pub(super) fn produce(
        &self,
        meta: &Bound<MetaSink>,
        target: &Target,
    ) -> PyResult<Option<Emission>> {
        if self.hook == G2gHook::ProduceCuda {
            let planes =
                self.callable.bind(meta.py()).call1((self.size.width, self.size.height, meta))?;
            return planes
                .is_truthy()?
                .then(|| output::emission(target, planes, Pad::Src))
                .transpose();
        }
        let pixel = target
            .pixel()
            .ok_or_else(|| PyTypeError::new_err("it fills raw video, which the output is not"))?;
        let mut memory = Memory::own(Block::new(pixel.shapes(self.size)));
        let returned = self.fill(Some(memory.clone()), meta)?;
        let not_a_bool = |_| {
            PyTypeError::new_err(format!(
                "expected True for a frame or False for the end, but got {returned:?}"
            ))
        };
        let exclusive = Arc::get_mut(&mut memory.lease).is_some();
        // SAFETY: the lease keeps the memory alive, and it is exclusive only if no object holds that.
        let data = unsafe { Data::new(memory.view, Box::new(memory.lease), exclusive) };
        let emission = output::untimed(Pad::Src, data, Some(self.size));
        Ok(returned.extract::<bool>().map_err(not_a_bool)?.then_some(emission))
    }
}
