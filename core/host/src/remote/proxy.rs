//! The pipeline's end of an instance that is in another process.

use std::collections::{HashMap, HashSet};
use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use parking_lot::Mutex;
use pyml_catalogue::{PropertySpec, Value};
use pyml_media::{Access, Data, Error, Frame, Metas, Result, View, error};

use super::arena::{Arena, Location, Region};
use super::control::ControlSocket;
use super::wire::{Call, CallEffects, Emitted, Hello, Input, Pixels, Reply, Request};
use super::{Peer, Worker};
use crate::runtime::{
    Attributes, BUILD, Class, Control, Disposition, Emission, Emitter, Instance, Lifecycle,
    OnBegin, Origin, Setup, StreamEnd, Tasks,
};

/// Each frame starts on a cache line.
const ALIGNMENT: usize = 64;

/// The instance's properties as of its last call, so that reading one never waits for a hook.
#[derive(Default)]
struct Mirror {
    values: Mutex<HashMap<String, Value>>,
    /// These go with the next call.
    unsent: Mutex<Vec<(PropertySpec, Value)>>,
}

impl Attributes for Mirror {
    fn get(&self, property: &PropertySpec) -> Result<Value> {
        Ok(self.values.lock().get(&property.attribute).unwrap_or(&property.default).clone())
    }

    fn set(&self, property: &PropertySpec, value: &Value) -> Result<()> {
        self.values.lock().insert(property.attribute.clone(), value.clone());
        self.unsent.lock().push((property.clone(), value.clone()));
        Ok(())
    }
}

pub(super) struct Proxy {
    worker: Worker,
    class: String,
    setup: Setup,
    mirror: Arc<Mirror>,
    /// The metas of the frames that the class has kept, by their numbers.
    kept: HashMap<u64, Metas>,
    /// The parts of the arena that the worker maps, and those that it is to close with the next call.
    mapped: HashSet<Region>,
    closed: Vec<Region>,
    is_lost: bool,
    /// Present if it has `async` hooks, and they can be reached.
    tasks: Option<Arc<RemoteTasks>>,
    on_begin: Option<OnBegin>,
}

#[derive(Clone)]
struct RemoteTasks {
    control: Arc<ControlSocket>,
    lane: u32,
    peer: Arc<dyn Peer>,
    arena: Option<Arc<Arena>>,
    class: String,
    setup: Setup,
    mirror: Arc<Mirror>,
}

impl Tasks for RemoteTasks {
    fn control(&self, control: Control) {
        self.control.control(self.lane, control);
    }

    fn lane(&self, on_begin: OnBegin) -> Result<Box<dyn Instance>> {
        let Self { peer, arena, class, setup, mirror, .. } = self.clone();
        let open = || {
            let ((lane, mut channel), watched) = (self.control.open_lane()?, peer.clone());
            channel.watch(move || watched.is_alive()).map(|()| (lane, channel))
        };
        let (lane, channel) = open().map_err(|cause| match cause.kind() {
            io::ErrorKind::BrokenPipe
            | io::ErrorKind::ConnectionReset
            | io::ErrorKind::UnexpectedEof => {
                error!(Hook, "the worker of {class} {}", peer.ending())
            }
            _ => error!(Memory, "cannot add a call to the worker of {class}: {cause}"),
        })?;
        let mut proxy = Proxy {
            worker: Worker { channel, arena, peer, control: None, is_lane: true },
            class,
            setup,
            mirror,
            kept: HashMap::new(),
            mapped: HashSet::new(),
            closed: Vec::new(),
            is_lost: false,
            tasks: Some(Arc::new(Self { lane, ..self.clone() })),
            on_begin: Some(on_begin),
        };
        proxy.replies(None).map_err(|cause| proxy.lose(&cause))?.0?;
        Ok(Box::new(proxy))
    }
}

impl Proxy {
    pub(super) fn new(worker: Worker, class: &dyn Class, setup: Setup) -> Result<Self> {
        let Setup { role, access, converts, .. } = setup;
        let sources = class.sources(worker.channel.frames.is_shared())?;
        let import_spec = class.import_spec().clone();
        let hello = Hello { import_spec, sources, role, access, converts };
        let class = class.spec().name.clone();
        let mut this = Self {
            worker,
            class,
            setup,
            mirror: Arc::default(),
            kept: HashMap::new(),
            mapped: HashSet::new(),
            closed: Vec::new(),
            is_lost: false,
            tasks: None,
            on_begin: None,
        };
        let sender = &this.worker.channel.sender;
        let sent = sender.send(&BUILD, None).and_then(|()| sender.send(&hello, None));
        let answer = sent.and_then(|()| this.replies(None));
        answer.map_err(|cause| this.lose(&cause))?.0?;
        Ok(this)
    }

    fn lose(&mut self, cause: &io::Error) -> Error {
        self.is_lost = true;
        match cause.kind() {
            io::ErrorKind::OutOfMemory | io::ErrorKind::StorageFull => {
                error!(Memory, "cannot share a frame with the worker of {}: {cause}", self.class)
            }
            _ => error!(Hook, "the worker of {} {}", self.class, self.worker.peer.ending()),
        }
    }

    /// Makes a call for so many frames with results, and hands on its emissions.
    fn call(
        &mut self,
        call: Call,
        places: usize,
        emitter: Option<&mut dyn Emitter>,
    ) -> Result<(Result<Vec<Disposition>>, CallEffects)> {
        let caps = |place| Some(emitter.as_ref()?.format(place)?.caps.clone());
        let request = Request {
            values: std::mem::take(&mut self.mirror.unsent.lock()),
            targets: (0..places).map(caps).collect(),
            has_text_src: emitter.as_ref().is_some_and(|emitter| emitter.has_text_src()),
            closed: std::mem::take(&mut self.closed),
            call,
        };
        let channel = &self.worker.channel;
        let payload = match request.call {
            Call::Process { extent, .. } => Some((&channel.frames, extent)),
            _ => None,
        };
        let sent = channel.sender.send(&request, payload);
        self.on_begin.iter().for_each(|on_begin| on_begin());
        let answer = sent.and_then(|()| self.replies(emitter));
        answer.map_err(|cause| self.lose(&cause))
    }

    fn replies(
        &mut self,
        mut emitter: Option<&mut dyn Emitter>,
    ) -> io::Result<(Result<Vec<Disposition>>, CallEffects)> {
        let channel = &mut self.worker.channel;
        loop {
            match channel.receive()? {
                Reply::Post(message) => (self.setup.post)(message),
                Reply::HasTasks => {
                    self.tasks = self.worker.control.clone().map(|control| {
                        let (peer, class) = (self.worker.peer.clone(), self.class.clone());
                        let (setup, mirror) = (self.setup.clone(), self.mirror.clone());
                        Arc::new(RemoteTasks {
                            control,
                            lane: 0,
                            peer,
                            arena: self.worker.arena.clone(),
                            class,
                            setup,
                            mirror,
                        })
                    });
                }
                Reply::Values(values) => self.mirror.values.lock().extend(values),
                Reply::Emit(emitted) => {
                    let Emitted {
                        frame,
                        pad,
                        extent,
                        shapes,
                        size,
                        pts,
                        duration,
                        analytics,
                        origin,
                    } = emitted;
                    channel.fetch_result(extent)?;
                    let view = View::tight(channel.results.address(), shapes);
                    let owner = Box::new(channel.results.map().clone());
                    // SAFETY: the owner is the mapping that the view lies in.
                    let data = unsafe { Data::new(view, owner, false) };
                    self.setup.copies.fetch_add(2, Ordering::Relaxed);
                    let origin = origin.map(|(stream, number)| Origin {
                        stream,
                        metas: number.and_then(|it| self.kept.get(&it).cloned()),
                    });
                    let emission =
                        Emission { frame, pad, data, size, pts, duration, analytics, origin };
                    let flow = emitter.as_mut().map(|emitter| emitter.emit(emission));
                    channel.sender.send(&flow.is_some_and(|flow| flow.is_continue()), None)?;
                }
                Reply::Done(outcome, effects) => {
                    effects.edited.map_or(Ok(()), |extent| channel.fetch_frames(extent))?;
                    effects.freed.iter().for_each(|number| _ = self.kept.remove(number));
                    self.setup.copies.fetch_add(effects.copies, Ordering::Relaxed);
                    return Ok((outcome, effects));
                }
            }
        }
    }

    /// `None` if the worker cannot reach the frame where it is.
    fn locate(&mut self, view: &View) -> Option<Location> {
        let arena = self.worker.arena.as_ref()?;
        let location = arena.locate(view)?;
        if self.mapped.insert(location.region) {
            self.closed.extend(self.mapped.extract_if(|region| !arena.is_in_use(*region)));
        }
        Some(location)
    }

    /// Maps a frame that the class may be `writing` to. Also returns its place in the arena.
    fn map(&mut self, frame: &Frame, writing: bool) -> Result<(View, Option<Location>)> {
        if !self.setup.access.shows(frame.format) {
            return Ok(Default::default());
        }
        // A class that converts passes no edit on, so a copy in the area is all that it needs.
        if !writing || self.setup.converts {
            let view = frame.buffer.map(false)?;
            let location = self.locate(&view);
            if !writing || location.is_none() {
                return Ok((view, location));
            }
        }
        let view = frame.buffer.map(true)?;
        Ok((view, self.locate(&view)))
    }

    /// Only the first frame has results, unless `each` has.
    fn send_frames(
        &mut self,
        frames: &mut [Frame],
        each: bool,
        emitter: &mut dyn Emitter,
    ) -> Result<Vec<Disposition>> {
        let Setup { access, converts, .. } = self.setup;
        let places = if each { frames.len() } else { 1 };
        let is_written = |place| access == Access::Write && place < places;
        // For each frame that is copied, its view and its offset in the area.
        let (mut views, mut inputs, mut len) = (Vec::new(), Vec::new(), 0);
        for (place, frame) in frames.iter_mut().enumerate() {
            let (view, location) = self.map(frame, is_written(place))?;
            views.push(location.is_none().then_some((view, len)));
            let pixels = match location {
                Some(location) => Pixels::InPlace { location, writable: is_written(place) },
                None => {
                    let offset = len;
                    len += view.bytes().next_multiple_of(ALIGNMENT);
                    Pixels::Copied { offset, shapes: view.shapes().collect() }
                }
            };
            let Frame { timing, segment, discont, stream, .. } = *frame;
            let (caps, analytics) = (frame.format.caps.clone(), frame.analytics.clone());
            inputs.push(Input {
                caps,
                timing,
                segment,
                due: frame.due.clone(),
                capture_time: frame.buffer.capture_time(),
                discont,
                stream,
                analytics,
                pixels,
            });
        }
        let extent = self.worker.channel.frames.reserve(len).map_err(|cause| self.lose(&cause))?;
        let (address, copies) = (self.worker.channel.frames.address(), self.setup.copies.clone());
        let shared = |(view, offset): &(View, usize)| {
            copies.fetch_add((view.bytes() > 0).into(), Ordering::Relaxed);
            View::tight(address + offset, view.shapes())
        };
        for mapped in views.iter().flatten() {
            // SAFETY: the buffer is mapped, and the worker leaves the area alone between calls.
            unsafe { mapped.0.copy_to(&shared(mapped)) }?;
        }

        let call = Call::Process { frames: inputs, each, extent };
        let (outcome, effects) = self.call(call, places, Some(emitter))?;
        let outcome = outcome.and_then(|dispositions| {
            for (place, mapped) in views.iter().enumerate() {
                if let Some(mapped) = mapped.as_ref().filter(|_| is_written(place) && !converts)
                    && dispositions[place] == Disposition::Forward
                {
                    // SAFETY: as above, and the buffer is mapped for writing.
                    unsafe { shared(mapped).copy_to(&mapped.0) }?;
                }
            }
            Ok(dispositions)
        });
        for (place, analytics) in effects.analytics {
            frames[place].analytics = analytics;
        }
        let kept = effects.kept.into_iter().filter(|(_, number)| !effects.freed.contains(number));
        self.kept.extend(
            kept.filter_map(|(place, number)| Some((number, frames.get(place)?.buffer.metas()?))),
        );
        for place in effects.surrendered.into_iter().filter(|place| views[*place].is_none()) {
            self.worker.peer.hold(frames[place].buffer.surrender());
        }
        if effects.is_kept {
            self.worker.channel.frames.retire();
        }
        outcome
    }
}

impl Instance for Proxy {
    fn tasks(&self) -> Option<Arc<dyn Tasks>> {
        self.tasks.clone().map(|tasks| tasks as _)
    }

    fn attributes(&self) -> Arc<dyn Attributes> {
        self.mirror.clone()
    }

    fn is_lost(&self) -> bool {
        self.is_lost || !self.worker.peer.is_alive()
    }

    fn notify(&mut self, event: Lifecycle) -> Result<()> {
        self.call(Call::Notify(event), 0, None)?.0.map(drop)
    }

    fn process(&mut self, frames: &mut [Frame], emitter: &mut dyn Emitter) -> Result<Disposition> {
        Ok(self.send_frames(frames, false, emitter)?[0])
    }

    fn process_each(
        &mut self,
        frames: &mut [Frame],
        emitter: &mut dyn Emitter,
    ) -> Result<Vec<Disposition>> {
        self.send_frames(frames, true, emitter)
    }

    fn drain(&mut self, emitter: &mut dyn Emitter) -> Result<()> {
        self.call(Call::Drain, 1, Some(emitter))?.0.map(drop)
    }

    fn end_stream(&mut self, end: StreamEnd, emitter: &mut dyn Emitter) -> Result<()> {
        self.call(Call::EndStream(end), 1, Some(emitter))?.0.map(drop)
    }

    fn produce(&mut self, emitter: &mut dyn Emitter) -> Result<Option<Disposition>> {
        Ok(self.call(Call::Produce, 1, Some(emitter))?.0?.pop())
    }
}
