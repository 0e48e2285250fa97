//! Seeded runs over executor, batch, streams, flush and failure: every frame leaves once, in
//! order, on its own stream.

use std::collections::HashSet;
use std::sync::Arc;
use std::thread;

use fastrand::Rng;
use pyml_catalogue::{ClassSpec, Role};

use crate::fakes::*;

const SEEDS: u64 = 600;

/// What a run was given between two flushes.
enum Sent {
    Frame(usize, u64),
    Event(u64),
}

struct Case {
    element: Element,
    actions: Arc<[Action]>,
    drops_failures: bool,
    /// More than one means a muxer's batches.
    streams: usize,
    next: u64,
    description: String,
}

impl Case {
    fn new(random: &mut Rng) -> Self {
        let mode = MODES[random.usize(..MODES.len())];
        let (workers, batch) =
            if mode == Mode::Inline { (1, 1) } else { (random.u8(1..5), random.u8(1..5)) };
        let drops_failures = random.bool();
        let on_error = if drops_failures { "drop" } else { "stop" };
        let settings = format!("workers={workers} max-batch={batch} on-error={on_error}");
        // What an instance holds is lost when it crashes, so a run has one or the other.
        let rare = if drops_failures && random.bool() { Action::Crash } else { Action::Hold };
        let fails = random.bool();
        let action = |_| match random.u8(..40) {
            0 if fails => Action::Raise,
            1..3 => rare,
            3..7 => Action::Drop,
            7..13 => Action::Replace(random.u8(1..8)),
            _ => Action::Forward,
        };
        let actions: Arc<[_]> = (0..1000).map(action).collect();
        let script = actions.clone();
        let script = move |number: u64| {
            // Workers overtake one another.
            (0..number * 7 % 5).for_each(|_| thread::yield_now());
            script[number as usize]
        };
        let spec = ClassSpec { batches: random.u8(..4) > 0, ..spec(Role::Transform) };
        let streams = random.usize(1..5);
        let description =
            format!("{mode:?} {settings}, {streams} streams, batch hook {}", spec.batches);
        let element = Element::of(spec, mode, &settings, Arc::default(), script);
        Self { element, actions, drops_failures, streams, next: 0, description }
    }

    /// Sends frames and events, until the element refuses one.
    fn feed(&mut self, random: &mut Rng, sent: &mut Vec<Sent>) -> Result<(), Stop> {
        let element = &self.element;
        for step in 0..random.u64(1..50) {
            match random.u8(..12) {
                0 => {
                    sent.push(Sent::Event(step));
                    element
                        .driver
                        .event(step, &mut element.outlet())
                        .and_then(|()| element.poll())?;
                }
                1 => element.driver.new_segment(&mut element.outlet())?,
                2 => element.clock.advance(random.u64(..100) * MILLISECOND),
                _ => {
                    let streams = (0..self.streams).filter(|stream| *stream == 0 || random.bool());
                    let frames: Vec<_> = streams.zip(self.next..).collect();
                    self.next += frames.len() as u64;
                    sent.extend(
                        frames.iter().map(|(stream, number)| Sent::Frame(*stream, *number)),
                    );
                    match self.streams {
                        1 => element.push([frames[0].1])?,
                        _ => element.push_muxed(&frames)?,
                    }
                }
            }
        }
        Ok(())
    }

    /// What must leave up to any failure that ends the stream, the frames that are held, and whether one does.
    fn expected(&self, sent: &[Sent]) -> (Vec<Left>, Vec<u64>, bool) {
        let fails =
            |number: &u64| matches!(self.actions[*number as usize], Action::Raise | Action::Crash);
        let calls = self.element.calls().into_iter();
        let failed = calls.filter(|call| call.iter().any(fails)).flatten();
        // A batch that fails is tried frame by frame.
        let failed: HashSet<_> = failed.filter(|it| !self.drops_failures || fails(it)).collect();
        let (mut left, mut held) = (Vec::new(), Vec::new());
        for sent in sent {
            match *sent {
                Sent::Event(event) => left.push(Left::Event(event)),
                Sent::Frame(_, number) if failed.contains(&number) && !self.drops_failures => {
                    return (left, held, true);
                }
                Sent::Frame(stream, number) if failed.contains(&number) => {
                    left.push(Left::Gap(stream, number))
                }
                Sent::Frame(stream, number) => match self.actions[number as usize] {
                    Action::Forward => left.push(Left::Frame(stream, number)),
                    Action::Replace(count) => {
                        left.extend((0..count).map(|part| Left::Output(stream, number, part)))
                    }
                    action => {
                        held.extend((action == Action::Hold).then_some(number));
                        left.push(Left::Gap(stream, number));
                    }
                },
            }
        }
        (left, held, false)
    }
}

fn run(seed: u64) {
    let mut random = Rng::with_seed(seed);
    let mut case = Case::new(&mut random);
    let context = format!("seed {seed}: {}", case.description);
    for flushes_left in (0..random.u8(1..4)).rev() {
        let mut sent = Vec::new();
        let fed = case.feed(&mut random, &mut sent);
        let is_flushed = flushes_left > 0;
        let ended =
            if is_flushed { case.element.driver.flush_stop() } else { case.element.drain() };
        let mut left = case.element.downstream.left.take();
        let errors = case.element.bus.errors.take();
        let (expected, held, has_failed) = case.expected(&sent);
        let rest = left.split_off(left.len().min(expected.len()));
        assert_eq!(left, expected[..left.len()], "{context}");
        if is_flushed {
            assert_eq!(ended, Ok(()), "{context}");
        } else {
            assert_eq!(left.len(), expected.len(), "{context}");
        }

        if has_failed {
            assert!(rest.iter().all(|left| matches!(left, Left::Event(_))), "{context}: {rest:?}");
            assert!(is_flushed || (ended.is_err() && errors.len() == 1), "{context}");
        } else if is_flushed {
            assert_eq!((fed, rest, errors), (Ok(()), vec![], vec![]), "{context}");
        } else if errors.iter().all(|error| !error.starts_with("every frame has failed")) {
            assert_eq!((fed, ended), (Ok(()), Ok(())), "{context}");
            let number = |left: &Left| {
                if let Left::Output(_, number, _) = left { Some(*number) } else { None }
            };
            let mut drained: Vec<_> = rest.iter().map(number).collect();
            drained.sort();
            assert_eq!(drained, held.into_iter().map(Some).collect::<Vec<_>>(), "{context}");
        }
    }
    let fails =
        |number: &u64| matches!(case.actions[*number as usize], Action::Raise | Action::Crash);
    let calls = case.element.calls().into_iter();
    let seen: Vec<_> = calls.filter(|call| !call.iter().any(fails)).flatten().collect();
    assert_eq!(seen.iter().collect::<HashSet<_>>().len(), seen.len(), "{context}");
}

#[test]
fn every_frame_leaves_once_in_order_on_its_own_stream() {
    (0..SEEDS).for_each(run);
}
