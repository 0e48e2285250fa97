//! Tells the launcher's own options from the flags and words of the pipeline.

use std::ffi::OsString;

use pyml_catalogue::BACKEND_VARIABLES;
use pyml_host::line;
use pyml_media::limits;

use crate::command::variable;
use crate::failure::Failure;

pub(crate) const USAGE: &str = "\
usage: pyml-launch [--backend gst|g2g] [--dry-run] [--stats] [FLAG...] PIPELINE...
       pyml-launch --list | --doctor | --plugin-path

Runs a pipeline, in gst-launch spelling, as arguments or as one string.

  --backend NAME  gst or g2g; else PYML_BACKEND, else MP_BACKEND, else gst
  --dry-run       print the command on stdout, and do not run it
  --stats         show each element's time, live and in a table at the end
  --list          show the named elements, and what is broken among them
  --doctor        check the installation, and say how to fix each fault
  --plugin-path   print the folder to add to GST_PLUGIN_PATH

Any other flag goes to the program that runs the pipeline.";

/// The flags of `gst-launch-1.0` and of g2g's runners that take the next argument as a value.
const VALUED_FLAGS: [&str; 10] = [
    "-X",
    "--exclude",
    "-p",
    "--prog-name",
    "--gst-debug",
    "--gst-debug-level",
    "--gst-debug-color-mode",
    "--gst-plugin-path",
    "--gst-plugin-load",
    "--trace",
];

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Backend {
    Gst,
    G2g,
}

/// An argument that is not the launcher's own.
pub(crate) enum Word {
    Flag(OsString),
    FlagValue(OsString),
    Pipeline(OsString),
}

pub(crate) enum Request {
    Help,
    List,
    /// With the backend that decides the exit status.
    Doctor(Backend),
    PluginPath,
    Launch {
        backend: Backend,
        dry_run: bool,
        /// In the order given.
        words: Vec<Word>,
    },
}

impl Request {
    pub(crate) fn parse(mut arguments: impl Iterator<Item = OsString>) -> Result<Self, Failure> {
        let (mut backend, mut dry_run, mut rest) = (None, false, Vec::new());
        let mut doctor = false;
        while let Some(argument) = arguments.next() {
            let text = argument.to_str().unwrap_or_default();
            match (text, text.strip_prefix("--backend=")) {
                ("-h" | "--help", _) => return Ok(Self::Help),
                ("--list", _) => return Ok(Self::List),
                ("--plugin-path", _) => return Ok(Self::PluginPath),
                ("--doctor", _) => doctor = true,
                ("--dry-run", _) => dry_run = true,
                ("--backend", _) => backend = Some(arguments.next().unwrap_or_default()),
                (_, Some(name)) => backend = Some(name.into()),
                _ => rest.push(argument),
            }
        }
        let backend = Backend::choose(backend)?;
        if doctor {
            return Ok(Self::Doctor(backend));
        }
        limits::check_pipeline(rest.iter().map(|word| word.as_encoded_bytes()))?;
        let mut words = split_if_one(classify(rest))?;
        if !words.iter().any(|word| matches!(word, Word::Pipeline(_))) {
            return Err(usage_error("there is no pipeline to run"));
        }
        // A muxer writes its index only at the end of the stream.
        if !ends_stream_on_signal(&words) && words.iter().any(Word::has_file_sink) {
            words.insert(0, Word::Flag("-e".into()));
        }
        Ok(Self::Launch { backend, dry_run, words })
    }
}

impl Backend {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Gst => "gst",
            Self::G2g => "g2g",
        }
    }

    fn choose(given: Option<OsString>) -> Result<Self, Failure> {
        let from_variable = |name| Some((name, variable(name)?));
        let chosen = given
            .map(|name| ("--backend", name))
            .or_else(|| BACKEND_VARIABLES.into_iter().find_map(from_variable));
        match chosen {
            None => Ok(Self::Gst),
            Some((_, name)) if name.eq_ignore_ascii_case("gst") => Ok(Self::Gst),
            Some((_, name)) if name.eq_ignore_ascii_case("g2g") => Ok(Self::G2g),
            Some((origin, name)) => Err(usage_error(&format!(
                "unknown backend {name:?} (from {origin}); the backends are gst and g2g"
            ))),
        }
    }
}

impl Word {
    /// Short flags can be joined, as in `-ev`.
    pub(crate) fn is_flag(&self, long: &str, short: Option<char>) -> bool {
        let Self::Flag(flag) = self else { return false };
        let flag = flag.to_string_lossy();
        flag == long || (!flag.starts_with("--") && short.is_some_and(|it| flag.contains(it)))
    }

    fn has_file_sink(&self) -> bool {
        let is_sink = |name: &str| ["filesink", "splitmuxsink"].contains(&name.trim());
        matches!(self, Self::Pipeline(text) if text.to_string_lossy().split('!').any(is_sink))
    }
}

pub(crate) fn ends_stream_on_signal(words: &[Word]) -> bool {
    words.iter().any(|word| word.is_flag("--eos-on-shutdown", Some('e')))
}

impl From<Word> for OsString {
    fn from(word: Word) -> Self {
        let (Word::Flag(text) | Word::FlagValue(text) | Word::Pipeline(text)) = word;
        text
    }
}

fn usage_error(message: &str) -> Failure {
    Failure { message: format!("{message}\n{USAGE}"), exit_status: 2 }
}

fn classify(arguments: impl IntoIterator<Item = OsString>) -> Vec<Word> {
    let mut words = Vec::new();
    for argument in arguments {
        let text = argument.to_string_lossy();
        let name = text.split('=').next().unwrap_or_default();
        let looks_like_flag = name.starts_with('-') && !name.contains(char::is_whitespace);
        words.push(match words.last() {
            Some(Word::Flag(flag)) if VALUED_FLAGS.iter().any(|valued| flag == valued) => {
                Word::FlagValue(argument)
            }
            // As in `offset = -5`.
            Some(Word::Pipeline(last)) if last.as_encoded_bytes().ends_with(b"=") => {
                Word::Pipeline(argument)
            }
            _ if looks_like_flag => Word::Flag(argument),
            _ => Word::Pipeline(argument),
        });
    }
    words
}

fn split_if_one(mut words: Vec<Word>) -> Result<Vec<Word>, Failure> {
    let mut pipeline = words.iter().enumerate().filter_map(|(place, word)| match word {
        Word::Pipeline(text) => Some((place, text)),
        _ => None,
    });
    if let (Some((place, text)), None) = (pipeline.next(), pipeline.next()) {
        let parts = classify(line::split(text)?);
        words.splice(place..=place, parts);
    }
    Ok(words)
}
