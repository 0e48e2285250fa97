//! A class's contract as constraints for g2g's solver, and the streams that meet it.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use g2g_core::runtime::current_parse_id;
use g2g_core::{Caps, CapsConstraint, CapsSet, Dim, DomainSet, MemoryDomainKind};
use pyml_host::{Contract, DEFAULT_CAPS};
use pyml_media::caps::{RAW_AUDIO, RAW_VIDEO, Structure, join, parse};
use pyml_media::{Access, Error, Result, error};

use super::stream::StreamCaps;
use crate::caps;

thread_local! {
    static IS_PROBING: Cell<bool> = const { Cell::new(false) };
}

/// Runs `probe`, whose questions to a class do not count as offers that it took or refused.
/// They are about frames in system memory.
pub(crate) fn without_refusals<T>(probe: impl FnOnce() -> T) -> T {
    let was_probing = IS_PROBING.replace(true);
    let found = probe();
    IS_PROBING.set(was_probing);
    found
}

/// One of g2g's caps that a pad can have, and the class's caps that it comes from.
struct Alternative {
    caps: Caps,
    declared: Structure,
    /// Whether g2g lacks the declared type, which the class is still told.
    stands_in: bool,
}

/// What upstream's offers have shown so far. The solver asks about one at a
/// time, and asks again until its answers settle.
#[derive(Default)]
struct Upstream {
    /// It can give other sizes. Most classes keep a frame's size, so a size
    /// that downstream wants is then left to upstream.
    is_flexible: AtomicBool,
    /// It has a format that the class takes in any memory, so none that needs a device is chosen.
    suits_any_memory: AtomicBool,
}

pub(crate) struct Constraints {
    pub(crate) contract: Arc<Contract>,
    input: Vec<Alternative>,
    output: Option<Vec<Alternative>>,
    /// A source's `width`, `height` and `framerate`.
    preferred: Option<Structure>,
    /// The solver needs a size and a rate even where the core leaves them open.
    defaults: Vec<Caps>,
    /// The solver's first offer, and whether the class has taken any.
    first_offer: OnceLock<Caps>,
    has_taken_one: AtomicBool,
}

impl Constraints {
    /// `exact` are caps that settings were spelt from, since text loses some of g2g's.
    /// `preferred` comes before the usual defaults.
    pub(crate) fn new(
        contract: Arc<Contract>,
        exact: &[Caps],
        preferred: Option<&Structure>,
    ) -> Result<Self> {
        let side = |declared: &[Structure]| {
            let mut found: Vec<_> =
                declared.iter().flat_map(|one| alternatives(one, exact)).collect();
            // g2g's caps do not name the memory, so the first that fits stands for both kinds.
            found.retain(|one| !one.declared.in_cuda_memory() || caps::fits_device(&one.caps));
            found.sort_by_key(|one| one.declared.in_cuda_memory());
            if contract.wants_cuda && found.iter().any(|one| caps::fits_device(&one.caps)) {
                found.retain(|one| caps::fits_device(&one.caps));
            }
            if found.is_empty() {
                let (class, declared) = (&contract.class, join(declared));
                return Err(error!(Caps, "{class}: g2g has none of the formats in {declared}"));
            }
            Ok(found)
        };
        let mut input = side(&caps::spell_out_any(&contract.input))?;
        // A file with no type is taken for what the class reads.
        if let Some(declared) = contract.input.first().filter(|one| caps::stand_in(one).is_some()) {
            input.push(Alternative {
                caps: caps::BYTES,
                declared: declared.clone(),
                stands_in: true,
            });
        }
        let usual = parse(DEFAULT_CAPS)?;
        let defaults = preferred.into_iter().chain(&usual);
        Ok(Self {
            input,
            output: contract.output.as_deref().map(side).transpose()?,
            defaults: defaults.filter_map(|one| caps::narrow(one).into_iter().next()).collect(),
            preferred: preferred.cloned(),
            contract,
            first_offer: OnceLock::new(),
            has_taken_one: AtomicBool::new(false),
        })
    }

    /// Whether the output has caps of its own.
    pub(crate) fn converts(&self) -> bool {
        self.output.is_some()
    }

    /// The caps of `side`, less those that need a device which nobody has promised.
    fn certain(&self, side: &[Alternative]) -> CapsSet {
        set(side.iter().filter(|one| !self.needs_device(one)).map(|one| one.caps.clone()))
    }

    fn needs_device(&self, one: &Alternative) -> bool {
        one.declared.in_cuda_memory() && !self.contract.wants_cuda
    }

    /// Whether the class takes `offered` only in CUDA memory, although it takes other caps in any.
    pub(crate) fn takes_only_on_device(&self, offered: &Caps) -> bool {
        find(&self.input, offered).is_some_and(|one| self.needs_device(one))
    }

    /// Refuses a frame in system memory whose format the class takes only on a device.
    pub(crate) fn check_memory(&self, stream: &StreamCaps, on_device: bool) -> Result<()> {
        if stream.needs_device && !on_device {
            return Err(self.contract.refusal(&stream.format.caps));
        }
        Ok(())
    }

    pub(crate) fn inputs(&self) -> CapsSet {
        self.certain(&self.input)
    }

    pub(crate) fn outputs(&self) -> CapsSet {
        self.output.as_ref().map_or_else(|| self.inputs(), |output| self.certain(output))
    }

    /// The part of `offered` that the class takes. It takes a batch if it takes each stream.
    pub(crate) fn accept(&self, offered: &Caps) -> Option<Caps> {
        if self.contract.takes_anything() {
            return Some(offered.clone());
        }
        if let (Caps::Batch { streams }, false) = (offered, self.converts()) {
            let streams =
                streams.iter().map(|stream| self.accept(stream)).collect::<Option<_>>()?;
            return Some(Caps::Batch { streams });
        }
        offered.intersect(&find(&self.input, offered)?.caps).ok()
    }

    pub(crate) fn admit(&self, offered: &Caps) -> Result<Arc<StreamCaps>> {
        let shown = match (find(&self.input, offered), offered) {
            (Some(found), _) => found.show(offered),
            (None, _) if self.accept(offered).is_some() => caps::spell(offered),
            (None, _) => return Err(self.contract.refusal(&offered.to_gst_string())),
        };
        StreamCaps::new(offered.clone(), &shown, self.takes_only_on_device(offered))
    }

    pub(crate) fn as_transform(self: Arc<Self>) -> CapsConstraint<'static> {
        // The solver narrows the input by a set, but not by a function.
        let is_open = self.input.iter().all(|one| caps::is_open(&one.caps));
        let has_fixed_output =
            self.converts() && self.outputs().alternatives().iter().all(Caps::is_fixed);
        match (self.converts(), is_open && !has_fixed_output) {
            (false, false) => CapsConstraint::Identity(self.inputs()),
            (true, false) => {
                let inputs = self.inputs();
                let offers = self.offers(inputs.alternatives().first());
                CapsConstraint::Mapping(vec![(inputs, offers)])
            }
            (_, true) => {
                let upstream = Upstream::default();
                CapsConstraint::DerivedOutput(Box::new(move |offered| {
                    self.derive(offered, &upstream)
                }))
            }
        }
    }

    /// The outputs for one of the inputs that `upstream` offers.
    fn derive(&self, offered: &Caps, upstream: &Upstream) -> CapsSet {
        let Upstream { is_flexible, suits_any_memory } = upstream;
        // The parser asks too, to choose decoders, and a refusal there is no failure.
        if current_parse_id() == 0 && !IS_PROBING.get() {
            self.first_offer.get_or_init(|| offered.clone());
        }
        let Some(input) = self.accept(offered) else { return set([]) };
        self.has_taken_one.fetch_or(!IS_PROBING.get(), Ordering::Relaxed);
        if !self.takes_only_on_device(offered) {
            suits_any_memory.store(true, Ordering::Relaxed);
        } else if suits_any_memory.load(Ordering::Relaxed) || IS_PROBING.get() {
            return set([]);
        }
        if self.converts() {
            return self.offers(Some(&input));
        }
        if input.dims().is_some_and(|(width, height, _)| !width.is_fixed() || !height.is_fixed()) {
            is_flexible.store(true, Ordering::Relaxed);
        }
        let resizes = self.contract.resizes && !is_flexible.load(Ordering::Relaxed);
        let resized = resizes.then(|| caps::with_size(&input, Dim::Any, Dim::Any));
        set([input].into_iter().chain(resized))
    }

    /// The error, if the solver has made offers and the class took none.
    pub(crate) fn refusal(&self) -> Option<Error> {
        let offered =
            self.first_offer.get().filter(|_| !self.has_taken_one.load(Ordering::Relaxed))?;
        Some(self.contract.refusal(&offered.to_gst_string()))
    }

    /// The core's choice of output for `input`, as g2g's caps.
    fn first_choice(&self, input: Option<&Caps>) -> Vec<Caps> {
        let mut candidates = self.contract.output.clone().unwrap_or_default();
        for candidate in
            candidates.iter_mut().filter(|one| input.is_none() && one.name == RAW_VIDEO)
        {
            for (field, value) in self.preferred.iter().flat_map(|preferred| &preferred.fields) {
                candidate.prefer(field, value);
            }
        }
        let input = input.map(super::spell);
        let chosen =
            self.contract.choose_output(candidates, input.as_ref(), self.contract.wants_cuda);
        let Some(mut chosen) = chosen else { return Vec::new() };
        // g2g's audio caps cannot hold a range.
        if chosen.name == RAW_AUDIO {
            chosen.fixate();
        }
        super::narrow(&chosen)
    }

    /// The core's choice, and then ever more open outputs in case downstream does not take it.
    pub(crate) fn offers(&self, input: Option<&Caps>) -> CapsSet {
        let (choice, outputs) = (self.first_choice(input), self.outputs());
        let open = outputs.alternatives();
        let chosen =
            choice.iter().flat_map(|one| open.iter().filter_map(|open| open.intersect(one).ok()));
        let declared: Vec<_> = chosen.chain(open.iter().cloned()).collect();
        let degrees = [(true, true), (false, true), (true, false), (false, false)];
        set(degrees.into_iter().flat_map(|(shape, pace)| {
            declared.iter().map(move |open| {
                let models = input.into_iter().chain(&self.defaults);
                models.fold(open.clone(), |open, model| caps::fill(&open, model, shape, pace))
            })
        }))
    }

    /// What the class's results must be. `solved` is the solver's choice, if it made one.
    pub(crate) fn choose_output(
        &self,
        input: Option<&Arc<StreamCaps>>,
        solved: Option<&Caps>,
    ) -> Result<Arc<StreamCaps>> {
        let class = &self.contract.class;
        let Some(output) = &self.output else {
            return input.cloned().ok_or_else(|| error!(Caps, "{class} has no input caps yet"));
        };
        let own_choice = || self.offers(input.map(|input| &input.caps)).fixate();
        let chosen = solved.filter(|solved| solved.is_fixed()).cloned().or_else(own_choice);
        let found = chosen.as_ref().and_then(|chosen| find(output, chosen));
        let (Some(chosen), Some(found)) = (&chosen, found) else {
            let declared = join(self.contract.output.as_deref().unwrap_or_default());
            let wanted = chosen.map_or("fixed caps".into(), |caps| caps.to_gst_string());
            return Err(self.contract.unwanted(&declared, &wanted));
        };
        let mut shown = found.show(chosen);
        if self.contract.resizes && found.caps.dims().is_some_and(|(width, ..)| !width.is_fixed()) {
            shown.fields.retain(|(field, _)| field != "width" && field != "height");
        }
        StreamCaps::new(chosen.clone(), &shown, false)
    }

    pub(crate) fn input_domains(&self) -> DomainSet {
        let own = DomainSet::only(self.memory());
        let is_video = |one: &Alternative| matches!(one.caps, Caps::RawVideo { .. });
        match &self.contract {
            contract if contract.wants_cuda => own,
            contract if contract.takes_anything() => DomainSet::ALL,
            contract if contract.access == Access::None && self.input.iter().all(is_video) => {
                DomainSet::ALL
            }
            contract if contract.takes_cuda() => own.with(MemoryDomainKind::Cuda),
            _ => own,
        }
    }

    /// The memory that frames leave in, unless it [follows the input](Self::follows_input).
    pub(crate) fn memory(&self) -> MemoryDomainKind {
        if self.contract.wants_cuda { MemoryDomainKind::Cuda } else { MemoryDomainKind::System }
    }

    /// The memory of the output. Only video frames can be on a device.
    pub(crate) fn output_memory(&self) -> MemoryDomainKind {
        let is_video = matches!(self.outputs().alternatives(), [Caps::RawVideo { .. }, ..]);
        if is_video { self.memory() } else { MemoryDomainKind::System }
    }

    /// Whether the class takes several kinds of memory, and frames leave in the one they came in.
    pub(crate) fn follows_input(&self) -> bool {
        !self.converts() && self.input_domains() != DomainSet::only(self.memory())
    }
}

impl Alternative {
    fn show(&self, caps: &Caps) -> Structure {
        if self.stands_in { self.declared.clone() } else { caps::spell(caps) }
    }
}

fn alternatives(declared: &Structure, exact: &[Caps]) -> Vec<Alternative> {
    let is_spelt = |caps: &&Caps| caps.to_gst_string() == declared.to_string();
    let named = match exact.iter().find(is_spelt) {
        Some(caps) => vec![caps.clone()],
        None => caps::narrow(declared),
    };
    let stands_in = named.is_empty();
    let all = named.into_iter().chain(caps::stand_in(declared).filter(|_| stands_in));
    all.map(|caps| Alternative { caps, declared: declared.clone(), stands_in }).collect()
}

fn find<'a>(side: &'a [Alternative], caps: &Caps) -> Option<&'a Alternative> {
    side.iter()
        .find(|one| one.caps.intersect(caps).is_ok() && caps::is_in_range(caps, &one.declared))
}

/// The distinct ones among `all`, in their order.
fn set(all: impl IntoIterator<Item = Caps>) -> CapsSet {
    let mut distinct = Vec::new();
    for caps in all {
        if !distinct.contains(&caps) {
            distinct.push(caps);
        }
    }
    CapsSet::from_alternatives(distinct)
}
