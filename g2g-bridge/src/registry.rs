//! Registers the generic hosts, the catalogue's classes and the companions.
//!
//! g2g's factories are bare function pointers, which can carry no class. So each
//! kind of element gets a slot in a table, and functions made for that slot.

use g2g_core::element::DynAsyncElement;
use g2g_core::log::Target;
use g2g_core::property::format_specs;
use g2g_core::runtime::{
    DemuxFactory, DynMultiInputElement, DynMultiOutputElement, DynSourceLoop, LaunchFactory,
    MuxerFactory, Registry, SourceFactory,
};
use g2g_core::{Caps, PadCaps, g2g_info, g2g_warn};
use parking_lot::Mutex;
use pyml_catalogue::{Catalogue, Role, Value, installation};
use pyml_host::{Setting, loader};
use pyml_media::{Error, error};

use crate::caps;
use crate::elements::{Aggregator, PyTransform, Source, WithText, camera, streams};
use crate::hosted::bus::LOG_CATEGORY;
use crate::hosted::element_class::{ElementClass, GENERIC};
use crate::hosted::{Hosted, property_specs};

const ROW: usize = 32;

static SLOTS: Mutex<Vec<&'static ElementClass>> = Mutex::new(Vec::new());

struct Makers {
    filter: fn() -> Box<dyn DynAsyncElement>,
    source: fn() -> Box<dyn DynSourceLoop>,
    aggregator: fn(usize) -> Box<dyn DynMultiInputElement>,
    with_text: fn(usize) -> Box<dyn DynMultiOutputElement>,
}

const fn makers<const HIGH: usize, const LOW: usize>() -> Makers {
    Makers {
        filter: || filter(HIGH * ROW + LOW),
        source: || source(HIGH * ROW + LOW),
        aggregator: |inputs| aggregator(HIGH * ROW + LOW, inputs),
        with_text: |_| with_text(HIGH * ROW + LOW),
    }
}

macro_rules! table {
    ($($number:literal)*) => { table!(@rows [$($number)*] $($number)*) };
    (@rows $lows:tt $($high:literal)*) => { [$(table!(@row $high $lows)),*] };
    (@row $high:literal [$($low:literal)*]) => { [$(makers::<$high, $low>()),*] };
}

static MAKERS: [[Makers; ROW]; ROW] =
    table!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31);

fn hosted(slot: usize) -> std::sync::Arc<Hosted> {
    let element_class = SLOTS.lock()[slot];
    Hosted::new(element_class, false)
}

// These four stay out of line, so that a slot's own functions are a few bytes each.
#[inline(never)]
fn filter(slot: usize) -> Box<dyn DynAsyncElement> {
    Box::new(PyTransform::hosted(hosted(slot)))
}

#[inline(never)]
fn source(slot: usize) -> Box<dyn DynSourceLoop> {
    Box::new(Source::new(hosted(slot)))
}

#[inline(never)]
fn aggregator(slot: usize, inputs: usize) -> Box<dyn DynMultiInputElement> {
    Box::new(Aggregator::new(hosted(slot), inputs))
}

#[inline(never)]
fn with_text(slot: usize) -> Box<dyn DynMultiOutputElement> {
    Box::new(WithText::new(hosted(slot)))
}

/// Adds `pyelement`, `pysink`, `pysrc`, `pyaggregator`, each class of the
/// catalogue under its own name, and the companions. A name that `registry` already has stays as it is.
///
/// No Python starts in this process until a pipeline needs a class.
pub fn register(registry: &mut Registry) {
    crate::compat::plugins::fixed_text::register(registry);
    crate::compat::plugins::solid_color::register(registry);
    crate::graph::register(registry);
    let catalogue = Catalogue::scan(&loader::interpreter(), installation::package());
    for problem in &catalogue.problems {
        g2g_info!(Target::category(LOG_CATEGORY), "{problem}");
    }
    streams::register(registry, &catalogue);
    camera::register(registry, &catalogue);
    let mut slots = SLOTS.lock();
    if slots.is_empty() {
        slots.extend(GENERIC.iter());
    }
    let mut chosen: Vec<_> = (0..GENERIC.len()).collect();
    for entry in pyml_companions::entries(&catalogue).chain(catalogue.entries.iter().cloned()) {
        let known =
            slots.iter().position(|element_class| element_class.entry.as_ref() == Some(&entry));
        chosen.push(known.unwrap_or_else(|| {
            slots.push(ElementClass::named(entry));
            slots.len() - 1
        }));
    }
    for slot in chosen {
        let name = slots[slot].name;
        match MAKERS.as_flattened().get(slot) {
            Some(_) if registry.knows_element(name) => {}
            Some(makers) => add(registry, slots[slot], makers),
            None => g2g_warn!(
                Target::category(LOG_CATEGORY),
                "leaving out {name}, since only {} elements fit; a generic host can run its class",
                ROW * ROW
            ),
        }
    }
}

fn add(registry: &mut Registry, element_class: &'static ElementClass, makers: &Makers) {
    let name = element_class.name;
    match element_class.role {
        Role::Source => {
            registry.register_source(SourceFactory::new(
                name,
                usual_output(element_class),
                makers.source,
            ));
        }
        // An aggregator with one input, which may be batches, needs no rounds.
        Role::Transform | Role::Sink | Role::Aggregator => {
            registry.register_launch(LaunchFactory::new(
                name,
                element_class.templates(),
                makers.filter,
            ));
        }
    }
    // The parser picks among an element's factories by how many links it has.
    if element_class.has_text_src() {
        registry.register_demux(DemuxFactory::new(name, makers.with_text));
    }
    if element_class.fans_in() {
        registry.register_muxer(MuxerFactory::new(name, makers.aggregator));
    }
}

fn usual_output(source: &ElementClass) -> Caps {
    let declared = source.templates().into_iter().find_map(|template| match template.caps {
        PadCaps::Fixed(set) => set.alternatives().first().cloned(),
        PadCaps::Any => None,
    });
    declared.unwrap_or_else(caps::any_rgba)
}

/// [`Registry::inspect`] of a generic host, with the properties of the class
/// that it would host. This imports the class.
pub fn inspect_class(
    registry: &Registry,
    element: &str,
    module: &str,
    class: Option<&str>,
) -> Result<String, Error> {
    let unknown = || error!(Load, "{element} is not pyelement, pysink, pysrc or pyaggregator");
    let element_class =
        GENERIC.iter().find(|element_class| element_class.name == element).ok_or_else(unknown)?;
    let host = &Hosted::new(element_class, false).host;
    host.set_setting(Setting::Module, &Value::Str(module.into()))?;
    host.set_setting(Setting::Class, &class.map_or(Value::None, |name| Value::Str(name.into())))?;
    let specs = property_specs::specs(element_class.role, None, Some(&host.properties()?));
    let page = registry.inspect(element).ok_or_else(unknown)?;
    Ok(page.replace(&format_specs(element_class.properties()), &format_specs(&specs)))
}
