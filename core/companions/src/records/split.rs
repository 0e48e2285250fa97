//! Finds the records in a file: one to a line, or as a JSON list or indented objects.

use std::io::{self, BufRead, Read};

use pyml_media::limits::RECORD_BYTES;

const BOM: &[u8] = "\u{feff}".as_bytes();
/// Enough to tell that a record is over the limit.
const MOST_BYTES: usize = RECORD_BYTES.most + "\r\n".len() + 1;

/// Where a record's text starts.
#[derive(Debug, Clone, Copy)]
pub(super) struct Position {
    pub(super) offset: u64,
    pub(super) line: u64,
}

pub(super) struct Splitter<R> {
    source: R,
    next: Position,
    /// Whether records end with their braces and not with their lines.
    is_free_form: Option<bool>,
    is_in_list: bool,
}

impl<R: BufRead> Splitter<R> {
    pub(super) fn new(source: R) -> Self {
        Self {
            source,
            next: Position { offset: 0, line: 1 },
            is_free_form: None,
            is_in_list: false,
        }
    }

    /// Whether a list of records has begun and not ended.
    pub(super) fn is_in_list(&self) -> bool {
        self.is_in_list
    }

    /// Puts the next record in `text`, or else whatever stands in its place. It is empty at the end.
    pub(super) fn read(&mut self, text: &mut Vec<u8>) -> io::Result<Position> {
        text.clear();
        let is_blank = |byte: &u8| byte.is_ascii_whitespace() || BOM.contains(byte);
        if self.is_free_form.is_none() {
            self.skip(is_blank)?;
            self.is_free_form = (self.source.fill_buf()?.first() == Some(&b'[')).then_some(true);
        }
        if self.is_free_form == Some(true) {
            self.skip(|byte| is_blank(byte) || b"[,]".contains(byte))?;
        }
        let start = self.next;
        if self.is_free_form != Some(true) || self.source.fill_buf()?.first() != Some(&b'{') {
            self.source.by_ref().take(MOST_BYTES as u64).read_until(b'\n', text)?;
            let is_free_form = self.is_free_form.get_or_insert(false);
            *is_free_form |= opens_object(text);
            if !*is_free_form {
                self.next =
                    Position { offset: start.offset + text.len() as u64, line: start.line + 1 };
                return Ok(start);
            }
        }
        self.complete_object(text)?;
        self.next.advance(text);
        Ok(start)
    }

    fn skip(&mut self, is_skipped: impl Fn(&u8) -> bool) -> io::Result<()> {
        loop {
            let bytes = self.source.fill_buf()?;
            let count = bytes.iter().take_while(|byte| is_skipped(byte)).count();
            let bracket = bytes[..count].iter().rfind(|byte| b"[]".contains(byte));
            self.is_in_list = bracket.map_or(self.is_in_list, |bracket| *bracket == b'[');
            self.next.advance(&bytes[..count]);
            self.source.consume(count);
            if count == 0 {
                return Ok(());
            }
        }
    }

    /// Reads up to the brace that closes an object, of which `text` has nothing or the first line.
    fn complete_object(&mut self, text: &mut Vec<u8>) -> io::Result<()> {
        if text.first().is_some_and(|first| *first != b'{') {
            return Ok(());
        }
        let mut braces = Braces::default();
        braces.end_in(text);
        loop {
            let bytes = self.source.fill_buf()?;
            let end = braces.end_in(bytes);
            let count = end.map_or(bytes.len(), |last| last + 1);
            text.extend(&bytes[..count]);
            self.source.consume(count);
            if end.is_some() || count == 0 || text.len() >= MOST_BYTES {
                return Ok(());
            }
        }
    }
}

/// Whether a line starts an object, and breaks where a person or a formatter would.
fn opens_object(line: &[u8]) -> bool {
    line.starts_with(b"{")
        && line.trim_ascii().last().is_some_and(|last| b"{[,:".contains(last))
        && Braces::default().end_in(line).is_none()
}

/// Follows an object from its opening brace.
#[derive(Default)]
struct Braces {
    depth: usize,
    quoted: bool,
    escaped: bool,
}

impl Braces {
    /// Where it closes in these, its next bytes.
    fn end_in(&mut self, bytes: &[u8]) -> Option<usize> {
        bytes.iter().position(|byte| {
            match byte {
                b'"' if !self.escaped => self.quoted = !self.quoted,
                b'{' if !self.quoted => self.depth += 1,
                b'}' if !self.quoted => self.depth -= 1,
                _ => {}
            }
            self.escaped = *byte == b'\\' && !self.escaped;
            self.depth == 0
        })
    }
}

impl Position {
    fn advance(&mut self, bytes: &[u8]) {
        self.offset += bytes.len() as u64;
        self.line += bytes.iter().filter(|byte| **byte == b'\n').count() as u64;
    }
}
