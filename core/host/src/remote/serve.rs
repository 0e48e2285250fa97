//! The worker's end: makes a proxy's calls on a real instance.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::net::Shutdown;
use std::ops::ControlFlow;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;

use memmap2::MmapRaw;
use parking_lot::Mutex;
use pyml_catalogue::{PropertySpec, Value};
use pyml_media::cuda::Device;
use pyml_media::{
    Access, Buffer, Error, Format, Frame, Metas, OwnedFrame, Owner, Result, View, error,
};

use super::area::{Area, Extent};
use super::arena::Mappings;
use super::channel::{Channel, Sender};
use super::control::{self, Received};
use super::kept::{Ledger, MetasHandle};
use super::parent::ParentWatch;
use super::wire::{Call, CallEffects, Emitted, Hello, Input, Pixels, Reply, Request};
use crate::runtime::{
    BUILD, Control, Disposition, Emission, Emitter, ImportSpec, Instance, ModuleSource, Runtime,
    STACK_BYTES, Setup, Tasks,
};

/// Serves one instance, until the socket closes. `local` are the files of the two areas and of
/// the arena, and the control socket, if the proxy is on this machine. `prepare` runs before the class is imported.
pub fn serve(
    runtime: &dyn Runtime,
    socket: UnixStream,
    local: Option<([File; 3], UnixStream)>,
    prepare: impl FnOnce(&ImportSpec, &[ModuleSource]) -> Result<String>,
) -> io::Result<()> {
    // If the pipeline has gone already, the socket says so.
    let _parent = local.is_some().then(ParentWatch::new).transpose()?;
    let (files, control) = local.unzip();
    let [frames, results, arena] = files.map_or_else(Default::default, |files| files.map(Some));
    let mut channel = Channel::new(socket, Area::new(frames), Area::new(results))?;
    let started = match channel.receive::<String>()? == BUILD {
        true => {
            let hello: Hello = channel.receive()?;
            prepare(&hello.import_spec, &hello.sources)
                .and_then(|module| Server::start(runtime, &module, hello, &channel, arena))
        }
        false => Err(error!(
            Interpreter,
            "a worker has another build of pyml; install one wheel of gst-pyml for the pipeline and every node"
        )),
    };
    let tasks =
        started.as_ref().ok().and_then(|it| Some((it.instance.tasks()?, it.shared.clone())));
    let Some(((tasks, shared), control)) = tasks.zip(control) else {
        return answer_all(started, channel);
    };
    channel.sender.send(&Reply::HasTasks, None)?;
    thread::scope(|scope| {
        thread::Builder::new().spawn_scoped(scope, || serve_lanes(&control, tasks, &shared))?;
        let outcome = answer_all(started, channel);
        control.shutdown(Shutdown::Both).and(outcome)
    })
}

/// Gives each new lane a thread, and passes controls on.
fn serve_lanes(socket: &UnixStream, first: Arc<dyn Tasks>, shared: &Arc<Shared>) {
    let mut lanes = HashMap::from([(0, first.clone())]);
    thread::scope(|scope| {
        // It ends when the socket fails, so there is no peer to report the error to.
        let _ = control::serve(socket, |lane, received| match received {
            Received::Control(control) => {
                lanes.get(&lane).into_iter().for_each(|it| it.control(control))
            }
            Received::Lane(channel) => {
                let server =
                    first.lane(Arc::new(|| ())).and_then(|it| Server::new(it, shared.clone()));
                lanes
                    .extend(server.as_ref().ok().and_then(|it| Some((lane, it.instance.tasks()?))));
                // With no thread for it, the pipeline finds the lane closed.
                let builder = thread::Builder::new().stack_size(STACK_BYTES);
                let _ = builder.spawn_scoped(scope, || answer_all(server, *channel));
            }
        });
        lanes.values().for_each(|tasks| tasks.control(Control::Cancel));
    });
}

fn answer_all(started: Result<Server>, mut channel: Channel) -> io::Result<()> {
    let mut server = match started {
        Ok(server) => server,
        Err(cause) => {
            return channel.sender.send(&Reply::Done(Err(cause), CallEffects::default()), None);
        }
    };
    let mut answer = (Ok(Vec::new()), CallEffects::default());
    loop {
        server.tell_values(&channel)?;
        let payload = answer.1.edited.map(|extent| (&channel.frames, extent));
        let is_kept = answer.1.is_kept;
        channel.sender.send(&Reply::Done(answer.0, answer.1), payload)?;
        if is_kept {
            channel.frames.retire();
        }
        let request = channel.receive()?;
        server.shared.listening.lock().push(channel.sender.clone());
        let answered = server.answer(request, &mut channel);
        server.shared.listening.lock().retain(|sender| !sender.is(&channel.sender));
        answer = answered?;
    }
}

/// What the lanes of an instance share.
struct Shared {
    edits: bool,
    arena: Option<Arc<File>>,
    copies: Arc<AtomicU64>,
    /// The channels with a call under way, which are those that the pipeline reads.
    listening: Mutex<Vec<Sender>>,
}

struct Server {
    instance: Box<dyn Instance>,
    shared: Arc<Shared>,
    /// Each with the value that the proxy has for it.
    properties: Vec<(PropertySpec, Option<Value>)>,
    formats: Formats,
    ledger: Arc<Mutex<Ledger>>,
    mappings: Option<Mappings>,
}

impl Server {
    fn start(
        runtime: &dyn Runtime,
        module: &str,
        hello: Hello,
        channel: &Channel,
        arena: Option<File>,
    ) -> Result<Self> {
        let Hello { import_spec, role, access, converts, .. } = hello;
        runtime.interrupter()?;
        let class = runtime.load(module, import_spec.class.as_deref(), &import_spec.folders)?;
        let edits = access == Access::Write && !converts;
        let shared = Arc::new(Shared {
            edits,
            arena: arena.map(Arc::new),
            copies: Arc::default(),
            listening: Mutex::default(),
        });
        let (sender, posting) = (channel.sender.clone(), shared.clone());
        let post = Arc::new(move |message| {
            // A pipeline that has gone is noticed at the next request.
            let _ = posting
                .listening
                .lock()
                .first()
                .unwrap_or(&sender)
                .send(&Reply::Post(message), None);
        });
        Self::new(
            class.instantiate(Setup {
                role,
                access,
                converts,
                post,
                copies: shared.copies.clone(),
            })?,
            shared,
        )
    }

    fn new(instance: Box<dyn Instance>, shared: Arc<Shared>) -> Result<Self> {
        let properties = instance.properties()?.into_iter().map(|one| (one, None)).collect();
        Ok(Self {
            instance,
            mappings: shared.arena.clone().map(Mappings::new),
            shared,
            properties,
            formats: Formats::default(),
            ledger: Arc::default(),
        })
    }

    fn tell_values(&mut self, channel: &Channel) -> io::Result<()> {
        let attributes = self.instance.attributes();
        let changed = self.properties.iter_mut().filter_map(|(property, told)| {
            let value =
                attributes.get(property).ok().filter(|value| Some(value) != told.as_ref())?;
            Some((property.attribute.clone(), told.insert(value).clone()))
        });
        let changed: Vec<_> = changed.collect();
        if changed.is_empty() { Ok(()) } else { channel.sender.send(&Reply::Values(changed), None) }
    }

    fn answer(
        &mut self,
        request: Request,
        channel: &mut Channel,
    ) -> io::Result<(Result<Vec<Disposition>>, CallEffects)> {
        if let Call::Process { extent, .. } = request.call {
            channel.fetch_frames(extent)?;
        }
        let mut effects = CallEffects::default();
        let outcome = self.call(request, channel, &mut effects);
        effects.is_kept = channel.frames.is_kept();
        effects.copies = self.shared.copies.swap(0, Ordering::Relaxed);
        let Ledger { kept, freed, surrendered, .. } = &mut *self.ledger.lock();
        (effects.kept, effects.freed) = (std::mem::take(kept), std::mem::take(freed));
        effects.surrendered = std::mem::take(surrendered);
        Ok((outcome, effects))
    }

    fn call(
        &mut self,
        request: Request,
        channel: &mut Channel,
        effects: &mut CallEffects,
    ) -> Result<Vec<Disposition>> {
        let Request { values, targets, has_text_src, closed, call } = request;
        if let Some(mappings) = &mut self.mappings {
            closed.into_iter().for_each(|region| mappings.close(region));
        }
        for (property, value) in values {
            let known =
                self.properties.iter_mut().find(|(known, _)| known.attribute == property.attribute);
            known.into_iter().for_each(|(_, told)| *told = None);
            self.instance.attributes().set(&property, &value)?;
        }
        let format = |caps: Option<String>| caps.map(|caps| self.formats.get(caps)).transpose();
        let formats = targets.into_iter().map(format).collect::<Result<_>>()?;
        let mut relay = Relay { channel, formats, has_text_src, failure: None };
        let outcome = match call {
            Call::Notify(event) => self.instance.notify(event).map(|()| Vec::new()),
            Call::Drain => self.instance.drain(&mut relay).map(|()| Vec::new()),
            Call::EndStream(end) => self.instance.end_stream(end, &mut relay).map(|()| Vec::new()),
            Call::Produce => self.instance.produce(&mut relay).map(Vec::from_iter),
            Call::Process { frames, each, extent } => {
                self.process(frames, each, extent, &mut relay, effects)
            }
        };
        relay.failure.map_or(outcome, Err)
    }

    fn process(
        &mut self,
        inputs: Vec<Input>,
        each: bool,
        extent: Extent,
        relay: &mut Relay,
        effects: &mut CallEffects,
    ) -> Result<Vec<Disposition>> {
        let due: Vec<_> = inputs.iter().map(|input| input.due.clone()).collect();
        let before: Vec<_> = inputs.iter().map(|input| input.analytics.clone()).collect();
        let area = &relay.channel.frames;
        let own = |(place, input): (usize, Input)| {
            let Input { segment, capture_time, .. } = input;
            let Input { caps, timing, discont, stream, analytics, pixels, .. } = input;
            let ((view, map), writable) = match pixels {
                Pixels::Copied { offset, shapes } => {
                    ((View::tight(area.address() + offset, shapes), area.map().clone()), true)
                }
                Pixels::InPlace { location, writable } => {
                    let mappings = self.mappings.as_mut().expect("the proxy has shared its arena");
                    let unmapped = |cause| error!(Memory, "a worker cannot map a frame: {cause}");
                    (mappings.open(&location, writable).map_err(unmapped)?, writable)
                }
            };
            let buffer = Arc::new(SharedFrame {
                view,
                map,
                writable,
                capture_time,
                place,
                ledger: self.ledger.clone(),
            });
            Ok(OwnedFrame {
                segment,
                orientation: Default::default(),
                is_live: false,
                buffer,
                format: self.formats.get(caps)?,
                timing,
                discont,
                stream,
                analytics,
            })
        };
        let mut owned = inputs.into_iter().enumerate().map(own).collect::<Result<Vec<_>>>()?;
        let frames = owned.iter_mut().zip(due).map(|(owned, due)| Frame { due, ..owned.frame() });
        let mut frames = Vec::from_iter(frames);
        let dispositions = match each {
            true => self.instance.process_each(&mut frames, relay)?,
            false => vec![self.instance.process(&mut frames, relay)?],
        };
        effects.edited =
            (self.shared.edits && dispositions.contains(&Disposition::Forward)).then_some(extent);
        let after = frames.into_iter().map(|frame| frame.analytics).enumerate();
        effects.analytics = after.filter(|(place, after)| *after != before[*place]).collect();
        Ok(dispositions)
    }
}

/// Keeps a format the same object from call to call, which tells the instance that it has not changed.
#[derive(Default)]
struct Formats(HashMap<String, Arc<Format>>);

impl Formats {
    const MOST: usize = 1024;

    fn get(&mut self, caps: String) -> Result<Arc<Format>> {
        if let Some(known) = self.0.get(&caps) {
            return Ok(known.clone());
        }
        if self.0.len() == Self::MOST {
            self.0.clear();
        }
        let format = Arc::new(Format::parse(&caps)?);
        self.0.insert(caps, format.clone());
        Ok(format)
    }
}

/// One frame in the area or the arena.
struct SharedFrame {
    view: View,
    map: Arc<MmapRaw>,
    writable: bool,
    capture_time: Option<u64>,
    /// In its call.
    place: usize,
    ledger: Arc<Mutex<Ledger>>,
}

// SAFETY: the map holds the view. Memory that is surrendered is retired by both ends, or
// held by the pipeline until this process has ended.
unsafe impl Buffer for SharedFrame {
    fn map(&self, writable: bool) -> Result<View> {
        if writable && !self.writable {
            return Err(error!(Memory, "a worker was given this frame only to read"));
        }
        Ok(self.view)
    }

    fn device(&self) -> Option<Device> {
        None
    }

    fn capture_time(&self) -> Option<u64> {
        self.capture_time
    }

    fn metas(&self) -> Option<Metas> {
        Some(Arc::new(MetasHandle::new(&self.ledger, self.place)))
    }

    fn surrender(&self) -> Owner {
        self.ledger.lock().surrendered.push(self.place);
        Box::new(self.map.clone())
    }
}

/// Sends each emission to the proxy.
struct Relay<'a> {
    channel: &'a mut Channel,
    formats: Vec<Option<Arc<Format>>>,
    has_text_src: bool,
    failure: Option<Error>,
}

impl Relay<'_> {
    fn send(&mut self, emission: Emission) -> Result<bool> {
        let Emission { frame, pad, data, size, pts, duration, analytics, origin } = emission;
        let number = |metas: &Metas| Some(metas.downcast_ref::<MetasHandle>()?.number);
        let origin = origin.as_ref().map(|it| (it.stream, it.metas.as_ref().and_then(number)));
        let unsent = |cause| error!(Memory, "a worker cannot hand a result over: {cause}");
        let extent = self.channel.results.reserve(data.view().bytes()).map_err(unsent)?;
        let Channel { sender, results, .. } = &*self.channel;
        // SAFETY: the view holds as long as `data`, and the proxy has finished with the area.
        unsafe { data.view().copy_to(&View::tight(results.address(), data.view().shapes())) }?;
        let shapes = data.view().shapes().collect();
        let emitted =
            Emitted { frame, pad, extent, shapes, size, pts, duration, analytics, origin };
        sender.send(&Reply::Emit(emitted), Some((results, extent))).map_err(unsent)?;
        self.channel.receive().map_err(unsent)
    }
}

impl Emitter for Relay<'_> {
    fn format(&self, frame: usize) -> Option<Arc<Format>> {
        self.formats[frame].clone()
    }

    fn has_text_src(&self) -> bool {
        self.has_text_src
    }

    fn emit(&mut self, emission: Emission) -> ControlFlow<()> {
        match self.send(emission).map_err(|cause| self.failure = Some(cause)) {
            Ok(true) => ControlFlow::Continue(()),
            _ => ControlFlow::Break(()),
        }
    }
}
