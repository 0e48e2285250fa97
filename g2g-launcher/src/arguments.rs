//! What the command line asks for.

use std::ffi::OsString;

pub(crate) const USAGE: &str = "\
usage: pyml-g2g [OPTION...] ELEMENT [NAME=VALUE...] ! ELEMENT ...
       pyml-g2g --inspect [--json] [ELEMENT]
       pyml-g2g --inspect pyelement|pysink|pysrc|pyaggregator module=MODULE [class=CLASS]
       pyml-g2g --docgen [FILE]
       pyml-g2g --mcp

  -q, --quiet            print no progress and no statistics
      --threads          give each element a thread of its own
  -e, --eos-on-shutdown  on Ctrl-C or SIGTERM, end the stream and let the elements drain
  -m, --messages         print each record on the bus, such as a class's post()
      --stats            show each element's time, live and in a table at the end
      --trace FILE       write a Perfetto trace
      --check            build the pipeline, but run nothing and start no Python";

#[derive(Debug, Default)]
pub(crate) struct Options {
    pub(crate) quiet: bool,
    pub(crate) threads: bool,
    pub(crate) eos_on_shutdown: bool,
    pub(crate) messages: bool,
    pub(crate) stats: bool,
    pub(crate) trace: Option<String>,
}

#[derive(Debug)]
pub(crate) enum Command {
    Help,
    Inspect(Vec<String>),
    InspectClass { element: String, module: String, class: Option<String> },
    Docgen(Option<String>),
    Mcp,
    Check(String),
    Run(String, Options),
}

impl Command {
    pub(crate) fn parse(arguments: impl Iterator<Item = OsString>) -> Result<Self, String> {
        let text =
            |word: OsString| word.into_string().map_err(|word| format!("{word:?} is not UTF-8"));
        let mut words = arguments.map(text).collect::<Result<Vec<_>, _>>()?.into_iter().peekable();
        let (mut options, mut only_checks) = (Options::default(), false);
        while let Some(flag) = words.next_if(|word| word.starts_with('-')) {
            match flag.as_str() {
                "-h" | "--help" => return Ok(Self::Help),
                "--inspect" => return inspection(words.collect()),
                "--docgen" => return Ok(Self::Docgen(words.next())),
                "--mcp" => return Ok(Self::Mcp),
                "--check" => only_checks = true,
                "-q" | "--quiet" => options.quiet = true,
                "--threads" => options.threads = true,
                "-e" | "--eos-on-shutdown" => options.eos_on_shutdown = true,
                "-m" | "--messages" => options.messages = true,
                "--stats" => options.stats = true,
                "--trace" => options.trace = Some(words.next().ok_or("--trace needs a file")?),
                // gst-launch has these, so a pipeline that is pasted from there still runs.
                "-v" | "--verbose" | "-t" | "--tags" | "-f" | "--no-fault" => {}
                _ => eprintln!("pyml-g2g: ignoring the unknown option {flag}"),
            }
        }
        let pipeline = words.collect::<Vec<_>>().join(" ");
        match (pipeline.trim().is_empty(), only_checks) {
            (true, _) => Err("no pipeline was given".into()),
            (false, true) => Ok(Self::Check(pipeline)),
            (false, false) => Ok(Self::Run(pipeline, options)),
        }
    }
}

fn inspection(words: Vec<String>) -> Result<Command, String> {
    let (element, properties) = match &words[..] {
        [element, properties @ ..] if !element.starts_with('-') && !properties.is_empty() => {
            (element.clone(), properties)
        }
        _ => return Ok(Command::Inspect(words)),
    };
    let (mut module, mut class) = (None, None);
    for property in properties {
        match property.split_once('=') {
            Some(("module", value)) => module = Some(value.into()),
            Some(("class", value)) => class = Some(value.into()),
            _ => return Err(format!("--inspect takes module= and class=, not {property}")),
        }
    }
    Ok(Command::InspectClass { element, module: module.ok_or("--inspect needs module=")?, class })
}
