//! Random property values go through the launcher, and then through g2g's own parser.

use std::future::{Ready, ready};
use std::process::Command;

use g2g_core::runtime::{LaunchFactory, Registry, parse_element};
use g2g_core::{
    AsyncElement, Caps, ConfigureOutcome, G2gError, OutputSink, PipelinePacket, PropError,
    PropValue, PropertySpec,
};

const LAUNCHER: &str = env!("CARGO_BIN_EXE_pyml-launch");
const SEEDS: u64 = 40;
const VALUES_PER_LINE: usize = 100;

const PIECES: [&str; 36] = [
    " ",
    "\t",
    "\n",
    "\u{a0}",
    "\"",
    "'",
    "\\",
    "\\\\",
    "!",
    " ! ",
    "#",
    "=",
    ",",
    ";",
    ":",
    ".",
    "/",
    "(",
    ")",
    "{",
    "}",
    "[",
    "$HOME",
    "`",
    "*",
    "~",
    "-",
    "--dry-run",
    "_",
    "a",
    "py::",
    "0",
    "t.",
    "video/x-raw",
    "größe",
    "은🙂",
];

/// Takes any property, as a generic host does.
#[derive(Default)]
struct Recorder(Vec<(String, PropValue)>);

impl AsyncElement for Recorder {
    type ProcessFuture<'a> = Ready<Result<(), G2gError>>;

    fn intercept_caps(&self, upstream: &Caps) -> Result<Caps, G2gError> {
        Ok(upstream.clone())
    }

    fn configure_pipeline(&mut self, _: &Caps) -> Result<ConfigureOutcome, G2gError> {
        Ok(ConfigureOutcome::Accepted)
    }

    fn process(&mut self, _: PipelinePacket, _: &mut dyn OutputSink) -> Self::ProcessFuture<'_> {
        ready(Ok(()))
    }

    fn properties(&self) -> &'static [PropertySpec] {
        const ANY: &[PropertySpec] = &[PropertySpec::undeclared("")];
        ANY
    }

    fn set_property(&mut self, name: &str, value: PropValue) -> Result<(), PropError> {
        self.0.push((name.into(), value));
        Ok(())
    }

    fn get_property(&self, name: &str) -> Option<PropValue> {
        self.0.iter().find(|(key, _)| key == name).map(|(_, value)| value.clone())
    }
}

/// With `echo` as the runner, whose output is the text that a real one parses.
fn stdout_of(program: &str, arguments: &[String]) -> String {
    let output = Command::new(program)
        .args(arguments)
        .envs([("PYML_BACKEND", "g2g"), ("G2G_LAUNCH", "echo")])
        .env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"))
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// `launch` is given the words of a line, in which `spell` wrote each value.
fn assert_values_survive(spell: fn(&str) -> String, launch: fn(Vec<String>) -> String) {
    let mut registry = Registry::new();
    registry.register_launch(LaunchFactory::new("pyelement", Vec::new(), || {
        Box::new(Recorder::default())
    }));
    for seed in 0..SEEDS {
        let mut random = fastrand::Rng::with_seed(seed);
        let values: Vec<String> = (0..VALUES_PER_LINE)
            .map(|_| (0..random.usize(..7)).map(|_| random.choice(PIECES).unwrap()).collect())
            .collect();
        let properties =
            values.iter().enumerate().map(|(n, v)| format!("py::key_{n}={}", spell(v)));
        let line = launch(["pyelement".into()].into_iter().chain(properties).collect());

        let element = parse_element(&registry, line.strip_prefix("--threads ").unwrap()).unwrap();
        for (n, value) in values.into_iter().enumerate() {
            let received = element.get_property(&format!("key-{n}"));
            assert_eq!(received, Some(PropValue::Str(value)), "seed {seed}");
        }
    }
}

fn double_quoted(value: &str) -> String {
    format!("\"{}\"", value.replace('\\', r"\\").replace('"', "\\\""))
}

/// Double quotes round a whole value are gst-launch's syntax, so such a value needs them twice.
fn as_argument(value: &str) -> String {
    if value.starts_with('"') && value.ends_with('"') { double_quoted(value) } else { value.into() }
}

#[test]
fn a_value_in_an_argument_survives() {
    assert_values_survive(as_argument, |words| stdout_of(LAUNCHER, &words));
}

#[test]
fn a_value_in_double_quotes_survives() {
    assert_values_survive(double_quoted, |words| stdout_of(LAUNCHER, &words));
}

#[test]
fn a_value_in_one_string_survives() {
    assert_values_survive(
        |value| format!("'{}'", as_argument(value).replace('\'', r"'\''")),
        |words| stdout_of(LAUNCHER, &[words.join(" ")]),
    );
}

#[test]
fn a_value_survives_the_printed_command_and_a_shell() {
    assert_values_survive(as_argument, |words| {
        let command = stdout_of(LAUNCHER, &[vec!["--dry-run".into()], words].concat());
        stdout_of("sh", &["-c".into(), command])
    });
}
