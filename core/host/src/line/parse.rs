//! Reads the words of a pipeline as gst-launch spells it.

use std::collections::VecDeque;

use pyml_media::limits;

use super::{Element, Line, Node};

const LINK: &str = "!";

pub fn parse(words: &[String]) -> Result<Line, String> {
    let mut words: VecDeque<&str> = words.iter().map(String::as_str).collect();
    let mut pipeline = Line::default();
    let (mut is_linked, mut count) = (false, 0);
    while let Some(word) = next_token(&mut words) {
        if word == LINK {
            if is_linked || pipeline.chains.is_empty() {
                return Err("a \"!\" has no element before it".into());
            }
            is_linked = true;
        } else if let Some((name, value)) = assignment(word, &mut words) {
            match pipeline.chains.last_mut().and_then(|chain| chain.last_mut()) {
                Some(Node::Element(element)) if !is_linked => {
                    element.add(name, unwrap(value));
                }
                _ => return Err(format!("the property {name:?} follows no element")),
            }
        } else {
            count += 1;
            limits::PIPELINE_ELEMENTS.check(count)?;
            let node = node(word, &mut words);
            append(&mut pipeline, node, is_linked);
            is_linked = false;
        }
    }
    if is_linked {
        return Err("the last \"!\" has no element after it".into());
    }
    Ok(pipeline)
}

/// The next word, or its first part if it has a `!` that is not in a value.
fn next_token<'a>(words: &mut VecDeque<&'a str>) -> Option<&'a str> {
    let mut unread = std::iter::from_fn(|| words.pop_front()).map(str::trim_start);
    let word = unread.find(|word| !word.is_empty())?;
    match word.find(LINK) {
        Some(at) if split_assignment(word).is_none() => {
            let (token, rest) = word.split_at(at.max(LINK.len()));
            words.push_front(rest);
            Some(token.trim_end())
        }
        _ => Some(word),
    }
}

fn split_assignment(word: &str) -> Option<(&str, &str)> {
    let (name, value) = word.split_once('=')?;
    is_identifier(name.trim_end()).then_some((name.trim_end(), value))
}

/// A property and its value, of which the `=` and the value may be words of their own.
fn assignment<'a>(word: &'a str, words: &mut VecDeque<&'a str>) -> Option<(&'a str, &'a str)> {
    if let Some((name, value)) = split_assignment(word) {
        // `key=` is an empty value where the next word has a meaning of its own.
        let is_value = |next: &&str| *next != LINK && split_assignment(next).is_none();
        let is_apart = value.is_empty() && words.front().is_some_and(is_value);
        return Some((name, if is_apart { words.pop_front()? } else { value }));
    }
    let value = words.front()?.strip_prefix('=').filter(|_| is_identifier(word))?;
    words.pop_front();
    let is_apart = value.is_empty() && words.front().is_some_and(|next| *next != LINK);
    Some((word, if is_apart { words.pop_front()? } else { value }))
}

/// A value without the double quotes that enclose all of it, which gst-launch removes too.
fn unwrap(value: &str) -> String {
    let inside = || {
        let mut characters = value.strip_prefix('"')?.strip_suffix('"')?.chars();
        let mut text = String::new();
        while let Some(character) = characters.next() {
            text.push(match character {
                '"' => return None,
                '\\' => characters.next()?,
                _ => character,
            });
        }
        Some(text)
    };
    inside().unwrap_or_else(|| value.into())
}

fn node(word: &str, words: &mut VecDeque<&str>) -> Node {
    let word = word.trim_end();
    if let Some((name, pad)) = word.split_once('.')
        && is_identifier(name)
        && (pad.is_empty() || is_identifier(pad))
    {
        return Node::Reference { name: name.into(), pad: pad.into() };
    }
    if !is_caps(word.trim_start_matches('"')) {
        return Node::Element(Element::new(word));
    }
    let mut caps = word.to_owned();
    while let Some(part) = next_token(words) {
        if part == LINK {
            words.push_front(LINK);
            break;
        }
        caps.extend([" ", part]);
    }
    Node::Caps(unwrap(&caps))
}

fn append(pipeline: &mut Line, node: Node, is_linked: bool) {
    let Some(chain) = pipeline.chains.last_mut().filter(|_| is_linked) else {
        return pipeline.chains.push(vec![node]);
    };
    // `a ! mux. ! b`, where a reference stands for two links.
    if let [_, .., Node::Reference { name, .. }] = &chain[..] {
        let head = Node::Reference { name: name.clone(), pad: String::new() };
        return pipeline.chains.push(vec![head, node]);
    }
    chain.push(node);
}

/// Whether `text` can name an element, a pad or a property.
pub fn is_identifier(text: &str) -> bool {
    let is_letter = |c: char| c.is_ascii_alphanumeric() || c == '_';
    text.starts_with(is_letter) && text.chars().all(|c| is_letter(c) || "-%:".contains(c))
}

fn is_caps(text: &str) -> bool {
    text.split_once('/').is_some_and(|(kind, rest)| {
        is_identifier(kind) && rest.starts_with(|c: char| c.is_ascii_alphanumeric())
    })
}
