//! From one string to words.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

/// Splits as a shell does, with no expansion. Quotes count only in a word that
/// opens one at its start or its value's, so `it's` and bare JSON stay whole.
pub fn split(line: &OsStr) -> Result<Vec<OsString>, String> {
    let mut bytes = line.as_bytes().iter().copied().peekable();
    let mut words = Vec::new();
    let mut word: Option<Vec<u8>> = None;
    let (mut quote, mut has_quotes) = (None, false);
    let (mut is_json, mut in_json_text) = (false, false);
    while let Some(byte) = bytes.next() {
        let escapes = |next: &u8| quote.is_none() || b"\"\\\n".contains(next);
        is_json |=
            b"{[".contains(&byte) && !has_quotes && word.is_some() && awaits_text(word.as_deref());
        match byte {
            _ if in_json_text || (is_json && byte == b'"') => {
                in_json_text ^= byte == b'"';
                let escaped = bytes.next_if(|_| byte == b'\\');
                word.get_or_insert_default().extend([byte].into_iter().chain(escaped));
            }
            b'\\' if quote != Some(b'\'') => match bytes.next_if(escapes) {
                Some(b'\n') => {}
                next => word.get_or_insert_default().push(next.unwrap_or(byte)),
            },
            _ if quote == Some(byte) => quote = None,
            b'"' | b'\'' if quote.is_none() && (has_quotes || awaits_text(word.as_deref())) => {
                (quote, has_quotes) = (Some(byte), true);
                word.get_or_insert_default();
            }
            _ if quote.is_none() && byte.is_ascii_whitespace() => {
                words.extend(word.take());
                (has_quotes, is_json) = (false, false);
            }
            _ => word.get_or_insert_default().push(byte),
        }
    }
    if let Some(quote) = quote.or(in_json_text.then_some(b'"')) {
        return Err(format!("the pipeline has a {} that is never closed", char::from(quote)));
    }
    Ok(words.into_iter().chain(word).map(OsString::from_vec).collect())
}

fn awaits_text(word: Option<&[u8]>) -> bool {
    // From the end, so that a word of many quotes is not read again for each.
    word.is_none_or(|word| {
        word.strip_suffix(b"=").is_some_and(|name| !name.iter().rev().any(|byte| *byte == b'='))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_group_only_where_a_word_or_value_begins() {
        let line = r#"a b="c \"d\"" 'e f'\''g' h=it's i={"j":1} k=\
l\ m "" n='o\p'"#;
        let words = ["a", r#"b=c "d""#, "e f'g", "h=it's", r#"i={"j":1}"#, "k=l m", "", r"n=o\p"];
        assert_eq!(split(line.as_ref()).unwrap(), words);
    }

    #[test]
    fn an_open_quote_is_refused() {
        assert!(split("a b='c".as_ref()).is_err());
    }
}
