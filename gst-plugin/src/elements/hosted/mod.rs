//! What every element that hosts a class has: a host, and a driver while it runs.

pub(crate) mod backend;
mod backlog;
pub(crate) mod bus;
pub(crate) mod child;
pub(crate) mod inlet;
mod message;
pub(crate) mod muxed;
mod parallel_queues;
pub(crate) mod properties;
pub(crate) mod segments;
mod surroundings;
pub(crate) mod unlinked;

use std::sync::{Arc, Weak};

use gst::glib;
use gst::glib::translate::IntoGlib;
use gst::prelude::*;
use parking_lot::Mutex;
use pyml_catalogue::{Entry, Role};
use pyml_host::stats::display;
use pyml_host::{Backend, Bus, Contract, Driver, Host, SystemClock, log};
use pyml_media::{Error, ErrorKind, Result};

use self::backend::Gst;
use self::bus::ElementBus;
use self::surroundings::Guards;
use crate::caps::negotiation::{self, ElementCaps};
use crate::caps::stream::StreamCaps;
use crate::compat::{gst_launch, stock};
use crate::elements::clip_encoder::GstClipEncoder;
use crate::elements::rotation_tag;
use crate::memory::{cuda, shared};
use crate::registry::gst_python;
use crate::topology;

const KEY: &str = "pyml-hosted";

/// The role of an element type, and its class if it is named after one.
pub(crate) type Declaration = (Role, Option<Arc<Entry>>);

/// Says what the elements of a new type host.
pub(crate) fn declare(type_: glib::Type, declaration: Declaration) {
    let (key, leaked) =
        (glib::Quark::from_str(KEY).into_glib(), Box::into_raw(Box::new(declaration)));
    // SAFETY: the type is registered, and lives for ever as the declaration does.
    unsafe { glib::gobject_ffi::g_type_set_qdata(type_.into_glib(), key, leaked.cast()) };
}

fn declaration(type_: glib::Type) -> &'static Declaration {
    let key = glib::Quark::from_str(KEY).into_glib();
    let stored = std::iter::successors(Some(type_), |type_| type_.parent()).find_map(|type_| {
        // SAFETY: only `declare` stores under this key.
        unsafe {
            glib::gobject_ffi::g_type_get_qdata(type_.into_glib(), key)
                .cast::<Declaration>()
                .as_ref()
        }
    });
    stored.expect("the base types are abstract")
}

pub(crate) struct Hosted {
    pub(crate) host: Arc<Host>,
    pub(crate) bus: Arc<ElementBus>,
    /// Present from READY to PAUSED, until the way back.
    guards: Guards,
    run: Mutex<Option<Run>>,
}

struct Run {
    caps: Arc<ElementCaps>,
    driver: Arc<Driver<Gst>>,
}

impl Hosted {
    pub(crate) fn new(type_: glib::Type, category: gst::DebugCategory) -> Arc<Self> {
        gst_python::give_way();
        gst_launch::let_crashes_end_the_process();
        gst_launch::use_a_scripts_locale();
        let (role, entry) = declaration(type_).clone();
        let bus = Arc::new(ElementBus::new(None, category));
        let host = pyml_companions::new_host(role, entry, bus.clone(), Arc::new(GstClipEncoder));
        Arc::new(Self { host, bus, guards: Guards::default(), run: Mutex::default() })
    }

    /// Lets [`of`](Self::of) find this from `object`, which is the element or its child.
    pub(crate) fn attach(self: &Arc<Self>, object: &glib::Object) {
        if let Some(element) = object.downcast_ref() {
            self.bus.element.set(Some(element));
        }
        // SAFETY: this key only ever holds this type.
        unsafe { object.set_data(KEY, Arc::downgrade(self)) };
    }

    /// `None` for another's element, and for a child that has outlived ours: 1.22's parser leaks them.
    pub(crate) fn of(object: &glib::Object) -> Option<Arc<Self>> {
        // SAFETY: only `attach` stores under this key, once for each object.
        unsafe { object.data::<Weak<Self>>(KEY)?.as_ref().upgrade() }
    }

    pub(crate) fn driver(&self) -> Result<Arc<Driver<Gst>>, gst::FlowError> {
        self.run.lock().as_ref().map(|run| run.driver.clone()).ok_or(gst::FlowError::Flushing)
    }

    /// What the element takes and gives. `None` while its class cannot be loaded.
    pub(crate) fn caps(&self) -> Option<Arc<ElementCaps>> {
        let fixed = self.run.lock().as_ref().map(|run| run.caps.clone());
        fixed.or_else(|| self.host.contract().and_then(ElementCaps::new).ok().map(Arc::new))
    }

    pub(crate) fn contract(&self) -> Option<Arc<Contract>> {
        Some(self.caps()?.contract.clone())
    }

    /// Whether frames on the lone input `pad` are going to have their sides swapped for the class.
    pub(crate) fn expects_sideways(&self, pad: &gst::Pad) -> bool {
        let clears = |element: &gst::Element| {
            Self::of(element.upcast_ref())
                .and_then(|it| it.contract())
                .is_some_and(|it| it.gives_upright())
        };
        self.contract().is_some_and(|contract| contract.auto_rotates)
            && rotation_tag::expected(pad, clears).transposed
    }

    /// Caps on that input as the class is going to be told of them, or the other way round.
    pub(crate) fn as_expected(&self, pad: &gst::Pad, caps: &gst::CapsRef) -> gst::Caps {
        if self.expects_sideways(pad) { negotiation::transposed(caps) } else { caps.to_owned() }
    }

    /// Checks the caps of a lone input, whose rotation tag is yet to come.
    pub(crate) fn admit_on(
        &self,
        pad: &gst::Pad,
        caps: &gst::CapsRef,
    ) -> Result<Arc<StreamCaps>, gst::FlowError> {
        if !self.expects_sideways(pad) {
            return self.admit(Some(caps));
        }
        self.admit(Some(&negotiation::transposed(caps)))?;
        self.check(StreamCaps::new(caps.to_owned()))
    }

    /// Runs the host's part of a state change around the element's `own`. A new driver goes to `started`.
    pub(crate) fn change_state(
        self: &Arc<Self>,
        transition: gst::StateChange,
        started: impl FnOnce(&Arc<Driver<Gst>>) -> Result<()>,
        own: impl FnOnce() -> Result<gst::StateChangeSuccess, gst::StateChangeError>,
    ) -> Result<gst::StateChangeSuccess, gst::StateChangeError> {
        log!(self.bus, Debug, "changing state: {transition}");
        if transition.next() < transition.current() {
            self.bus.element.upgrade().iter().for_each(gst_launch::notice_end);
        }
        if transition == gst::StateChange::NullToReady {
            self.explain_missing_link();
            if let Some(element) = self.bus.element.upgrade() {
                gst_launch::fail_if_a_link_does(&element, unlinked::failed_link);
                stock::watch(&element);
            }
        }
        let before = match transition {
            gst::StateChange::NullToReady => self.host.check().and_then(ElementCaps::new).map(drop),
            gst::StateChange::ReadyToPaused => self.start().and_then(|driver| started(&driver)),
            gst::StateChange::PausedToReady => {
                self.flush_start();
                Ok(())
            }
            _ => Ok(()),
        };
        let result = before.inspect_err(|cause| self.bus.report(cause));
        let result = result.map_err(|_| gst::StateChangeError).and_then(|()| own());
        if transition == gst::StateChange::PausedToReady
            || (transition == gst::StateChange::ReadyToPaused && result.is_err())
        {
            self.stop();
        }
        result
    }

    fn start(&self) -> Result<Arc<Driver<Gst>>> {
        let caps = ElementCaps::new(self.host.prepare()?)?;
        log!(self.bus, Debug, "the class takes {}, and gives {:?}", caps.input, caps.output);
        if let Some(element) = self.bus.element.upgrade() {
            display::add_hosted(&element.name(), self.host.stats());
            crate::meta::probe_upstream(&element);
        }
        let driver = Driver::new(self.host.clone(), caps.contract.clone(), Arc::new(SystemClock));
        *self.run.lock() = Some(Run { caps: caps.into(), driver: driver.clone() });
        driver.start().map(|()| driver)
    }

    /// A failure here does not fail the state change, which would leave the rest of the pipeline running.
    fn stop(&self) {
        let stopped = self.driver().map_or(Ok(()), |driver| driver.stop());
        self.host.finish();
        self.guards.clear();
        let run = self.run.lock().take();
        drop(run);
        if let Some(cause) = stopped.err().filter(|cause| cause.kind() != ErrorKind::Exiting) {
            self.bus.report(&cause);
        }
    }

    pub(crate) fn flush_start(&self) {
        self.driver().iter().for_each(|driver| driver.flush_start());
    }

    pub(crate) fn flush_stop(&self) {
        // The driver has posted any error.
        let _ = self.driver().and_then(|driver| driver.flush_stop());
    }

    /// Posts an error, unless the stream has failed already.
    pub(crate) fn check<T>(&self, result: Result<T>) -> Result<T, gst::FlowError> {
        result.map_err(|cause| self.fail(&cause))
    }

    pub(crate) fn fail(&self, cause: &Error) -> gst::FlowError {
        self.host.fail(cause);
        Gst::flow_error(cause)
    }

    /// A stopped element reports a bad property when it starts.
    pub(crate) fn warn_while_running(&self, cause: &Error) {
        if self.driver().is_ok() {
            self.bus.warn(cause);
        }
    }

    /// Checks an input's caps. Buffers that come with none get the class's own.
    pub(crate) fn admit(
        &self,
        caps: Option<&gst::CapsRef>,
    ) -> Result<Arc<StreamCaps>, gst::FlowError> {
        let ours = self.caps().ok_or(gst::FlowError::Flushing)?;
        let admitted = self.check(caps.map_or_else(|| ours.assume(), |caps| ours.admit(caps)))?;
        let reason =
            if caps.is_some() { "from upstream" } else { "assumed, since upstream sent none" };
        log!(self.bus, Debug, "input caps, {reason}: {}", admitted.caps);
        Ok(admitted)
    }

    /// Chooses the caps of `src`.
    pub(crate) fn choose_output(
        &self,
        src: &gst::Pad,
        input: Option<&Arc<StreamCaps>>,
    ) -> Result<Arc<StreamCaps>, gst::FlowError> {
        let ours = self.caps().ok_or(gst::FlowError::Flushing)?;
        let output = self.check(ours.choose_output(src, input))?;
        log!(self.bus, Debug, "output caps, {}: {}", ours.contract.output_reason(), output.caps);
        Ok(output)
    }

    /// Answers whether `pad` takes some caps. If upstream has settled on caps that
    /// it does not, this is the only chance to say so: the event will never arrive.
    pub(crate) fn answer_accept_caps(
        &self,
        pad: &gst::Pad,
        query: &mut gst::query::AcceptCaps,
    ) -> bool {
        let upright = self.as_expected(pad, query.caps());
        let refusing = self.caps().filter(|ours| !upright.can_intersect(&ours.input));
        if let Some(ours) = &refusing {
            log!(self.bus, Debug, "refusing {}", query.caps());
            if has_settled_on(pad, query.caps()) {
                // The caps event's own failure ends the stream.
                self.host.fail(&ours.refusal(&upright));
            }
        }
        query.set_result(refusing.is_none());
        true
    }

    pub(crate) fn answer_context(&self, pad: &gst::Pad, query: &mut gst::QueryRef) -> bool {
        cuda::answer_query(pad, query, || self.caps().is_some_and(|ours| ours.contract.uses_cuda()))
    }

    /// Whether the query asks if shared memory is wanted, and it is.
    pub(crate) fn answer_shared_memory(&self, query: &gst::QueryRef) -> bool {
        shared::is_asked_by(query) && self.contract().is_some_and(|it| it.wants_shared_memory())
    }

    /// Offers shared memory if worker processes read the frames, and allows for those that workers hold.
    pub(crate) fn propose_pool(&self, sink: &gst::Pad, query: &mut gst::query::Allocation) {
        let is_wanted = self.contract().is_some_and(|it| it.wants_shared_memory());
        if let Some(element) = self.bus.element.upgrade().filter(|_| is_wanted) {
            shared::propose_pool(&element, query);
        }
        self.ask_for_spare_buffers(sink, query);
    }

    /// Has upstream's pool allow for the buffers that workers hold.
    fn ask_for_spare_buffers(&self, sink: &gst::Pad, query: &mut gst::query::Allocation) {
        let is_live = self.examine_source(sink, None);
        let held = self.caps().map_or(0, |ours| self.host.depth(&ours.contract, is_live) as u32);
        let info = query.get().0.and_then(|caps| gst_video::VideoInfo::from_caps(caps).ok());
        let Some(info) = info.filter(|_| held > 0) else { return };
        log!(self.bus, Debug, "asking upstream for {held} more buffers");
        let pools: Vec<_> = query.allocation_pools().collect();
        if pools.is_empty() {
            query.add_allocation_pool(None::<&gst::BufferPool>, info.size() as u32, held, 0);
        }
        for ((pool, size, min, max), index) in pools.into_iter().zip(0..) {
            let min = if max == 0 { min + held } else { max.min(min + held) };
            query.set_nth_allocation_pool(index, pool.as_ref(), size, min, max);
        }
    }
}

/// Whether `caps` are on their way to `sink`. A `queue` or a `tee` asks before it takes them itself.
fn has_settled_on(sink: &gst::Pad, caps: &gst::CapsRef) -> bool {
    let only_relays = |pad: &gst::Pad| {
        pad.pad_flags().contains(gst::PadFlags::PROXY_CAPS)
            && pad.parent_element().is_some_and(|it| it.num_sink_pads() == 1)
    };
    let relays = topology::upstream(sink).into_iter().take_while(only_relays);
    let mut settled = relays.chain([sink.clone()]).filter_map(|pad| pad.peer()?.current_caps());
    settled.any(|it| stock::without_colour_tags(&it) == stock::without_colour_tags(caps))
}
