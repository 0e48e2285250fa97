//! `pyml.testing`: a third backend, whose upstream and downstream are a test.

mod ends;
mod negotiation;
mod values;

use std::sync::{Arc, Mutex};

use pyml_catalogue::{Role, Value};
use pyml_host::runtime::{Class, Message};
use pyml_host::{Bus, Contract, Host, Setting, loader};
use pyml_media::caps::{self, Structure};
use pyml_media::{Format, Pad, Result, Timing};
use pyo3::exceptions::{PyRuntimeError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyTuple, PyType};

use self::ends::{Clock, Downstream, Piece};
use crate::class::PyClass;
use crate::class::observer::{TestObserver, plain};
use crate::interpreter::gil;
use crate::pyml_hooks::Frame;

/// The host's properties that change what a class is given.
const SETTINGS: [Setting; 6] = [
    Setting::InputCaps,
    Setting::OutputCaps,
    Setting::Format,
    Setting::DrawLabel,
    Setting::OnlyOn,
    Setting::MaxBatch,
];

/// The end of a `push` ends a batch, and not the clock.
const BATCH_WAIT_MS: i64 = 3_600_000;

/// Runs one element class as a pipeline would, with a test for its neighbours.
#[pyclass(frozen, generic, module = "pyml.testing")]
pub(crate) struct Harness {
    host: Arc<Host>,
    role: Role,
    contract: Arc<Contract>,
    /// What the test says of the input, or of a source's output.
    caps: Option<Structure>,
    witness: Arc<TestObserver>,
    posted: Arc<parking_lot::Mutex<Vec<Message>>>,
    /// The name and the fields of each message that the class has posted.
    #[pyo3(get)]
    messages: Py<PyList>,
    /// The frames that have left on `text_src`.
    #[pyo3(get)]
    texts: Py<PyList>,
    run: Mutex<Run>,
}

#[derive(Default)]
struct Run {
    /// Why the class is not to be called again.
    over: Option<&'static str>,
    /// One for each input.
    clocks: Vec<Clock>,
    last_input: Option<Arc<Format>>,
}

#[pymethods]
impl Harness {
    #[new]
    #[pyo3(signature = (element, /, caps = None, *, aggregate = false, **properties))]
    fn new(
        element: &Bound<PyAny>,
        caps: Option<&str>,
        aggregate: bool,
        properties: Option<&Bound<PyDict>>,
    ) -> PyResult<Self> {
        let py = element.py();
        let element = element.cast::<PyType>().map_err(|_| {
            PyTypeError::new_err(format!("expected an element's class, but got {element:?}"))
        })?;
        loader::use_linked_runtime(crate::runtime::linked_entry);
        let witness = Arc::new(TestObserver::default());
        let class = PyClass::under_test(element, witness.clone());
        let class = class.map_err(|cause| witness.exception(py, &cause))?;
        let role = if aggregate { Role::Aggregator } else { class.spec().role };

        let posted = Arc::<parking_lot::Mutex<Vec<_>>>::default();
        let inbox = posted.clone();
        let post = Arc::new(move |message| inbox.lock().push(message));
        // Only settings that a test cannot give lead to the other two.
        let bus = Bus { post, warn: Arc::new(|_| ()), fail: Arc::new(|_| ()) };
        let host = Host::new(role, None, bus);
        host.adopt(Arc::new(class));

        let values = values::properties(properties)?;
        let prepared = py.detach(|| {
            host.set_setting(Setting::MaxBatchWait, &Value::Int(BATCH_WAIT_MS))?;
            values.iter().try_for_each(|(name, value)| assign(&host, role, name, value))?;
            host.prepare()
        });
        Ok(Self {
            contract: prepared.map_err(|cause| witness.exception(py, &cause))?,
            caps: caps.map(caps::parse).transpose().map_err(plain)?.map(|mut all| all.remove(0)),
            messages: PyList::empty(py).unbind(),
            texts: PyList::empty(py).unbind(),
            run: Mutex::default(),
            host,
            role,
            witness,
            posted,
        })
    }

    /// A frame for `push`, to which detections and blobs can be added first.
    #[pyo3(signature = (data, *, pts = None, duration = None))]
    fn frame(
        &self,
        data: &Bound<PyAny>,
        pts: Option<u64>,
        duration: Option<u64>,
    ) -> PyResult<Frame> {
        let (format, data) = negotiation::input(&self.contract, self.caps.as_ref(), data)?;
        // SAFETY: `data` holds the view's owner.
        let piece = unsafe { Piece::copy(data.view(), format, Timing { pts, duration }, None) };
        Ok(piece.map_err(plain)?.into_frame())
    }

    /// Feeds frames one after another, or one for each input of an aggregator. Returns what leaves.
    #[pyo3(signature = (*inputs))]
    fn push(&self, inputs: &Bound<PyTuple>) -> PyResult<Vec<Frame>> {
        if self.role == Role::Source {
            return Err(PyTypeError::new_err("a source has no input; use pull"));
        }
        let py = inputs.py();
        let mut pieces = Vec::new();
        for (place, input) in inputs.iter().enumerate() {
            match self.role {
                Role::Aggregator if input.is_none() => {}
                Role::Aggregator => pieces.push(self.receive(&input, place)?),
                _ => pieces.push(self.receive(&input, 0)?),
            }
        }
        let round = if self.role == Role::Aggregator { pieces.len().max(1) } else { 1 };
        let mut calls = Vec::new();
        while !pieces.is_empty() {
            let pieces: Vec<_> = pieces.drain(..round).collect();
            gil::lock(py, &self.run).last_input = Some(pieces[0].1.format.clone());
            calls.push((pieces, self.output(py)?));
        }
        self.call(py, |downstream| downstream.serve(&self.host, &self.contract, calls))
    }

    /// A source's next outputs: at least `count`, unless its stream ends first.
    #[pyo3(signature = (count = 1))]
    fn pull(&self, py: Python, count: usize) -> PyResult<Vec<Frame>> {
        if self.role != Role::Source {
            return Err(PyTypeError::new_err("only a source can be pulled from; use push"));
        }
        let format = self.output(py)?;
        self.call(py, |downstream| {
            downstream.format = format;
            while downstream.count() < count && self.host.produce(downstream)? {}
            Ok(())
        })
    }

    /// Ends the stream. Returns what the class still held.
    fn drain(&self, py: Python) -> PyResult<Vec<Frame>> {
        let format = self.output(py)?;
        self.call(py, |downstream| {
            downstream.format = format;
            self.host.drain(downstream)
        })
    }

    /// Acts as a seek back to the start.
    fn flush(&self, py: Python) -> PyResult<()> {
        gil::lock(py, &self.run).clocks.clear();
        self.call(py, |_| self.host.flush()).map(drop)
    }

    /// Changes properties. The class hears of it before its next hook.
    #[pyo3(signature = (**properties))]
    fn set(&self, py: Python, properties: Option<&Bound<PyDict>>) -> PyResult<()> {
        let values = values::properties(properties)?;
        let assign = |(name, value): &(String, Value)| assign(&self.host, self.role, name, value);
        let outcome = py.detach(|| values.iter().try_for_each(assign));
        outcome.map_err(|cause| self.witness.exception(py, &cause))
    }

    /// The object whose hooks are called.
    #[getter]
    fn instance(&self, py: Python) -> PyResult<Py<PyAny>> {
        self.witness.instance(py).ok_or_else(|| {
            PyRuntimeError::new_err("there is no instance yet: it is made for the first frame")
        })
    }

    /// Stops the element, as the end of a `with` block does.
    fn close(&self, py: Python) -> PyResult<()> {
        gil::lock(py, &self.run).over = Some("has been closed");
        let outcome = py.detach(|| self.host.stop());
        self.finish(py, outcome)
    }

    fn __enter__(slf: Bound<Self>) -> Bound<Self> {
        slf
    }

    #[pyo3(signature = (*_exception))]
    fn __exit__(&self, py: Python, _exception: &Bound<PyTuple>) -> PyResult<()> {
        self.close(py)
    }
}

impl Harness {
    /// A copy of a frame or of plain data, with its times in the input `stream`.
    fn receive(&self, input: &Bound<PyAny>, stream: usize) -> PyResult<(usize, Piece)> {
        let py = input.py();
        let frame = match input.cast::<Frame>() {
            Ok(frame) => frame.clone(),
            Err(_) => Bound::new(py, self.frame(input, None, None)?)?,
        };
        let mut piece = Piece::of_frame(&frame)?;
        negotiation::admit(&self.contract, &piece.format).map_err(plain)?;
        let clocks = &mut gil::lock(py, &self.run).clocks;
        clocks.resize_with(clocks.len().max(stream + 1), Clock::default);
        clocks[stream].stamp(&mut piece);
        Ok((stream, piece))
    }

    /// The format of what the class gives for its latest input.
    fn output(&self, py: Python) -> PyResult<Option<Arc<Format>>> {
        let input = gil::lock(py, &self.run).last_input.clone();
        negotiation::output(&self.contract, self.role, self.caps.as_ref(), input).map_err(plain)
    }

    /// Lets the core call hooks. Returns what left on `src`.
    fn call(
        &self,
        py: Python,
        work: impl FnOnce(&mut Downstream) -> Result<()> + Send,
    ) -> PyResult<Vec<Frame>> {
        if let Some(reason) = gil::lock(py, &self.run).over {
            return Err(PyRuntimeError::new_err(format!("{} {reason}", self.contract.class)));
        }
        let mut downstream = Downstream::new(self.role);
        let outcome = py.detach(|| work(&mut downstream));
        self.finish(py, outcome)?;
        let mut frames = Vec::new();
        for (pad, piece) in downstream.arrivals {
            let frame = piece.map_err(plain)?.into_frame();
            match pad {
                Pad::Src => frames.push(frame),
                Pad::TextSrc => self.texts.bind(py).append(frame)?,
            }
        }
        Ok(frames)
    }

    /// Hands the test the messages of a call, and any exception.
    fn finish(&self, py: Python, outcome: Result<()>) -> PyResult<()> {
        let posted = std::mem::take(&mut *self.posted.lock());
        for Message { name, fields } in posted {
            self.messages.bind(py).append((name, values::fields(py, fields)?))?;
        }
        outcome.map_err(|cause| {
            gil::lock(py, &self.run).over = Some("has failed, and so is not called again");
            self.witness.exception(py, &cause)
        })
    }
}

impl Drop for Harness {
    /// A worker keeps its host alive until it is stopped.
    fn drop(&mut self) {
        let _ = gil::attach(|py| {
            // An exception may be on its way, and no hook can run while it is.
            let passing = PyErr::take(py);
            let outcome = py.detach(|| self.host.stop());
            passing.into_iter().for_each(|exception| exception.restore(py));
            outcome
        });
    }
}

/// Sets a property of the class or of its host, by its name on a named element.
fn assign(host: &Host, role: Role, name: &str, value: &Value) -> Result<()> {
    let properties = host.properties()?;
    let is_meant = |setting: &Setting| {
        SETTINGS.contains(setting) && setting.name_beside(&properties) == name.replace('_', "-")
    };
    match Setting::of(role, true).find(is_meant) {
        Some(setting) => host.set_setting(setting, value),
        None => host.set_property(name, value),
    }
}
