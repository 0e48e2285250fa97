//! Runs a graph for a program, and stops it.
//!
//! A thread of the pipeline's own does the stopping. So the program can ask for it from a hook, and
//! can give up waiting on Ctrl-C.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::Waker;
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use pyml_catalogue::Value;
use pyml_media::{Error, Result, error, limits, suggestion};

use super::binding::{self, Bindings};
use super::classes::Registration;
use super::completion::{self, LOOP, LoopFormat};
use super::events::{Events, Posted, State};
use super::frames::LoopFrame;
use super::framework::{Framework, Graph, Hosted, Listener};
use super::loop_sink::LoopClass;
use crate::line::Line;
use crate::progress::Progress;
use crate::runtime::{Field, Message, STACK_BYTES};

/// How long classes get for the frames on their way to a file, before those are dropped.
const DRAIN_TIME: Duration = Duration::from_secs(1);
/// How long a hook has to return, first when the pipeline stops and then when it was interrupted.
const HOOK_TIME: Duration = Duration::from_secs(2);
/// How long encoders and muxers get to finish.
const FINISH_TIME: Duration = Duration::from_secs(60);
const LEAST_FINISH_TIME: Duration = Duration::from_secs(5);

/// After a failure the stream's end may never arrive, so the wait for it is kept in proportion to
/// the run, whose output is at stake.
pub fn finish_time_after_failure(began: Instant) -> Duration {
    began.elapsed().clamp(LEAST_FINISH_TIME, FINISH_TIME)
}

pub enum Next<T> {
    Ready(T),
    Pending,
    /// There are no more. [`Pipeline::take_failure`] says if that is by a failure.
    Over,
}

struct Built {
    graph: Box<dyn Graph>,
    hosted: Vec<(String, Arc<dyn Hosted>)>,
}

/// By the name of each element.
type AllStats = Vec<(String, Message)>;

struct Shared {
    events: Arc<Events>,
    /// The last statistics, once the elements have been freed.
    built: Mutex<Result<Arc<Built>, AllStats>>,
    /// Keeps starting, seeking and stopping apart.
    control: Mutex<()>,
    has_loop: bool,
    has_sinks: bool,
}

/// Any thread may call it. Only its questions, and what takes something, may be called with the GIL.
#[derive(Clone)]
pub struct Pipeline(Arc<Shared>);

impl Pipeline {
    /// It holds its classes until it has run to its end, or is asked to stop.
    pub fn new(
        framework: &dyn Framework,
        text: &str,
        format: &LoopFormat,
        bindings: &dyn Bindings,
    ) -> Result<Self> {
        let parsed = limits::check_pipeline([text.as_bytes()]).and_then(|()| Line::from_text(text));
        let mut line = parsed.map_err(|cause| error!(Load, "{cause}"))?;
        if line.chains.is_empty() || text.contains('\0') {
            return Err(error!(Load, "there is no pipeline in {text:?}"));
        }
        let bound = binding::bind(&mut line, bindings)?;
        let completion = completion::complete(&mut line, format, &framework.outputs())?;
        let events = Arc::<Events>::default();
        let class = |caps| Registration::new(Arc::new(LoopClass::new(caps, events.clone())));
        let sink = completion.loop_caps.clone().map(class);
        sink.iter().for_each(|sink| completion.add_loop(&mut line, &sink.module));
        let (has_loop, has_sinks) = (sink.is_some(), completion.has_sinks);
        events.lock().may_end = !has_loop;

        let graph = framework.build(line, events.clone());
        let failure = events.lock().failure.take();
        let graph = failure.map_or(graph, Err)?;
        let built = Mutex::new(Ok(Arc::new(Built { hosted: graph.hosted(), graph })));
        let this =
            Self(Shared { events, built, control: Mutex::new(()), has_loop, has_sinks }.into());
        let mut classes = Vec::from_iter(sink);
        for element in bound {
            element.properties.iter().try_for_each(|it| this.set(&element.name, &it.0, &it.1))?;
            classes.push(element.registration);
        }
        let shared = this.0.clone();
        let builder = thread::Builder::new().name("pyml-pipeline".into()).stack_size(STACK_BYTES);
        let thread = builder.spawn(move || shared.supervise(classes));
        thread.map(|_| this).map_err(|cause| error!(Memory, "cannot start a thread: {cause}"))
    }

    pub fn has_loop(&self) -> bool {
        self.0.has_loop
    }

    /// Whether it has stopped, or has been given up.
    pub fn is_over(&self) -> bool {
        self.0.events.lock().is_over
    }

    /// Whether it was given up, with a hook that still runs.
    pub fn is_stuck(&self) -> bool {
        self.0.events.lock().is_stuck
    }

    /// Whether it ran to its end by itself.
    pub fn is_complete(&self) -> bool {
        let state = self.0.events.lock();
        state.has_ended && !state.should_stop && !state.has_failed
    }

    /// Starts it, unless it has been started or stopped. A failure comes as any other does.
    pub fn play(&self) {
        let is_due = |state: &State| !(state.has_played || state.should_stop || state.has_failed);
        let Shared { events, control, .. } = &*self.0;
        if !is_due(&events.lock()) {
            return;
        }
        let _alone = control.lock();
        if events.update(|it| is_due(it) && !std::mem::replace(&mut it.has_played, true))
            && let Err(cause) = self.0.built().and_then(|built| built.graph.play())
        {
            events.fail("", &cause);
        }
    }

    #[inline]
    pub fn take_frame(&self) -> Next<LoopFrame> {
        match self.0.events.frames.take() {
            Ok(frame) => Next::Ready(frame),
            Err(false) => Next::Pending,
            Err(true) => {
                self.0.events.update(|state| state.may_end = true);
                Next::Over
            }
        }
    }

    pub fn wait_for_frame(&self, limit: Duration) {
        self.0.events.frames.wait(limit);
    }

    pub fn wake_for_frame(&self, waker: Waker) {
        self.0.events.frames.wake_when_ready(waker);
    }

    /// No loop is going to take the frames.
    pub fn discard_frames(&self) {
        self.0.events.frames.close(false);
        self.0.events.update(|state| state.may_end = true);
    }

    /// Those that have come since the last call.
    pub fn take_messages(&self) -> Next<VecDeque<Posted>> {
        let mut state = self.0.events.lock();
        match state.messages.is_empty() {
            false => Next::Ready(state.take_messages()),
            true if state.is_over => Next::Over,
            true => Next::Pending,
        }
    }

    pub fn wait_for_message(&self, limit: Duration) {
        self.0.events.wait_for_message(limit);
    }

    /// Returns whether it is over.
    pub fn wait_for_end(&self, limit: Duration) -> bool {
        self.0.events.wait(limit, |state| state.is_over)
    }

    /// Those since the last call.
    #[inline]
    pub fn take_warnings(&self) -> Vec<Error> {
        std::mem::take(&mut self.0.events.lock().warnings)
    }

    /// Why it failed, once it is over. Only the first call gets that.
    pub fn take_failure(&self) -> Option<Error> {
        let State { failure, is_over, .. } = &mut *self.0.events.lock();
        failure.take_if(|_| *is_over)
    }

    /// Asks it to finish its files and stop.
    pub fn stop(&self) {
        self.0.events.update(|state| state.should_stop |= !state.is_over);
        self.0.events.frames.close(false);
    }

    /// Asks it to stop at once, whatever becomes of its files.
    pub fn abort(&self) {
        self.stop();
        self.0.events.update(|state| state.should_abort = true);
    }

    pub fn seek(&self, seconds: f64) -> Result<()> {
        let position = Duration::try_from_secs_f64(seconds).ok();
        let position = position.and_then(|it| i64::try_from(it.as_nanos()).ok());
        let position =
            position.ok_or_else(|| error!(Property, "cannot seek to {seconds} s"))? as u64;
        let Shared { events, control, .. } = &*self.0;
        let _alone = control.lock();
        let graph = &self.0.built()?.graph;
        // A source that could not start is a better reason.
        graph.check_seek().map_err(|cause| events.lock().failure.clone().unwrap_or(cause))?;
        let is_running = events.lock().has_played;
        events.frames.begin_seek(position, is_running);
        graph.seek(position).inspect_err(|_| events.frames.give_up_seek())
    }

    pub fn set(&self, element: &str, property: &str, value: &str) -> Result<()> {
        let built = self.0.built()?;
        if value.contains('\0') || property.contains('\0') || element.contains('\0') {
            return Err(error!(Property, "no name or value can hold a NUL"));
        }
        match built.hosted.iter().find(|(name, _)| name == element) {
            Some((_, hosted)) => hosted.set(property, value).map_err(|cause| cause.after(element)),
            None => built.graph.set(element, &property.replace('_', "-"), value).map_err(|cause| {
                let hint =
                    suggestion(element, &Vec::from_iter(built.hosted.iter().map(|it| &it.0)));
                error!(Property, "{cause}{hint}")
            }),
        }
    }

    /// The `hook-stats` of each hosted element, and of the loop.
    pub fn stats(&self) -> AllStats {
        let built = self.0.built.lock().clone();
        built.map_or_else(|stats| stats, |built| self.0.stats(&built))
    }

    pub fn progress(&self) -> Progress {
        self.0.built().map(|built| built.graph.progress()).unwrap_or_default()
    }
}

impl Shared {
    fn built(&self) -> Result<Arc<Built>> {
        self.built.lock().as_ref().cloned().map_err(|_| error!(Property, "the pipeline has ended"))
    }

    fn stats(&self, built: &Built) -> AllStats {
        let of = |(name, hosted): &(String, Arc<dyn Hosted>)| {
            let mut stats = hosted.stats();
            for (_, drops) in stats.fields.iter_mut().filter(|it| name == LOOP && it.0 == "drops") {
                *drops = Field::Value(Value::Int(self.events.frames.drops() as i64));
            }
            (name.clone(), stats)
        };
        built.hosted.iter().map(of).collect()
    }

    fn supervise(&self, classes: Vec<Registration>) {
        let (events, built) = (&self.events, self.built().expect("only this thread frees it"));
        let is_cut_short = |state: &State| state.should_stop || state.has_failed;
        let began = Instant::now();
        events.wait(Duration::MAX, |state| is_cut_short(state) || state.may_end);
        built.graph.allow_end();
        events.wait(Duration::MAX, |state| is_cut_short(state) || state.has_ended);
        events.frames.stop_waiting();

        let control = self.control.lock();
        // A hook's failure ends only its own stream, and the frames ahead of it are worth keeping.
        let is_done = |it: &State| {
            let is_broken = it.has_failed && !it.has_hook_failed;
            it.has_ended || is_broken || it.should_abort || !it.has_played
        };
        let finishes = self.has_sinks && !is_done(&events.lock());
        let has_failed = events.lock().has_failed;
        let limit = if has_failed { finish_time_after_failure(began) } else { FINISH_TIME };
        let (stopping, stopped) = std::sync::mpsc::channel::<()>();
        thread::scope(|scope| {
            let hurry = || self.hurry(&built, finishes, stopped);
            // With no thread for this, stopping only takes longer.
            let _ = thread::Builder::new().name("pyml-stop".into()).spawn_scoped(scope, hurry);
            if finishes && built.graph.end_streams() && !events.wait(limit, is_done) {
                events.warn("", &error!(Io, "the stream did not end, so files may be incomplete"));
            }
            built.graph.stop();
            drop(stopping);
        });
        let stats = self.stats(&built);
        *self.built.lock() = Err(stats);
        drop((control, built));
        for class in classes {
            class.class.unbind().err().iter().for_each(|cause| events.fail("", cause));
        }
        events.update(|state| (state.is_over, state.is_stuck) = (true, false));
        events.frames.close(true);
    }

    /// Keeps the classes from holding up a stop, by ever stronger means, until it has `stopped`.
    fn hurry(&self, built: &Built, finishes: bool, stopped: std::sync::mpsc::Receiver<()>) {
        let lasts =
            |time| stopped.recv_timeout(time) == Err(std::sync::mpsc::RecvTimeoutError::Timeout);
        if finishes && !lasts(DRAIN_TIME) {
            return;
        }
        built.hosted.iter().for_each(|(_, hosted)| hosted.cancel());
        let mut was_interrupted = false;
        while lasts(HOOK_TIME) {
            let running = Vec::from_iter(built.hosted.iter().filter_map(|it| it.1.interrupt()));
            for class in running.iter().filter(|_| finishes && !was_interrupted) {
                let text = "was interrupted by the stop, so its last results are missing";
                self.events.warn("", &error!(Hook, "{class} {text}"));
            }
            if let (Some(class), true) = (running.first(), was_interrupted) {
                let stuck = error!(Hook, "{class} is stuck, so the pipeline stops once it returns");
                self.events.warn("", &stuck);
                self.events.update(|state| (state.is_over, state.is_stuck) = (true, true));
                return self.events.frames.close(true);
            }
            was_interrupted = !running.is_empty();
        }
    }
}
