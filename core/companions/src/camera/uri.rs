//! A camera's URI, whose password is kept apart from all that is shown.

use percent_encoding::percent_decode_str;
use pyml_media::{Result, error};

const HIDDEN: &str = "***";
/// How the names of parameters that hold a secret end.
const SECRET_NAMES: [&str; 7] =
    ["password", "passwd", "pass", "passphrase", "pwd", "token", "secret"];
/// What these hold arrives faster than it plays.
const RECORDINGS: [&str; 7] = ["m3u8", "mp4", "m4v", "mov", "mkv", "webm", "avi"];

#[derive(Clone)]
pub struct CameraUri {
    /// In lower case.
    pub scheme: String,
    /// As it was given.
    pub whole: String,
    /// Without the user and the password.
    pub address: String,
    /// The user and the password, with their escapes undone.
    pub credentials: Option<(String, String)>,
}

impl CameraUri {
    pub fn parse(text: &str) -> Result<Self> {
        let is_scheme = |(scheme, rest): &(&str, &str)| {
            scheme.starts_with(|c: char| c.is_ascii_alphabetic())
                && scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
                && !rest.is_empty()
        };
        // The text is not repeated, since a password in it could not be found.
        let (scheme, rest) = text.split_once("://").filter(is_scheme).ok_or_else(|| {
            error!(Property, "set uri to a whole URI, such as rtsp://user:password@host/path")
        })?;
        let scheme = scheme.to_ascii_lowercase();
        let (user_info, host) = split_user_info(rest);
        let credentials = user_info.map(|both| {
            let (user, password) = both.split_once(':').unwrap_or((both, ""));
            (unescaped(user), unescaped(password))
        });
        let (whole, address) = (format!("{scheme}://{rest}"), format!("{scheme}://{host}"));
        Ok(Self { scheme, whole, address, credentials })
    }

    pub fn shown(&self) -> String {
        hide_passwords(&self.whole)
    }

    /// Another program's `text`, which may quote this URI, without its secrets.
    pub fn hide_in(&self, text: &str) -> String {
        hide_passwords(&text.replace(&self.whole, &self.shown()))
    }

    pub(super) fn uses_tls(&self) -> bool {
        self.scheme == "https" || self.scheme.starts_with("rtsps")
    }

    /// Whether frames must be held back until their times, since no camera paces them.
    pub fn is_recording(&self) -> bool {
        let path = self.address.split(['?', '#']).next().unwrap_or_default().to_lowercase();
        let has_extension = path.rsplit_once('.').is_some_and(|it| RECORDINGS.contains(&it.1));
        self.scheme == "file" || (self.scheme.starts_with("http") && has_extension)
    }
}

/// People leave `@`, `/` and `#` in a password unescaped, so it ends at the last `@`.
fn split_user_info(rest: &str) -> (Option<&str>, &str) {
    let authority = rest.split(['/', '?']).next().unwrap_or_default();
    let is_port = |port: &str| port.parse::<u16>().is_ok() || port.ends_with(']');
    let is_only_host =
        !authority.contains('@') && authority.rsplit_once(':').is_none_or(|it| is_port(it.1));
    match rest.rsplit_once('@') {
        Some((user_info, host)) if !is_only_host => (Some(user_info), host),
        _ => (None, rest),
    }
}

fn unescaped(text: &str) -> String {
    percent_decode_str(text).decode_utf8().map_or_else(|_| text.into(), String::from)
}

/// `text` without the passwords of its URIs, whether ahead of the host or as parameters.
pub fn hide_passwords(text: &str) -> String {
    let mut parts = text.split("://");
    let start = parts.next().map(String::from);
    let hidden = parts.map(|part| hide_parameters(&hide_user_info(part)));
    start.into_iter().chain(hidden).collect::<Vec<_>>().join("://")
}

/// `text` follows a `://`. A password may have spaces, so only the next element ends it for sure.
fn hide_user_info(text: &str) -> String {
    let uri = text.split(" ! ").next().filter(|uri| !uri.starts_with('/')).unwrap_or_default();
    match uri.find(':').zip(uri.rfind('@')) {
        Some((colon, at)) if colon < at && !uri[..colon].contains(' ') => {
            format!("{}:{HIDDEN}{}", &text[..colon], &text[at..])
        }
        _ => text.into(),
    }
}

fn hide_parameters(text: &str) -> String {
    let (mut uri, rest) = text.split_at(text.find(char::is_whitespace).unwrap_or(text.len()));
    let mut shown = String::new();
    while let Some((before, after)) = uri.split_once('=') {
        shown.extend([before, "="]);
        uri = after;
        if SECRET_NAMES.iter().any(|name| before.to_ascii_lowercase().ends_with(name)) {
            shown.push_str(HIDDEN);
            uri = &after[after.find('&').unwrap_or(after.len())..];
        }
    }
    shown + uri + rest
}
