//! Keeps the password of a camera or a server out of messages.

use crate::alerts::without_secrets;
use crate::camera::hide_passwords;

/// `text`, with each address that has a user in it cut down to its scheme, host and port,
/// and no password among its parameters.
///
/// ```
/// let hidden = pyml_companions::without_passwords("cannot open rtsp://me:secret@camera/1 today");
/// assert_eq!(hidden, "cannot open rtsp://***@camera/*** today");
/// ```
pub fn without_passwords(text: &str) -> String {
    let hide = |piece: &str| {
        let word = piece.trim_end();
        match word.split_once("://") {
            Some((before, rest)) if rest.contains('@') && !before.ends_with("file") => {
                format!("{before}://{}{}", without_secrets(rest), &piece[word.len()..])
            }
            _ => piece.into(),
        }
    };
    hide_passwords(text).split_inclusive(char::is_whitespace).map(hide).collect()
}
