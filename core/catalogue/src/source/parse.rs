//! From a file to a syntax tree, within limits that bound time and stack.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use pyml_media::limits::{SOURCE_BYTES, SOURCE_DEPTH};
use ruff_python_ast::token::TokenKind;
use ruff_python_ast::{ModModule, Stmt};
use ruff_python_parser::{Mode, lexer, parse_module};

/// The stack that a thread needs to parse and walk a tree of [`SOURCE_DEPTH`].
pub(crate) const STACK_SIZE: usize = 64 << 20;

pub(super) fn unsearched(cause: String) -> String {
    format!("it is not searched for elements: {cause}")
}

/// A file's text, with its line ends as Python reads them.
pub(super) fn read(path: &Path) -> Result<String, String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(SOURCE_BYTES.most as u64 + 1).read_to_end(&mut bytes))
        .map_err(|cause| format!("it cannot be read: {cause}"))?;
    SOURCE_BYTES.check(bytes.len()).map_err(unsearched)?;
    // Of the other encodings that a file may declare, Latin-1 is the one in use.
    let text = String::from_utf8(bytes)
        .unwrap_or_else(|error| error.as_bytes().iter().copied().map(char::from).collect());
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

pub(super) fn parse(text: &str) -> Result<ModModule, String> {
    check_depth(text).map_err(unsearched)?;
    parse_module(text).map(|parsed| parsed.into_syntax()).map_err(|error| {
        let before = text.bytes().take(error.location.start().into());
        let line = before.filter(|byte| *byte == b'\n').count() + 1;
        format!("syntax error on line {line}: {}", error.error)
    })
}

/// The parser recurses without limit, so this bounds the tree's depth from the
/// tokens: each indent, open bracket and operator in a row may add a level.
fn check_depth(text: &str) -> Result<(), String> {
    use TokenKind::*;

    let mut lexer = lexer::lex(text, Mode::Module);
    // For each open bracket, its closer and the level around it.
    let mut brackets = Vec::new();
    let (mut indents, mut level) = (0_usize, Level::default());
    loop {
        match lexer.next_token() {
            EndOfFile => return Ok(()),
            Indent => indents += 1,
            Dedent => indents = indents.saturating_sub(1),
            Newline | Semi if brackets.is_empty() => level = Level::default(),
            Comma => (level.depth, level.below) = (level.floor, 0),
            Name | Int | Float | String | FStringMiddle | Comment | NonLogicalNewline => {}
            FStringStart | FStringEnd => {}
            // What follows these may have commas of its own.
            Lambda | Yield | For => (level.floor, level.depth) = (level.depth + 1, level.depth + 1),
            opener @ (Lpar | Lsqb | Lbrace) => {
                let closer = match opener {
                    Lpar => Rpar,
                    Lsqb => Rsqb,
                    _ => Rbrace,
                };
                let depth = level.depth + 1;
                brackets.push((closer, Level { depth, ..level }));
                level = Level { floor: depth, depth, below: 0, peak: depth };
            }
            token => match brackets.pop_if(|bracket| bracket.0 == token) {
                Some((_, outer)) => {
                    level = Level { below: outer.below.max(level.peak - outer.depth), ..outer };
                }
                Option::None => level.depth += 1,
            },
        }
        level.peak = level.peak.max(level.depth + level.below);
        SOURCE_DEPTH.check(indents + level.peak)?;
    }
}

/// The depth within one pair of brackets.
#[derive(Clone, Copy, Default)]
struct Level {
    /// A comma returns `depth` to this.
    floor: usize,
    depth: usize,
    /// The height of the tallest closed bracket since, which each further operator pushes down.
    below: usize,
    peak: usize,
}

/// The docstring of a body.
pub(super) fn docstring(body: &[Stmt]) -> &str {
    let literal =
        body.first().and_then(|first| first.as_expr_stmt()?.value.as_string_literal_expr());
    literal.map_or("", |literal| literal.value.to_str())
}
