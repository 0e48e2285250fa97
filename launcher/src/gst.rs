//! The GStreamer backend: the words as they are, in an environment that has our plugin.

use std::env;
use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::path::PathBuf;

use pyml_catalogue::{CLAIM_TRACER, SIGTERM_TRACER, has_modelpipe_prefix, installation, locate};
use pyml_host::progress;
use pyml_host::stats::display;

use crate::arguments::{Word, ends_stream_on_signal};
use crate::command::{Command, variable};
use crate::failure::{Failure, refuse};

pub(crate) const PROGRAM: &str = "gst-launch-1.0";

pub(crate) fn plugin_folder() -> PathBuf {
    installation::package().join("gstreamer-1.0")
}

/// GStreamer reads the plain name only when the versioned one is unset.
pub(crate) fn path_variables() -> impl Iterator<Item = &'static str> {
    let versioned = ["GST_PLUGIN_PATH_1_0"].into_iter().filter(|name| env::var_os(name).is_some());
    versioned.chain(["GST_PLUGIN_PATH"])
}

/// One of GStreamer's programs, with our plugin on its path.
pub(crate) fn with_plugin(program: &str, words: Vec<OsString>) -> Result<Command, Failure> {
    let mut command = Command::new(program, words);
    path_variables().try_for_each(|name| command.prepend(name, [plugin_folder()]))?;
    Ok(command)
}

/// GStreamer's parser keeps a value's spaces, but ends it at a line break, a tab or a space between
/// double quotes, takes a `!` for a value that is empty, and drops the backslashes of JSON.
fn quote_values(words: &mut [OsString]) {
    // A backslash ahead of the first quote is meant for the parser.
    let is_escaped_json = |value: &str| {
        let parts = value.split_once('"').filter(|_| value.starts_with(['{', '[']));
        parts.is_some_and(|(start, rest)| !start.ends_with('\\') && rest.contains('\\'))
    };
    let has_quoted_space = |value: &str| {
        let mut quoted = value.split('"').skip(1).step_by(2);
        !value.starts_with('\'') && quoted.any(|text| text.contains(' '))
    };
    for place in 0..words.len() {
        let is_last = words.get(place + 1).is_none_or(|next| next == "!");
        let is_name = |it: &str| it.chars().all(|c| c.is_ascii_alphanumeric() || "-_:".contains(c));
        if let Some((name, value)) = words[place].to_str().and_then(|word| word.split_once('='))
            && name.starts_with(char::is_alphabetic)
            && is_name(name)
            && !value.starts_with('"')
            && (value.contains(['\n', '\r', '\t'])
                || (value.is_empty() && is_last)
                || has_quoted_space(value)
                || is_escaped_json(value))
        {
            let value = value.replace('\\', "\\\\").replace('"', "\\\"");
            words[place] = format!("{name}=\"{value}\"").into();
        }
    }
}

pub(crate) fn command(mut words: Vec<Word>) -> Result<Command, Failure> {
    if locate(PROGRAM.as_ref()).is_none() {
        refuse!("{PROGRAM} is not on PATH; install GStreamer's tools, or use --backend g2g");
    }
    let stats = words.iter_mut().filter_map(|word| match word {
        Word::Flag(flag) if flag == "--stats" => Some(flag),
        _ => None,
    });
    // Its own live line would overwrite ours.
    let wants_stats = stats.map(|flag| *flag = "--no-position".into()).count() > 0;
    let is_quiet =
        |it: &Word| it.is_flag("--no-position", None) || it.is_flag("--quiet", Some('q'));
    let shows_progress = io::stderr().is_terminal() && !words.iter().any(is_quiet);
    words.splice(..0, shows_progress.then(|| Word::Flag("--no-position".into())));
    let ends_stream = ends_stream_on_signal(&words);
    let mut words: Vec<OsString> = words.into_iter().map(OsString::from).collect();
    quote_values(&mut words);
    let names_modelpipe =
        words.iter().any(|word| word.to_string_lossy().split('!').any(has_modelpipe_prefix));

    let mut command = with_plugin(PROGRAM, words)?;
    let ours = [
        names_modelpipe.then_some(CLAIM_TRACER),
        wants_stats.then_some(display::TRACER),
        shows_progress.then_some(progress::TRACER),
        ends_stream.then_some(SIGTERM_TRACER),
    ];
    let mut tracers: Vec<_> = ours.into_iter().flatten().map(OsString::from).collect();
    if !tracers.is_empty() {
        tracers.extend(variable("GST_TRACERS"));
        command.set("GST_TRACERS", tracers.join(";".as_ref()));
    }
    Ok(command)
}
