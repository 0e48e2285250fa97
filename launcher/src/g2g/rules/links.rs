//! Which element feeds which, through `tee` and fan-in references.

use std::collections::{HashMap, HashSet};

use pyml_catalogue::Role;
use pyml_companions::STREAM_DEMUX;

use super::companions;
use crate::failure::{Failure, refuse};
use crate::g2g::pipeline::{Element, Node, Pipeline, Position};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Direction {
    Upstream,
    Downstream,
}

impl Pipeline {
    /// The first element that is given each name.
    fn names(&self) -> HashMap<&str, Position> {
        let places = self.places().into_iter().rev();
        places.filter_map(|place| Some((self[place].get("name")?, place))).collect()
    }

    /// The elements that are linked to each one.
    fn links(&self, direction: Direction) -> HashMap<Position, Vec<Position>> {
        let names = self.names();
        let resolve = |(chain, index): Position| match &self.chains[chain][index] {
            Node::Element(_) => Some((chain, index)),
            Node::Reference { name, .. } => names.get(name.as_str()).copied(),
        };
        let mut links = HashMap::<_, Vec<_>>::new();
        for (chain, nodes) in self.chains.iter().enumerate() {
            let ends = |index| resolve((chain, index - 1)).zip(resolve((chain, index)));
            for (from, to) in (1..nodes.len()).filter_map(ends) {
                let (near, far) =
                    if direction == Direction::Upstream { (to, from) } else { (from, to) };
                links.entry(near).or_default().push(far);
            }
        }
        links
    }

    /// The elements that are linked to the one at `place`, and in turn to each
    /// that the search `passes`. Nearest first.
    pub(crate) fn reach(
        &self,
        place: Position,
        direction: Direction,
        passes: impl Fn(&Element) -> bool,
    ) -> Vec<Position> {
        let mut links = self.links(direction);
        let mut found = links.remove(&place).unwrap_or_default();
        let mut seen: HashSet<_> = found.iter().copied().collect();
        let mut visited = 0;
        while let Some(&next) = found.get(visited) {
            visited += 1;
            if passes(&self[next]) {
                found.extend(
                    links.remove(&next).into_iter().flatten().filter(|far| seen.insert(*far)),
                );
            }
        }
        found
    }
}

/// Whether an element passes its input through unchanged.
pub(crate) fn is_passthrough(element: &Element) -> bool {
    ["queue", "queue2", "tee", "identity", "clocksync", "valve"].contains(&&*element.factory)
}

/// g2g takes whatever ends a chain for a sink, and would throw a class's results away.
pub(crate) fn refuse_loose_ends(pipeline: &mut Pipeline) -> Result<(), Failure> {
    let [inputs, outputs] =
        [Direction::Upstream, Direction::Downstream].map(|side| pipeline.links(side));
    for place in pipeline.places() {
        if matches!(pipeline[place].role(), Some(Role::Transform | Role::Aggregator))
            && inputs.contains_key(&place)
            && !outputs.contains_key(&place)
        {
            let factory = &pipeline[place].factory;
            refuse!(
                "{factory} has an output that is not linked. End the chain in a sink, such as fakesink"
            );
        }
    }
    Ok(())
}

/// g2g's `streamdemux` gives its streams to its branches in the order written,
/// whatever `src_N` they name.
pub(crate) fn order_demuxer_branches(pipeline: &mut Pipeline) -> Result<(), Failure> {
    let names = pipeline.names();
    let branch = |chain: &[Node]| {
        let Node::Reference { name, pad } = chain.first()? else { return None };
        let number: usize = pad.strip_prefix("src_")?.parse().ok()?;
        companions::is(&pipeline[*names.get(&**name)?], STREAM_DEMUX)
            .then(|| (name.clone(), number))
    };
    let chains = pipeline.chains.iter().enumerate();
    let mut branches: Vec<_> =
        chains.filter_map(|(slot, chain)| Some((branch(chain)?, slot, chain.clone()))).collect();
    let mut slots: Vec<_> =
        branches.iter().map(|((name, _), slot, _)| (name.clone(), *slot)).collect();
    slots.sort();
    branches.sort_by(|one, other| one.0.cmp(&other.0));
    for ((_, slot), (.., chain)) in slots.into_iter().zip(branches) {
        pipeline.chains[slot] = chain;
    }
    Ok(())
}

/// g2g takes `a location=… ! b ! c` for a file, a demuxer and its consumer, and fails
/// if `a` states no caps and `b` has no property. A reference to `a` keeps it from that.
pub(crate) fn separate_false_files(pipeline: &mut Pipeline) -> Result<(), Failure> {
    for place @ (chain, index) in pipeline.places().into_iter().rev() {
        let element = &pipeline[place];
        let states_no_caps = element.role().is_some()
            || ["metareplay", "alertrecorder"].contains(&&*element.factory);
        let precedes_two = matches!(
            &pipeline.chains[chain][index + 1..],
            [Node::Element(next), Node::Element(_), ..]
                if next.properties.iter().all(|(name, _)| name == "name")
        );
        if states_no_caps && precedes_two && element.get("location").is_some() {
            let mut names = (0..).map(|number| format!("{}{number}", element.factory));
            let taken = pipeline.names();
            let given = element.get("name").map(String::from);
            let name = given.or_else(|| names.find(|name| !taken.contains_key(name.as_str())));
            let name = name.expect("the numbers never end");
            pipeline[place].set("name", &name);
            let mut rest = pipeline.chains[chain].split_off(index + 1);
            rest.insert(0, Node::Reference { name, pad: String::new() });
            pipeline.chains.insert(chain + 1, rest);
        }
    }
    Ok(())
}
