//! `pyml.Pipeline`, and the iterator of its frames.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::task::Wake;
use std::time::Instant;

use pyml_host::application::{self, LoopFormat, LoopFrame, Next};
use pyml_host::loader;
use pyml_host::progress::{self, ProgressLine};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyTuple};

use super::bindings::{self, Keywords};
use super::exit;
use super::running::{self, POLL, refusal, to_exception};
use crate::class::values;
use crate::interpreter::exception::CATCHERS;
use crate::interpreter::gil;
use crate::memory::lease::Memory;
use crate::pyml_hooks::Frame;

/// Has errors keep their exceptions for as long as it lives.
struct Catcher;

impl Catcher {
    fn new() -> Self {
        CATCHERS.fetch_add(1, Relaxed);
        Self
    }
}

impl Drop for Catcher {
    fn drop(&mut self) {
        CATCHERS.fetch_sub(1, Relaxed);
    }
}

/// A pipeline in this process. Loop over it for the frames of its open end, or `run` it.
///
/// Each `$name` in `line` is a whole element or a whole property value, and is given as a keyword.
#[pyclass(frozen, weakref, module = "pyml")]
pub(super) struct Pipeline {
    core: application::Pipeline,
    /// A forked child has none of its threads.
    process: u32,
    /// How many `with` blocks it is in. Outside one, leaving the loop stops it.
    blocks: AtomicUsize,
    has_looped: AtomicBool,
    /// Whether the program has seen its end, or has stopped it.
    is_spent: AtomicBool,
    _catcher: Catcher,
}

fn helper<'py>(py: Python<'py>, name: &str) -> PyResult<Bound<'py, PyAny>> {
    py.import("pyml._pipeline")?.getattr(name)
}

#[pymethods]
impl Pipeline {
    #[new]
    #[pyo3(
        signature = (line, /, *, backend = "gst", **bindings),
        text_signature = "(line, /, *, backend='gst', format='RGB', **bindings)"
    )]
    fn new(
        py: Python,
        line: &str,
        backend: &str,
        bindings: Option<&Bound<PyDict>>,
    ) -> PyResult<Self> {
        let bindings = bindings.map_or_else(|| Ok(PyDict::new(py)), Bound::copy)?;
        let format = match bindings.get_item("format")? {
            Some(format) => {
                bindings.del_item("format")?;
                format
                    .extract::<Option<String>>()?
                    .map_or(LoopFormat::Unconverted, LoopFormat::Named)
            }
            None => LoopFormat::Usual,
        };
        let (bindings, catcher) = (Keywords::new(bindings)?, Catcher::new());
        loader::use_linked_runtime(crate::runtime::linked_entry);
        let built = py.detach(|| {
            // It has Python's exit wait for hooks.
            loader::runtime()?;
            application::Pipeline::new(
                application::open_framework(backend)?,
                line,
                &format,
                &bindings,
            )
        });
        let core = built.map_err(|cause| to_exception(py, &cause))?;
        exit::watch(&core);
        let (blocks, has_looped, is_spent) = Default::default();
        let process = std::process::id();
        let this = Self { core, process, blocks, has_looped, is_spent, _catcher: catcher };
        running::report(py, &this.core).map(|()| this)
    }

    /// Runs it to its end. The frames of an open end are discarded.
    #[pyo3(signature = (*, progress = false))]
    fn run(&self, py: Python, progress: bool) -> PyResult<()> {
        self.check_usable(py)?;
        self.play_without_loop(py);
        let show = |text: String| {
            let stderr = py.import("sys")?.getattr("stderr")?;
            stderr.call_method1("write", (text,))?;
            stderr.call_method0("flush").map(drop)
        };
        let (mut line, mut shown) = (ProgressLine::default(), None::<Instant>);
        let outcome = running::wait_for_end(py, &self.core, || {
            if !progress || shown.is_some_and(|it| it.elapsed() < progress::INTERVAL) {
                return Ok(());
            }
            let now = *shown.insert(Instant::now());
            show(line.update(py.detach(|| self.core.progress()), now))
        });
        self.is_spent.store(true, Relaxed);
        outcome.and(if progress { show(line.finish(self.core.is_complete())) } else { Ok(()) })
    }

    /// Finishes its files and stops it, as the end of a `with` block does.
    fn stop(&self, py: Python) -> PyResult<()> {
        if self.process != std::process::id() {
            return Ok(());
        }
        self.is_spent.store(true, Relaxed);
        running::stop(py, &self.core)?;
        exit::forget_stopped();
        running::report(py, &self.core)
    }

    /// What elements have posted, as `(name, fields)`, each once.
    ///
    /// Beside a loop over the frames, or with `wait=False`, it gives those that have come so far.
    /// Otherwise it runs the pipeline, and gives each as it comes.
    #[pyo3(signature = (*, wait = true))]
    fn messages<'py>(slf: &Bound<'py, Self>, wait: bool) -> PyResult<Bound<'py, PyAny>> {
        let (py, this) = (slf.py(), slf.get());
        if !wait || this.has_looped.load(Relaxed) || this.is_spent.load(Relaxed) {
            let taken = this.take_messages(py)?;
            return Ok(taken.unwrap_or_else(|| PyList::empty(py)).into_any());
        }
        this.check_usable(py)?;
        this.play_without_loop(py);
        helper(py, "each_message")?.call1((slf,))
    }

    /// Changes properties of the element that has this name.
    #[pyo3(signature = (element, /, **properties))]
    fn set(&self, py: Python, element: &str, properties: Option<&Bound<PyDict>>) -> PyResult<()> {
        for (name, value) in properties.into_iter().flatten() {
            let name: String = name.extract()?;
            let text = bindings::text(&format!("property {name:?}"), value);
            let set = text.and_then(|text| py.detach(|| self.core.set(element, &name, &text)));
            set.map_err(|cause| to_exception(py, &cause))?;
        }
        Ok(())
    }

    /// Continues from this time in the media. The loop's next frame is the first from then on.
    fn seek(&self, py: Python, seconds: f64) -> PyResult<()> {
        self.check_usable(py)?;
        if gil::is_pipeline_thread() {
            return Err(refusal("a hook cannot seek, since the seek waits for it to return"));
        }
        py.detach(|| self.core.seek(seconds)).map_err(|cause| to_exception(py, &cause))
    }

    /// The `hook-stats` of each element that hosts a class or a companion, by its name.
    fn stats<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let all = PyDict::new(py);
        for (element, stats) in py.detach(|| self.core.stats()) {
            all.set_item(element, values::fields(py, stats.fields)?)?;
        }
        Ok(all)
    }

    fn __enter__(slf: Bound<Self>) -> PyResult<Bound<Self>> {
        let (py, this) = (slf.py(), slf.get());
        this.check_usable(py)?;
        this.blocks.fetch_add(1, Relaxed);
        // One with an open end starts with its loop, so that what is set first applies to every frame.
        if !this.core.has_loop() {
            py.detach(|| this.core.play());
        }
        Ok(slf)
    }

    #[pyo3(signature = (*exception))]
    fn __exit__(&self, py: Python, exception: &Bound<PyTuple>) -> PyResult<()> {
        self.blocks.fetch_sub(1, Relaxed);
        match (self.stop(py), exception.get_item(1).ok().filter(|passing| !passing.is_none())) {
            // The program's own exception is the one to raise.
            (Err(later), Some(passing))
                if later.is_instance_of::<pyo3::exceptions::PyException>(py) =>
            {
                passing
                    .call_method1("add_note", (format!("The pipeline also failed: {later}"),))
                    .map(drop)
            }
            (outcome, _) => outcome,
        }
    }

    fn __iter__(slf: Bound<Self>) -> PyResult<Frames> {
        slf.get().begin_loop(slf.py()).map(|()| Frames(slf.unbind()))
    }

    fn __next__(&self, py: Python) -> PyResult<Option<Frame>> {
        if !self.has_looped.load(Relaxed) {
            self.begin_loop(py)?;
        }
        self.next_frame(py)
    }

    fn __aenter__<'py>(slf: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        helper(slf.py(), "on_thread")?.call1((slf.getattr("__enter__")?,))
    }

    #[pyo3(signature = (*exception))]
    fn __aexit__<'py>(
        slf: &Bound<'py, Self>,
        exception: Bound<'py, PyTuple>,
    ) -> PyResult<Bound<'py, PyAny>> {
        helper(slf.py(), "on_thread")?.call1((slf.getattr("__exit__")?, exception))
    }

    fn __aiter__<'py>(slf: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        helper(slf.py(), "each_frame")?.call1((slf,))
    }

    /// The next frame, or else whether the frames are over. If not, `wake` is called once that changes.
    fn _poll(&self, py: Python, wake: Py<PyAny>) -> PyResult<(Option<Frame>, bool)> {
        match self.core.take_frame() {
            Next::Ready(frame) => self.deliver(py, frame).map(|frame| (Some(frame), false)),
            Next::Over => Ok((None, true)),
            Next::Pending => {
                self.core.wake_for_frame(Arc::new(Callback(wake)).into());
                Ok((None, false))
            }
        }
    }

    /// Waits for messages. `None` is the end.
    fn _next_messages<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyList>>> {
        loop {
            let taken = self.take_messages(py)?;
            if taken.as_ref().is_some_and(|taken| !taken.is_empty()) {
                return Ok(taken);
            } else if taken.is_none() {
                return running::report(py, &self.core).map(|()| None);
            }
            py.detach(|| self.core.wait_for_message(POLL));
            running::check_signals(py, &self.core)?;
        }
    }

    /// A loop has been left, or has ended.
    fn _leave_loop(&self, py: Python) -> PyResult<()> {
        if self.blocks.load(Relaxed) == 0 { self.stop(py) } else { Ok(()) }
    }

    #[pyo3(name = "_begin_loop")]
    fn begin_loop(&self, py: Python) -> PyResult<()> {
        self.check_usable(py)?;
        if !self.core.has_loop() {
            return Err(refusal(
                "the line has no open end to take frames from; leave its sink out, or call run()",
            ));
        }
        self.has_looped.store(true, Relaxed);
        py.detach(|| self.core.play());
        Ok(())
    }

    /// The frames are over, so it waits for the other branches.
    #[pyo3(name = "_end_loop")]
    fn end_loop(&self, py: Python) -> PyResult<()> {
        self.is_spent.store(true, Relaxed);
        running::wait_for_end(py, &self.core, || Ok(()))
    }
}

impl Pipeline {
    fn check_usable(&self, py: Python) -> PyResult<()> {
        if self.process != std::process::id() {
            return Err(refusal("the pipeline is of the parent process; make one in this process"));
        }
        if self.is_spent.load(Relaxed) {
            running::report(py, &self.core)?;
            return Err(refusal("the pipeline has ended, and runs only once; make a new one"));
        }
        Ok(())
    }

    fn play_without_loop(&self, py: Python) {
        py.detach(|| {
            self.core.discard_frames();
            self.core.play();
        });
    }

    #[inline]
    fn next_frame(&self, py: Python) -> PyResult<Option<Frame>> {
        loop {
            match self.core.take_frame() {
                Next::Ready(frame) => return self.deliver(py, frame).map(Some),
                Next::Over => return self.end_loop(py).map(|()| None),
                Next::Pending => {
                    py.detach(|| self.core.wait_for_frame(POLL));
                    running::check_signals(py, &self.core)?;
                }
            }
        }
    }

    #[inline]
    fn deliver(&self, py: Python, frame: LoopFrame) -> PyResult<Frame> {
        running::warn(py, self.core.take_warnings())?;
        let LoopFrame { view, owner, format, timing, times, stream, analytics, .. } = frame;
        let memory =
            Memory { writable: false, format: Some(format.clone()), ..Memory::held(view, owner) };
        let mut frame = Frame::detached(memory, format, timing, times, analytics);
        frame.stream = stream;
        Ok(frame)
    }

    /// `None` once there are no more.
    fn take_messages<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyList>>> {
        running::warn(py, self.core.take_warnings())?;
        let posted = match self.core.take_messages() {
            Next::Ready(posted) => posted,
            Next::Pending => return Ok(Some(PyList::empty(py))),
            Next::Over => return Ok(None),
        };
        let (class, list) = (helper(py, "Message")?, PyList::empty(py));
        for (element, message) in posted {
            list.append(class.call1((
                message.name,
                values::fields(py, message.fields)?,
                element,
            ))?)?;
        }
        Ok(Some(list))
    }
}

/// Does `work` for a destructor, which may run while an exception is on its way.
fn clean_up(work: impl FnOnce(Python) -> PyResult<()>) {
    Python::attach(|py| {
        let passing = PyErr::take(py);
        work(py).unwrap_or_else(|cause| cause.write_unraisable(py, None));
        passing.into_iter().for_each(|exception| exception.restore(py));
    });
}

impl Drop for Pipeline {
    fn drop(&mut self) {
        clean_up(|py| self.stop(py));
    }
}

/// Python frees it when its loop is left, by `break` or by an exception.
#[pyclass(frozen, module = "pyml._native")]
struct Frames(Py<Pipeline>);

#[pymethods]
impl Frames {
    fn __iter__(slf: Bound<Self>) -> Bound<Self> {
        slf
    }

    fn __next__(&self, py: Python) -> PyResult<Option<Frame>> {
        self.0.get().next_frame(py)
    }
}

impl Drop for Frames {
    fn drop(&mut self) {
        clean_up(|py| self.0.get()._leave_loop(py));
    }
}

struct Callback(Py<PyAny>);

impl Wake for Callback {
    fn wake(self: Arc<Self>) {
        // It fails only if its event loop has closed, or Python is exiting.
        let _ = gil::attach(|py| Ok(self.0.call0(py).map(drop).is_ok()));
    }
}
