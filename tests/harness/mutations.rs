//! Makes nearly right text from right text. With `FUZZ_SECONDS` set, each test runs that long.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use fastrand::Rng;

const PIECES: &str = "\0|\t|\n|\r| |    |\"|'|\\|\\ |(|)|[|]|{|}|<|>|,|;|:|=|!|.|/|-|_|*|#|%|@|0|-1|\
    1e999|nan|4294967296|9223372036854775808|é|İ|\u{a0}|\u{feff}|은🙂";

/// Calls `check` on `rounds` texts, and names the first on which it panics.
pub(crate) fn check_all(
    rounds: u64,
    samples: &[&str],
    words: &[&str],
    mut check: impl FnMut(&str),
) {
    let seconds = std::env::var("FUZZ_SECONDS").map_or(0, |seconds| seconds.parse().unwrap());
    let end = Instant::now() + Duration::from_secs(seconds);
    let pieces: Vec<_> = PIECES.split('|').chain(words.iter().copied()).collect();
    let mut count = 0;
    for seed in (0..).take_while(|seed| *seed < rounds || Instant::now() < end) {
        let text = mutant(&mut Rng::with_seed(seed), samples, &pieces);
        assert!(catch_unwind(AssertUnwindSafe(|| check(&text))).is_ok(), "seed {seed}: {text:?}");
        count += 1;
    }
    println!("{count} texts");
}

fn mutant(random: &mut Rng, samples: &[&str], pieces: &[&str]) -> String {
    let mut text = random.choice(samples).unwrap().to_string();
    for _ in 0..random.usize(1..5) {
        let (part, other) = (span(random, &text), random.choice(samples).unwrap());
        let (start, piece) = (part.start, *random.choice(pieces).unwrap());
        match random.u8(..6) {
            0 => text.replace_range(part, ""),
            1 => text.replace_range(part, piece),
            2 => text.insert_str(start, piece),
            3 => text.replace_range(part, &other[span(random, other)]),
            4 => text.insert_str(start, &other[span(random, other)]),
            _ => text.insert_str(start, &text[part].repeat(random.usize(1..40))),
        }
    }
    text
}

/// A few characters, a few words or a few lines, since a whole one more often stays valid.
fn span(random: &mut Rng, text: &str) -> std::ops::Range<usize> {
    let grain = random.u8(..3);
    let ends = text.char_indices().filter(|(_, c)| match grain {
        0 => true,
        1 => !c.is_alphanumeric() && *c != '_',
        _ => *c == '\n' || (*c == ' ' && !text.contains('\n')),
    });
    let cuts: Vec<_> = [0].into_iter().chain(ends.map(|(at, c)| at + c.len_utf8())).collect();
    let first = random.usize(..cuts.len());
    cuts[first]..cuts.get(first + random.usize(..4)).copied().unwrap_or(text.len())
}
