//! From a file to a syntax tree, within limits that bound time and stack.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use ruff_python_ast::token::TokenKind;
use ruff_python_ast::{ModModule, Stmt};
use ruff_python_parser::{Mode, lexer, parse_module};

const MAX_BYTES: u64 = 2 << 20;

/// The deepest tree that is parsed, as [`is_too_deep`] reckons it.
const MAX_DEPTH: usize = 1000;

/// The stack that a thread needs to parse and walk a tree of that depth.
pub(in crate::catalogue) const STACK_SIZE: usize = 64 << 20;

/// A file's text, with its line ends as Python reads them.
pub(super) fn read(path: &Path) -> Result<String, String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|cause| format!("it cannot be read: {cause}"))?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(format!(
            "it is larger than {} MiB, so it is not searched for elements",
            MAX_BYTES >> 20
        ));
    }
    // Of the other encodings that a file may declare, Latin-1 is the one in use.
    let text = String::from_utf8(bytes)
        .unwrap_or_else(|error| error.as_bytes().iter().copied().map(char::from).collect());
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

pub(super) fn parse(text: &str) -> Result<ModModule, String> {
    if is_too_deep(text) {
        return Err(format!(
            "it nests more than {MAX_DEPTH} deep, so it is not searched for elements"
        ));
    }
    parse_module(text).map(|parsed| parsed.into_syntax()).map_err(|error| {
        let before = text.bytes().take(error.location.start().into());
        let line = before.filter(|byte| *byte == b'\n').count() + 1;
        format!("syntax error on line {line}: {}", error.error)
    })
}

/// The parser recurses without limit, so this bounds the tree's depth from the
/// tokens: each indent, open bracket and operator in a row may add a level.
fn is_too_deep(text: &str) -> bool {
    use TokenKind::*;

    let mut lexer = lexer::lex(text, Mode::Module);
    // For each open bracket, its closer and the floor and depth around it.
    let mut brackets = Vec::new();
    // A comma returns `depth` to `floor`.
    let (mut indents, mut floor, mut depth) = (0_usize, 0, 0);
    loop {
        match lexer.next_token() {
            EndOfFile => return false,
            Indent => indents += 1,
            Dedent => indents = indents.saturating_sub(1),
            Newline | Semi if brackets.is_empty() => (floor, depth) = (0, 0),
            Comma => depth = floor,
            Name | Int | Float | String | FStringMiddle | Comment | NonLogicalNewline => {}
            FStringStart | FStringEnd => {}
            // What follows these may have commas of its own.
            Lambda | Yield | For => (floor, depth) = (depth + 1, depth + 1),
            opener @ (Lpar | Lsqb | Lbrace) => {
                let closer = match opener {
                    Lpar => Rpar,
                    Lsqb => Rsqb,
                    _ => Rbrace,
                };
                brackets.push((closer, floor, depth + 1));
                (floor, depth) = (depth + 1, depth + 1);
            }
            token => match brackets.pop_if(|bracket| bracket.0 == token) {
                Some((_, outer_floor, outer_depth)) => (floor, depth) = (outer_floor, outer_depth),
                Option::None => depth += 1,
            },
        }
        if indents + depth > MAX_DEPTH {
            return true;
        }
    }
}

/// The docstring of a body, with each line trimmed.
pub(super) fn docstring(body: &[Stmt]) -> String {
    let literal =
        body.first().and_then(|first| first.as_expr_stmt()?.value.as_string_literal_expr());
    let text = literal.map_or("", |literal| literal.value.to_str());
    text.trim().lines().map(str::trim).collect::<Vec<_>>().join("\n")
}
