//! `pyml.testing`: the driver, with a test for its upstream and downstream.

mod backend;
mod clip_encoder;
mod negotiation;

use std::sync::{Arc, Mutex};

use pyml_catalogue::{Role, Value};
use pyml_host::runtime::{Class, Message};
use pyml_host::{Bus, Contract, Driver, Host, Input, Setting, SystemClock, loader};
use pyml_media::caps::{self, Structure};
use pyml_media::{Error, Format, MediaTimes, Result, Timing};
use pyo3::exceptions::{PyRuntimeError, PyRuntimeWarning, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyTuple, PyType};

use self::backend::{Collector, Test, TestFrame, Timestamper};
use self::clip_encoder::LauncherEncoder;
use crate::class::observer::{TestObserver, plain};
use crate::class::{PyClass, values};
use crate::interpreter::gil;
use crate::pyml_hooks::Frame;

/// The host's properties that change what a class is given.
const SETTINGS: [Setting; 12] = [
    Setting::Interval,
    Setting::InputCaps,
    Setting::OutputCaps,
    Setting::Format,
    Setting::DrawLabel,
    Setting::OnlyOn,
    Setting::OnLostBoxes,
    Setting::MaxBatch,
    Setting::Concurrency,
    Setting::ObjectLabels,
    Setting::ObjectMinSize,
    Setting::ObjectInterval,
];

/// The end of a `push` ends a batch, and not the clock.
const BATCH_WAIT_MS: i64 = 3_600_000;

/// Runs one element class, or a companion, as a pipeline would, with a test for its neighbours.
#[pyclass(frozen, generic, module = "pyml.testing")]
pub(crate) struct Harness {
    host: Arc<Host>,
    driver: Arc<Driver<Test>>,
    role: Role,
    contract: Arc<Contract>,
    /// What the test says of the input, or of a source's output.
    caps: Option<Structure>,
    observer: Arc<TestObserver>,
    posted: Arc<Inbox>,
    /// The name and the fields of each message that the class has posted.
    #[pyo3(get)]
    messages: Py<PyList>,
    /// The frames that have left on `text_src`.
    #[pyo3(get)]
    texts: Py<PyList>,
    run: Mutex<Run>,
}

/// Keeps the class's messages and warnings. Errors are raised by the call that met them.
#[derive(Default)]
struct Inbox {
    messages: parking_lot::Mutex<Vec<Message>>,
    warnings: parking_lot::Mutex<Vec<String>>,
}

impl Bus for Inbox {
    fn post(&self, message: Message) {
        self.messages.lock().push(message);
    }

    fn warn(&self, cause: &Error) {
        self.warnings.lock().push(cause.to_string());
    }

    fn fail(&self, _: &Error) {}
}

#[derive(Default)]
struct Run {
    /// Why the class is not to be called again.
    over: Option<&'static str>,
    /// One for each input.
    timestampers: Vec<Timestamper>,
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
        let (observer, posted) = (Arc::<TestObserver>::default(), Arc::<Inbox>::default());
        let (host, role) = match element.extract::<&str>() {
            Ok(name) => companion_host(name, posted.clone())?,
            Err(_) => class_host(element, aggregate, &observer, posted.clone())?,
        };
        let values = values::properties(properties)?;
        let prepared = py.detach(|| {
            host.set_setting(Setting::MaxBatchWait, &Value::Int(BATCH_WAIT_MS))?;
            values.iter().try_for_each(|(name, value)| assign(&host, role, name, value))?;
            let contract = host.prepare()?;
            let driver = Driver::new(host.clone(), contract.clone(), Arc::new(SystemClock));
            driver.start().map(|()| (contract, driver))
        });
        let (contract, driver) = prepared.map_err(|cause| observer.exception(py, &cause))?;
        Ok(Self {
            driver,
            contract,
            caps: caps.map(caps::first).transpose().map_err(plain)?,
            messages: PyList::empty(py).unbind(),
            texts: PyList::empty(py).unbind(),
            run: Mutex::default(),
            host,
            role,
            observer,
            posted,
        })
    }

    /// A frame for `push`, to which detections and blobs can be added first.
    #[pyo3(signature = (data, *, pts = None, duration = None, stream_time = None, capture_time = None))]
    fn frame(
        &self,
        data: &Bound<PyAny>,
        pts: Option<u64>,
        duration: Option<u64>,
        stream_time: Option<u64>,
        capture_time: Option<u64>,
    ) -> PyResult<Frame> {
        let (format, data) = negotiation::input(&self.contract, self.caps.as_ref(), data)?;
        let copy = TestFrame::of_data(&data, format, Timing { pts, duration }, None);
        let mut copy = copy.map_err(plain)?;
        copy.times = MediaTimes { stream_time, capture_time };
        Ok(copy.into_frame())
    }

    /// Feeds frames one after another, or one for each input of an aggregator. Returns what leaves.
    #[pyo3(signature = (*inputs))]
    fn push(&self, inputs: &Bound<PyTuple>) -> PyResult<Vec<Frame>> {
        if self.role == Role::Source {
            return Err(PyTypeError::new_err("a source has no input; use pull"));
        }
        let py = inputs.py();
        let mut frames = Vec::new();
        for (place, input) in inputs.iter().enumerate() {
            match self.role {
                Role::Aggregator if input.is_none() => {}
                Role::Aggregator => frames.push(self.receive(&input, place, frames.is_empty())?),
                _ => frames.push(self.receive(&input, 0, true)?),
            }
        }
        self.call(py, |collector| {
            if self.role != Role::Aggregator {
                frames.into_iter().try_for_each(|frame| self.driver.push(frame, collector))?;
            } else if !frames.is_empty() {
                self.driver.push_round(frames.remove(0), frames, true, collector)?;
            }
            self.driver.settle_workers(collector)
        })
    }

    /// A source's next outputs: at least `count`, unless its stream ends first.
    #[pyo3(signature = (count = 1))]
    fn pull(&self, py: Python, count: usize) -> PyResult<Vec<Frame>> {
        if self.role != Role::Source {
            return Err(PyTypeError::new_err("only a source can be pulled from; use push"));
        }
        let format = self.output(py)?;
        self.call(py, |collector| {
            while collector.frames.len() < count && self.driver.produce(&format, collector)? {}
            Ok(())
        })
    }

    /// Ends the stream. Returns what the class still held.
    fn drain(&self, py: Python) -> PyResult<Vec<Frame>> {
        let format = self.output(py)?;
        self.call(py, |collector| self.driver.drain(format, collector))
    }

    /// Acts as a seek back to the start.
    fn flush(&self, py: Python) -> PyResult<()> {
        gil::lock(py, &self.run).timestampers.clear();
        self.call(py, |_| self.driver.flush_stop()).map(drop)
    }

    /// Changes properties. The class hears of it before its next hook.
    #[pyo3(signature = (**properties))]
    fn set(&self, py: Python, properties: Option<&Bound<PyDict>>) -> PyResult<()> {
        let values = values::properties(properties)?;
        let assign = |(name, value): &(String, Value)| assign(&self.host, self.role, name, value);
        let outcome = py.detach(|| values.iter().try_for_each(assign));
        outcome.map_err(|cause| self.observer.exception(py, &cause))
    }

    /// The object whose hooks are called.
    #[getter]
    fn instance(&self, py: Python) -> PyResult<Py<PyAny>> {
        self.observer.instance(py).ok_or_else(|| {
            PyRuntimeError::new_err(match self.contract.is_builtin {
                true => "a companion has no instance in Python",
                false => "there is no instance yet: it is made for the first frame",
            })
        })
    }

    /// Stops the element, as the end of a `with` block does.
    fn close(&self, py: Python) -> PyResult<()> {
        gil::lock(py, &self.run).over = Some("has been closed");
        let outcome = py.detach(|| self.driver.stop());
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
    /// It `is_lead` if it is the first of its call.
    fn receive(&self, input: &Bound<PyAny>, stream: usize, is_lead: bool) -> PyResult<Input<Test>> {
        let py = input.py();
        let frame = match input.cast::<Frame>() {
            Ok(frame) => frame.clone(),
            Err(_) => Bound::new(py, self.frame(input, None, None, None, None)?)?,
        };
        let mut copy = TestFrame::of_frame(&frame)?;
        negotiation::admit(&self.contract, &copy.format).map_err(plain)?;
        let mut run = gil::lock(py, &self.run);
        if is_lead {
            run.last_input = Some(copy.format.clone());
        }
        let timestampers = &mut run.timestampers;
        timestampers.resize_with(timestampers.len().max(stream + 1), Timestamper::default);
        timestampers[stream].stamp(&mut copy);
        drop(run);
        Ok(copy.into_input(stream, self.output(py)?))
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
        work: impl FnOnce(&mut Collector) -> Result<()> + Send,
    ) -> PyResult<Vec<Frame>> {
        if let Some(reason) = gil::lock(py, &self.run).over {
            return Err(PyRuntimeError::new_err(format!("{} {reason}", self.contract.class)));
        }
        let mut collector = Collector { role: self.role, frames: Vec::new(), texts: Vec::new() };
        let outcome = py.detach(|| work(&mut collector));
        self.finish(py, outcome)?;
        collector
            .texts
            .into_iter()
            .try_for_each(|text| self.texts.bind(py).append(text.into_frame()))?;
        Ok(collector.frames.into_iter().map(TestFrame::into_frame).collect())
    }

    /// Hands the test the messages and warnings of a call, and any exception.
    fn finish(&self, py: Python, outcome: Result<()>) -> PyResult<()> {
        let posted = std::mem::take(&mut *self.posted.messages.lock());
        for Message { name, fields } in posted {
            self.messages.bind(py).append((name, values::fields(py, fields)?))?;
        }
        let warnings = std::mem::take(&mut *self.posted.warnings.lock());
        for text in warnings {
            let category = py.get_type::<PyRuntimeWarning>();
            py.import("warnings")?.call_method1("warn", (text, category))?;
        }
        outcome.map_err(|cause| {
            gil::lock(py, &self.run).over = Some("has failed, and so is not called again");
            self.observer.exception(py, &cause)
        })
    }
}

impl Drop for Harness {
    /// A worker keeps its host alive until it is stopped.
    fn drop(&mut self) {
        let _ = gil::attach(|py| {
            // An exception may be on its way, and no hook can run while it is.
            let passing = PyErr::take(py);
            let outcome = py.detach(|| self.driver.stop());
            passing.into_iter().for_each(|exception| exception.restore(py));
            outcome
        });
    }
}

fn class_host(
    element: &Bound<PyAny>,
    aggregate: bool,
    observer: &Arc<TestObserver>,
    bus: Arc<Inbox>,
) -> PyResult<(Arc<Host>, Role)> {
    let class = element.cast::<PyType>().map_err(|_| {
        PyTypeError::new_err(format!("expected an element's class, but got {element:?}"))
    })?;
    loader::use_linked_runtime(crate::runtime::linked_entry);
    let class = PyClass::under_test(class, observer.clone());
    let class = class.map_err(|cause| observer.exception(element.py(), &cause))?;
    let role = if aggregate { Role::Aggregator } else { class.spec().role };
    let host = Host::new(role, None, bus);
    host.adopt(Arc::new(class));
    Ok((host, role))
}

fn companion_host(name: &str, bus: Arc<Inbox>) -> PyResult<(Arc<Host>, Role)> {
    let entry = pyml_companions::entry(name).ok_or_else(|| {
        let catalogue = Default::default();
        let entries = pyml_companions::entries(&catalogue).map(|it| it.name.clone());
        let known = entries.filter(|name| name.starts_with("pyml")).collect::<Vec<_>>().join(", ");
        PyTypeError::new_err(format!(
            "expected an element's class or one of {known}, but got {name:?}"
        ))
    })?;
    let role = entry.description.class.role;
    Ok((pyml_companions::new_host(role, Some(entry), bus, Arc::new(LauncherEncoder)), role))
}

/// Sets a property of the class or of its host, by its name on a named element.
fn assign(host: &Host, role: Role, name: &str, value: &Value) -> Result<()> {
    let properties = host.properties()?;
    let is_meant = |setting: &Setting| {
        SETTINGS.contains(setting) && setting.name_beside(&properties) == name.replace('_', "-")
    };
    let suits = |setting: &Setting| !host.is_builtin() || *setting == Setting::OnLostBoxes;
    match Setting::of(role, true).filter(suits).find(is_meant) {
        Some(setting) => host.set_setting(setting, value),
        None => host.set_property(name, value),
    }
}
