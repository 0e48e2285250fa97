//! From a word to what a shell reads as that word.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

/// `word` as a POSIX shell must be given it.
pub(crate) fn quote(word: &OsStr) -> Vec<u8> {
    let bytes = word.as_bytes();
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"%+,-./:=@_".contains(byte);
    // A shell gives a lone `!` a meaning only ahead of a command.
    if bytes == b"!" || (!bytes.is_empty() && bytes.iter().all(is_plain)) {
        return bytes.into();
    }
    let pieces: Vec<_> = bytes.split(|byte| *byte == b'\'').collect();
    [b"'", &pieces.join(&b"'\\''"[..])[..], b"'"].concat()
}
