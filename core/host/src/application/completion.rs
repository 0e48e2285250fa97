//! Adds to a line the converters of its bound classes, and a sink on its open end for the loop.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use pyml_catalogue::{GENERIC_HOSTS, Role, Value};
use pyml_media::caps::{self, RAW_AUDIO, RAW_VIDEO};
use pyml_media::{AUDIO_FORMATS, Access, Error, PIXEL_FORMATS, Result, error};

use super::binding::generic_host;
use super::framework::Gives;
use crate::line::{Element, Line, Node, is_identifier};
use crate::runtime::{BOUND_MODULE, Message};
use crate::{Bus, Contract, Host, Setting};

/// The name of the loop's sink.
pub(super) const LOOP: &str = "pyml-loop";

/// What the loop is to get.
#[derive(Debug, Clone, PartialEq)]
pub enum LoopFormat {
    /// RGB for video, unless the line ends in caps that name a format.
    Usual,
    /// What comes, with no converter.
    Unconverted,
    /// A format of pixels or of samples.
    Named(String),
}

/// A chain's number, and a node's number in that chain.
type Place = (usize, usize);

/// The nodes that are to follow each place.
type Additions = BTreeMap<Place, Vec<Node>>;

pub(super) struct Completion {
    /// What the loop's sink takes, if there is an open end.
    pub(super) loop_caps: Option<String>,
    /// Whether anything but the loop is an end, and so may have a file to finish.
    pub(super) has_sinks: bool,
    open_chain: usize,
}

impl Completion {
    pub(super) fn add_loop(&self, line: &mut Line, module: &str) {
        let mut sink = Element::new(generic_host(Role::Sink));
        sink.add("name", LOOP);
        sink.add("module", module);
        line.chains[self.open_chain].push(Node::Element(sink));
    }
}

pub(super) fn complete(
    line: &mut Line,
    format: &LoopFormat,
    outputs: &dyn Fn(&str) -> Gives,
) -> Result<Completion> {
    let survey = Survey::new(line, outputs)?;
    let (sinks, open): (Vec<_>, Vec<_>) =
        survey.ends().partition(|end| survey.own_output(*end) == Gives::Nothing);
    let mut added = BTreeMap::new();
    let loop_caps = match open[..] {
        [] if matches!(format, LoopFormat::Named(_)) => {
            return Err(error!(
                Property,
                "format is for the frames of an open end, and there is none"
            ));
        }
        [] => None,
        [end] => Some(survey.plan_loop(end, format, &mut added)?),
        [one, other, ..] => {
            let [one, other] = [one, other].map(|end| survey.word(end));
            return Err(error!(
                Property,
                "there are open ends after {one} and after {other}, and a loop can take only one; \
                 end the others in a sink, such as fakesink"
            ));
        }
    };
    survey.plan_classes(&mut added);
    for ((chain, index), nodes) in added.into_iter().rev() {
        line.chains[chain].splice(index + 1..index + 1, nodes);
    }
    let open_chain = open.first().map_or(0, |end| end.0);
    Ok(Completion { loop_caps, has_sinks: !sinks.is_empty(), open_chain })
}

fn converters(kind: Gives) -> Vec<Node> {
    let names: &[_] = match kind {
        Gives::Video => &["videoconvert"],
        Gives::Audio => &["audioconvert", "audioresample"],
        _ => &[],
    };
    names.iter().map(|name| Node::Element(Element::new(name))).collect()
}

struct Survey<'a> {
    line: &'a Line,
    outputs: &'a dyn Fn(&str) -> Gives,
    names: HashMap<&'a str, Place>,
    /// Of each generic host.
    contracts: BTreeMap<Place, Arc<Contract>>,
}

impl<'a> Survey<'a> {
    fn new(line: &'a Line, outputs: &'a dyn Fn(&str) -> Gives) -> Result<Self> {
        let mut survey = Self { line, outputs, names: HashMap::new(), contracts: BTreeMap::new() };
        for (chain, nodes) in line.chains.iter().enumerate() {
            for (index, node) in nodes.iter().enumerate() {
                let Node::Element(element) = node else { continue };
                survey.names.extend(element.get("name").map(|name| (name, (chain, index))));
                survey.contracts.extend(contract(element)?.map(|it| ((chain, index), it)));
            }
        }
        Ok(survey)
    }

    fn node(&self, (chain, index): Place) -> &'a Node {
        &self.line.chains[chain][index]
    }

    /// The element that a reference means, or else the place itself.
    fn resolve(&self, place: Place) -> Place {
        match self.node(place) {
            Node::Reference { name, .. } => self.names.get(&**name).copied().unwrap_or(place),
            _ => place,
        }
    }

    fn factory(&self, place: Place) -> &'a str {
        match self.node(self.resolve(place)) {
            Node::Element(element) => &element.factory,
            _ => "",
        }
    }

    fn word(&self, place: Place) -> &'a str {
        match self.node(place) {
            Node::Element(element) => element.get("name").unwrap_or(&element.factory),
            Node::Caps(word) | Node::Reference { name: word, .. } => word,
        }
    }

    fn is_bound(&self, place: Place) -> bool {
        matches!(self.node(self.resolve(place)), Node::Element(element)
            if element.get("module").is_some_and(|module| module.starts_with(BOUND_MODULE)))
    }

    /// The first and the last place of each chain.
    fn extremes(&self) -> impl Iterator<Item = (Place, Place)> {
        let chains = self.line.chains.iter().enumerate();
        chains.map(|(chain, nodes)| ((chain, 0), (chain, nodes.len() - 1)))
    }

    /// The ends of chains from which nothing leads on.
    fn ends(&self) -> impl Iterator<Item = Place> {
        let is_reference = |place| matches!(self.node(place), Node::Reference { .. });
        let heads = self.extremes().map(|(first, _)| first).filter(|first| is_reference(*first));
        let continued: HashSet<_> = heads.map(|head| self.resolve(head)).collect();
        self.extremes().map(|(_, last)| last).filter(move |last| match self.node(*last) {
            Node::Reference { .. } => last.1 == 0,
            // A word such as a bin's bracket is for the backend to read.
            Node::Element(it) => is_identifier(&it.factory) && !continued.contains(last),
            Node::Caps(_) => true,
        })
    }

    /// The places that are linked to the element at `place`.
    fn feeders(&self, place: Place) -> Vec<Place> {
        let place = self.resolve(place);
        let lasts = self.extremes().map(|(_, last)| last);
        let references = lasts.filter(|last| *last != place && self.resolve(*last) == place);
        let before = |(chain, index): Place| Some((chain, index.checked_sub(1)?));
        [place].into_iter().chain(references).filter_map(before).collect()
    }

    /// `place` and the places ahead of it, along each first input.
    fn upstream(&self, place: Place) -> impl Iterator<Item = Place> {
        let mut seen = HashSet::new();
        std::iter::successors(Some(place), |place| self.feeders(*place).first().copied())
            .take_while(move |place| seen.insert(*place))
    }

    fn own_output(&self, place: Place) -> Gives {
        let names = |all: &[caps::Structure]| Gives::of(all.iter().map(|it| &*it.name));
        let filter = |text: &str| caps::parse(text).map_or(Gives::Any, |all| names(&all));
        let place = self.resolve(place);
        match (self.node(place), self.contracts.get(&place)) {
            (Node::Element(element), _) if element.factory.ends_with("sink") => Gives::Nothing,
            (_, Some(contract)) => names(contract.output.as_ref().unwrap_or(&contract.input)),
            (Node::Element(element), _) => match element.get("caps") {
                Some(text) => filter(text),
                None => (self.outputs)(&element.factory),
            },
            (Node::Caps(text), _) => filter(text),
            (Node::Reference { .. }, _) => Gives::Any,
        }
    }

    /// What leaves `place`. A decoder's is taken for video, and a file's for bytes.
    fn output(&self, place: Place) -> Gives {
        let known = |place| match (self.factory(place), self.own_output(place)) {
            (factory, _) if factory.contains("decodebin") => Some(Gives::Video),
            ("filesrc" | "fdsrc" | "fakesrc", _) => Some(Gives::Other),
            (_, kind) => Some(kind).filter(|kind| *kind != Gives::Any),
        };
        self.upstream(place).find_map(known).unwrap_or(Gives::Video)
    }

    /// The `streammux` whose batches leave `place`.
    fn muxer_of(&self, place: Place) -> Option<Place> {
        let is = |place: &Place, stem| self.factory(*place).ends_with(stem);
        let nearest = self.upstream(place).find(|it| is(it, "streammux") || is(it, "streamdemux"));
        nearest.filter(|it| is(it, "streammux"))
    }

    /// Has what leaves `place` converted. No converter takes a batch, so there the muxer's inputs are.
    fn convert_after(&self, place: Place, kind: Gives, added: &mut Additions) {
        for place in self.muxer_of(place).map_or(vec![place], |muxer| self.feeders(muxer)) {
            let is_done = kind == Gives::Video && self.factory(place) == "videoconvert";
            added
                .entry(place)
                .or_insert_with(|| if is_done { Vec::new() } else { converters(kind) });
        }
    }

    fn plan_classes(&self, added: &mut Additions) {
        for (&place, contract) in self.contracts.iter().filter(|(it, _)| self.is_bound(**it)) {
            let kind = |all: &[caps::Structure]| Gives::of(all.iter().map(|it| &*it.name));
            let is_on_device = |feeder| {
                let is_cuda =
                    |it| ["nv", "cuda"].iter().any(|own| self.factory(it).starts_with(own));
                contract.takes_cuda() && self.upstream(feeder).any(is_cuda)
            };
            let takes = kind(&contract.input);
            let minds_format = contract.access != Access::None || takes == Gives::Audio;
            let is_plain = minds_format && !contract.wants_cuda;
            for feeder in
                self.feeders(place).into_iter().filter(|it| is_plain && !is_on_device(*it))
            {
                self.convert_after(feeder, takes, added);
            }
            // What the class gives may not be what an encoder or a display takes.
            let next = (place.0, place.1 + 1);
            let takes_it = || {
                let factory = self.factory(next);
                self.is_bound(next)
                    || ["fakesink", "filesink", "videoconvert", "audioconvert"].contains(&factory)
            };
            let is_batch = self.muxer_of(place).is_some();
            let has_next = next.1 < self.line.chains[place.0].len();
            let is_plain = is_plain || contract.output.is_some();
            if has_next && is_plain && !is_batch && !contract.uses_cuda() && !takes_it() {
                self.convert_after(
                    place,
                    kind(contract.output.as_ref().unwrap_or(&contract.input)),
                    added,
                );
            }
        }
    }

    /// Returns the caps of the loop's sink.
    fn plan_loop(&self, end: Place, format: &LoopFormat, added: &mut Additions) -> Result<String> {
        let pixels = PIXEL_FORMATS.iter().map(|it| (Gives::Video, it.name));
        let known = pixels.chain(AUDIO_FORMATS.iter().map(|it| (Gives::Audio, it.0)));
        let states_format = matches!(self.node(end), Node::Caps(text)
            if caps::first(text).is_ok_and(|it| it.alternatives("format").is_some()));
        let (kind, wanted) = match (format, self.output(end)) {
            (LoopFormat::Named(name), _) => {
                let found = known.clone().find(|it| it.1.eq_ignore_ascii_case(name));
                let (kind, name) = found.ok_or_else(|| {
                    let all = Vec::from_iter(known.clone().map(|it| it.1)).join(", ");
                    error!(Property, "format is None or one of {all}, not {name:?}")
                })?;
                (kind, Some(name))
            }
            (LoopFormat::Usual, Gives::Video) if !states_format => (Gives::Video, Some("RGB")),
            (_, kind) => (kind, None),
        };
        let is_interleaved = kind == Gives::Audio && *format == LoopFormat::Usual && !states_format;
        if wanted.is_some() || is_interleaved {
            self.convert_after(end, kind, added);
        }
        let all = Vec::from_iter(known.filter(|it| it.0 == kind).map(|it| it.1)).join(",");
        let formats = wanted.map_or(format!("{{{all}}}"), String::from);
        if let Some(muxer) = self.muxer_of(end) {
            // A batch's streams keep their formats up to its end, so a class on the way has the say.
            let between =
                self.upstream(end).take_while(|it| self.resolve(*it) != self.resolve(muxer));
            let reads = |it: &Arc<Contract>| it.access != Access::None;
            let has_class = between.filter_map(|it| self.contracts.get(&it)).any(reads);
            let is_ours = wanted.is_some() && (!has_class || *format != LoopFormat::Usual);
            for input in self.feeders(muxer).into_iter().filter(|_| is_ours) {
                added
                    .entry(input)
                    .or_default()
                    .push(Node::Caps(format!("{RAW_VIDEO},format={formats}")));
            }
            return Ok("ANY".into());
        }
        Ok(match kind {
            Gives::Video => format!("{RAW_VIDEO},format={formats}"),
            Gives::Audio => format!("{RAW_AUDIO},format={formats},layout=interleaved"),
            _ => "ANY".into(),
        })
    }
}

/// What a generic host is going to take and give. This imports its class.
fn contract(element: &Element) -> Result<Option<Arc<Contract>>> {
    struct Unheard;
    impl Bus for Unheard {
        fn post(&self, _: Message) {}
        fn warn(&self, _: &Error) {}
        fn fail(&self, _: &Error) {}
    }

    let Some((_, role)) = GENERIC_HOSTS.iter().find(|row| row.0 == element.factory) else {
        return Ok(None);
    };
    let host = Host::new(*role, None, Arc::new(Unheard));
    let check = || {
        for setting in Setting::of(*role, false) {
            if let Some(value) = element.get(&setting.spec().name()) {
                host.set_setting(setting, &Value::Str(value.into()))?;
            }
        }
        host.contract()
    };
    check().map(Some).map_err(|cause| cause.after(element.get("name").unwrap_or(&element.factory)))
}
