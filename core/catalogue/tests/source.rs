//! The catalogue's reader of Python source, with no Python to fall back on.

#[path = "../../../tests/harness/mutations.rs"]
mod mutations;

use std::fs;

use pyml_catalogue::{Catalogue, Environment, Kind, Value};
use pyml_media::error;

use crate::mutations::check_all;

const NATIVE: &str = r#"import enum
import pyml
from subject import *
from . import helper
LOW, HIGH = -1, 2 ** 4
FORMAT = "RGB"
class Grain(enum.Enum):
    COARSE = enum.auto()
    FINE = 7
class Base(pyml.Transform):
    size = pyml.Property(3, minimum=LOW, maximum=HIGH * 2, blurb="Size")
    grain = pyml.Property(Grain.FINE)
class Blur(Base):
    """Blurs."""
    ELEMENT = "blur"
    INPUT_CAPS = f"video/x-raw,format={FORMAT},width={HIGH}"
    size = 5
    gain = pyml.Property(0.5 / 2, minimum=0, readonly=True)
    def process(self, frame): ...
"#;

const REGISTERED: &str = r#"import backend
from backend import GObject
try:
    from gi.repository import Gst
except ImportError:
    pass
class Talk:
    rate = GObject.Property(type=int, default=1, minimum=0, maximum=9)
    if backend.BACKEND == "gst":
        __gsttemplates__ = (Gst.PadTemplate.new("sink", 1, 2, Gst.Caps("video/x-raw,format=RGB")),)
    @GObject.Property(type=str)
    def name(self): "Its name."
    @name.setter
    def name(self, value): raise ValueError
    def __init__(self): self.rate = 2
    def g2g_process(self): ...
backend.register_gst_element("mp_talk", Talk)
"#;

fn scan(source: &str) -> Catalogue {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("subject.py");
    fs::write(&path, source).unwrap();
    // The scan would wait for a file that is this new to settle.
    for path in [&path, folder.path()] {
        fs::File::open(path).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    }
    let variables = [("PYML_PATH".into(), folder.path().into())].into();
    let environment = Environment { variables, ..Environment::of_process() };
    Catalogue::scan_in(&environment, &Err(error!(Interpreter, "none")), folder.path())
}

fn has_problem(catalogue: &Catalogue, words: &str) -> bool {
    catalogue.problems.iter().any(|problem| problem.message.contains(words))
}

#[test]
fn what_is_read_can_be_declared_to_a_backend() {
    let words =
        ["class ", "lambda: ", "f'{", "not ", "del ", "Base", "Grain", "None", "True", "**"];
    let mut elements = 0;
    check_all(400, &[NATIVE, &REGISTERED.replace("from gi.", "from no.")], &words, |text| {
        let catalogue = scan(text);
        assert!(!has_problem(&catalogue, "the scan failed"));
        elements += catalogue.entries.len();
        for spec in catalogue.entries.iter().flat_map(|entry| &entry.description.properties) {
            assert!(match (&spec.kind, &spec.default) {
                (Kind::Int { min, max }, Value::Int(it)) => (min..=max).contains(&it),
                (Kind::Float { min, max }, Value::Float(it)) => (min..=max).contains(&it),
                (Kind::Enum(all), Value::Str(it)) => all.iter().any(|one| one.member == *it),
                (Kind::Bool, Value::Bool(_)) | (Kind::Str, Value::Str(_) | Value::None) => true,
                _ => false,
            });
        }
    });
    assert!(elements > 50);
}

fn numbered(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|number| line(number) + "\n").collect()
}

#[test]
fn chains_of_operators_in_nested_brackets_add_up() {
    let nested = format!("{}1{}", "(".repeat(400), format!("{})", "+1".repeat(500)).repeat(400));
    assert!(has_problem(&scan(&format!("ELEMENT = {nested}")), "levels of nesting"));
}

#[test]
fn a_small_file_cannot_describe_a_vast_catalogue() {
    let heirs = numbered(3000, |n| format!("class C{n}(Base): ELEMENT = 'c{n}'"));
    let long = "x".repeat(500_000);
    for body in [
        numbered(3000, |n| format!("    p{n} = pyml.Property(1)")),
        format!("    p = pyml.Property('{long}')\n"),
        format!("    p = pyml.Property(1, blurb='{long}')\n"),
    ] {
        let catalogue = scan(&format!("import pyml\nclass Base(pyml.Sink):\n{body}{heirs}"));
        assert!(catalogue.entries.is_empty() && has_problem(&catalogue, "steps to read"));
    }
}

#[test]
fn many_copies_of_a_text_and_many_star_imports_are_read() {
    let long = format!("a = '{}'\n{}", "x".repeat(1 << 20), "b = a\n".repeat(50_000));
    for start in [long, "from enum import *\na = b\n".repeat(30_000)] {
        assert_eq!(scan(&format!("{start}{NATIVE}")).entries.len(), 1);
    }
}
