//! The GStreamer backend: the words as they are, in an environment that has our plugin.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;

use pyml_host::catalogue::{CLAIM_TRACER, has_modelpipe_prefix};
use pyml_host::{loader, locate};

use crate::arguments::Word;
use crate::command::{Command, variable};
use crate::failure::{Failure, refuse};

pub(crate) const PROGRAM: &str = "gst-launch-1.0";

pub(crate) fn plugin_folder() -> PathBuf {
    loader::package().join("gstreamer-1.0")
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

pub(crate) fn command(words: Vec<Word>) -> Result<Command, Failure> {
    if locate(PROGRAM.as_ref()).is_none() {
        refuse!("{PROGRAM} is not on PATH; install GStreamer's tools, or use --backend g2g");
    }
    let words: Vec<OsString> = words.into_iter().map(OsString::from).collect();
    let names_modelpipe =
        words.iter().any(|word| word.to_string_lossy().split('!').any(has_modelpipe_prefix));

    let mut command = with_plugin(PROGRAM, words)?;
    if names_modelpipe {
        let mut tracers = OsString::from(CLAIM_TRACER);
        if let Some(others) = variable("GST_TRACERS") {
            tracers.extend([";".into(), others]);
        }
        command.set("GST_TRACERS", tracers);
    }
    Ok(command)
}
