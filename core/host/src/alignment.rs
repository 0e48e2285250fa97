//! Which of several inputs' frames belong to one moment.

use pyml_media::Timing;

/// How long a frame with no duration is taken to last, in nanoseconds.
const USUAL_DURATION: u64 = 20_000_000;

/// Where a frame ends, less a twentieth of it for rounded timestamps.
fn end(frame: &Timing) -> Option<u64> {
    let duration = frame.duration.unwrap_or(USUAL_DURATION);
    Some(frame.pts?.saturating_add(duration - duration / 20))
}

/// The inputs of the next round, given each one's waiting frame in running time.
///
/// A round starts with the earliest frame. It holds every frame that starts
/// before the first of them ends. A frame with no time joins at once.
pub fn next_round(heads: &[Option<Timing>]) -> Vec<usize> {
    let start = heads.iter().flatten().filter_map(|head| head.pts).min();
    let limit = heads.iter().flatten().filter_map(end).min();
    let joins = |head: Timing| head.pts <= start || head.pts < limit;
    (0..heads.len()).filter(|index| heads[*index].is_some_and(joins)).collect()
}

/// Keeps the frames that go on from overlapping, or running backwards.
#[derive(Debug, Default)]
pub struct Succession(Option<(usize, Timing)>);

impl Succession {
    /// Whether a round's first frame, from input `stream`, may go on. It may not
    /// while the last one that did, from another input, still lasts.
    pub fn admits(&mut self, stream: usize, frame: Timing) -> bool {
        let is_covered = self.0.is_some_and(|(last_stream, last)| match last_stream.cmp(&stream) {
            _ if frame.pts.is_none() => false,
            std::cmp::Ordering::Less => frame.pts < end(&last),
            std::cmp::Ordering::Equal => false,
            std::cmp::Ordering::Greater => frame.pts <= last.pts,
        });
        if !is_covered {
            self.0 = Some((stream, frame));
        }
        !is_covered
    }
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
