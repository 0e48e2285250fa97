//! A file's blocks can end inside a character. This moves each cut to the character's start.

use std::borrow::Cow;

/// The start of a character that the last block cut short.
#[derive(Debug, Default)]
pub struct Utf8Carry(Vec<u8>);

impl Utf8Carry {
    /// The whole characters so far, which are borrowed if they are just `block`.
    pub fn complete<'a>(&mut self, block: &'a [u8]) -> Cow<'a, [u8]> {
        if self.0.is_empty() && whole(block) == block.len() {
            return block.into();
        }
        let mut text = [&self.0, block].concat();
        self.0 = text.split_off(whole(&text));
        text.into()
    }

    /// What a stream that ends inside a character leaves over.
    pub fn end(&mut self) -> Option<Vec<u8>> {
        Some(std::mem::take(&mut self.0)).filter(|rest| !rest.is_empty())
    }
}

/// The length of UTF-8 text without a last character that is cut short.
fn whole(text: &[u8]) -> usize {
    match std::str::from_utf8(text) {
        Err(flaw) if flaw.error_len().is_none() => flaw.valid_up_to(),
        _ => text.len(),
    }
}
