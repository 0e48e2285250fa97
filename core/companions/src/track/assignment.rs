//! Chooses the pairs of tracks and detections with the greatest total weight.

use pathfinding::kuhn_munkres::kuhn_munkres;
use pathfinding::matrix::Matrix;

/// The exact method takes cubic time, so a crowd is cut at its weakest pairs into groups of
/// at most so many tracks and detections.
const LARGEST_GROUP: usize = 128;
/// It takes whole numbers.
const PRECISION: f32 = 1024.0;

#[derive(Clone, Copy)]
pub(super) struct Pair {
    pub(super) track: usize,
    pub(super) detection: usize,
    /// Positive.
    pub(super) weight: f32,
}

/// Disjoint sets, each as its first member's count of them, and each other's link towards that.
struct Groups(Vec<(usize, usize)>);

impl Groups {
    fn first(&mut self, mut member: usize) -> usize {
        while self.0[member].0 != member {
            self.0[member].0 = self.0[self.0[member].0].0;
            member = self.0[member].0;
        }
        member
    }

    /// Returns whether the two are in one group now.
    fn join(&mut self, one: usize, other: usize) -> bool {
        let (one, other) = (self.first(one), self.first(other));
        let count = self.0[one].1 + self.0[other].1;
        if one != other && count <= LARGEST_GROUP {
            (self.0[one].1, self.0[other].0) = (count, one);
        }
        one == other || count <= LARGEST_GROUP
    }
}

/// Each track and each detection is in one of the returned pairs at most.
pub(super) fn assign(mut pairs: Vec<Pair>, tracks: usize, detections: usize) -> Vec<Pair> {
    pairs.sort_by(|one, other| other.weight.total_cmp(&one.weight));
    let mut groups = Groups((0..tracks + detections).map(|member| (member, 1)).collect());
    let cut = pairs.extract_if(.., |pair| !groups.join(pair.track, tracks + pair.detection));
    let cut = Vec::from_iter(cut);
    let mut grouped = Vec::from_iter(pairs.into_iter().map(|it| (groups.first(it.track), it)));
    grouped.sort_by_key(|(group, _)| *group);
    let mut chosen = Vec::with_capacity(detections);
    for group in grouped.chunk_by(|one, other| one.0 == other.0) {
        match groups.0[group[0].0].1 {
            // With one track or one detection, the best pair is the only one.
            ..=3 => chosen.push(group[0].1),
            _ => solve(group.iter().map(|(_, pair)| *pair), &mut chosen),
        }
    }
    chosen.extend(cut);
    let mut is_taken = vec![false; tracks + detections];
    chosen.retain(|pair| {
        let is_free = !is_taken[pair.track] && !is_taken[tracks + pair.detection];
        is_taken[pair.track] |= is_free;
        is_taken[tracks + pair.detection] |= is_free;
        is_free
    });
    chosen
}

fn solve(pairs: impl Iterator<Item = Pair> + Clone, chosen: &mut Vec<Pair>) {
    let members = |of: fn(Pair) -> usize| {
        let mut all = Vec::from_iter(pairs.clone().map(of));
        all.sort_unstable();
        all.dedup();
        all
    };
    let (tracks, detections) = (members(|pair| pair.track), members(|pair| pair.detection));
    let cell = |pair: &Pair| {
        let row = tracks.partition_point(|other| *other < pair.track);
        (row, detections.partition_point(|other| *other < pair.detection))
    };
    let mut weights = Matrix::new(tracks.len(), detections.len().max(tracks.len()), 0);
    pairs.clone().for_each(|pair| weights[cell(&pair)] = (pair.weight * PRECISION) as i32 + 1);
    let (_, columns) = kuhn_munkres(&weights);
    chosen.extend(pairs.filter(|pair| columns[cell(pair).0] == cell(pair).1));
}

#[cfg(test)]
mod tests {
    use super::*;

    fn best(pairs: &[Pair]) -> f32 {
        let Some((first, rest)) = pairs.split_first() else { return 0.0 };
        let is_apart = |it: &&Pair| it.track != first.track && it.detection != first.detection;
        let apart = Vec::from_iter(rest.iter().filter(is_apart).copied());
        best(rest).max(first.weight + best(&apart))
    }

    #[test]
    fn the_choice_is_the_best_there_is() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..300 {
            let mut pairs = Vec::new();
            for cell in 0..30 {
                let weight = f32::from(random.u8(1..20));
                pairs.extend((random.u8(..3) == 0).then_some(Pair {
                    track: cell / 6,
                    detection: cell % 6,
                    weight,
                }));
            }
            let chosen = assign(pairs.clone(), 5, 6);
            assert_eq!(chosen.iter().map(|pair| pair.weight).sum::<f32>(), best(&pairs));
        }
    }

    #[test]
    fn a_chain_that_is_longer_than_a_group_keeps_its_strong_pairs() {
        let link = |track| {
            [(0, 2.0), (1, 1.0)].map(|(step, weight)| Pair {
                track,
                detection: track + step,
                weight,
            })
        };
        let chosen = assign((0..1000).flat_map(link).collect(), 1000, 1001);
        assert!(chosen.len() == 1000 && chosen.iter().all(|pair| pair.track == pair.detection));
    }
}
