//! Which of several inputs' frames belong to one moment.

use crate::Timing;

/// How long a frame with no duration is taken to last, in nanoseconds.
const USUAL_DURATION: u64 = 20_000_000;

/// The inputs of the next round, given each one's waiting frame in running time.
///
/// A round starts with the earliest frame. It holds every frame that starts
/// before the first of them ends, less a twentieth for rounded timestamps.
/// A frame with no time joins at once.
pub fn next_round(heads: &[Option<Timing>]) -> Vec<usize> {
    let end = |head: &Timing| {
        let duration = head.duration.unwrap_or(USUAL_DURATION);
        Some(head.pts?.saturating_add(duration - duration / 20))
    };
    let start = heads.iter().flatten().filter_map(|head| head.pts).min();
    let limit = heads.iter().flatten().filter_map(end).min();
    let joins = |head: Timing| head.pts <= start || head.pts < limit;
    (0..heads.len()).filter(|index| heads[*index].is_some_and(joins)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn head(milliseconds: u64, duration: u64) -> Option<Timing> {
        Some(Timing { pts: Some(milliseconds * 1_000_000), duration: Some(duration * 1_000_000) })
    }

    #[test]
    fn frames_that_overlap_share_a_round() {
        assert_eq!(next_round(&[head(20, 33), None, head(0, 33)]), [0, 2]);
    }

    #[test]
    fn a_slower_input_waits_for_its_time() {
        assert_eq!(next_round(&[head(66, 66), head(33, 34)]), [1]);
    }

    #[test]
    fn a_frame_with_no_time_or_length_is_never_left_behind() {
        assert_eq!(next_round(&[Some(Timing::default()), head(5, 0), head(6, 0)]), [0, 1]);
    }
}
