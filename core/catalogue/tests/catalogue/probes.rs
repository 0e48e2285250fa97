//! Classes that have to be imported.

use std::fs;
use std::time::Duration;

use pyml_catalogue::{Kind, Value};

use crate::world::*;

const COMPUTED: &str = "n = pyml.Property(len('abc'))";

#[test]
fn what_source_leaves_in_doubt_is_imported_once() {
    let world = World::new();
    world.write("mine/a.py", element("a", COMPUTED));
    world.write(
        "mine/b.py",
        element("b", "n = pyml.Property(1)\n    def __init__(self): self.n = 3"),
    );
    world.write("mine/c.py", element("c", "locals().update(n=pyml.Property(3))"));
    world.write(
        "mine/made.py",
        "import pyml\nBase = type('Base', (pyml.Sink,), {'n': pyml.Property(3)})",
    );
    world.write("mine/d.py", "import made\nclass d(made.Base):\n    ELEMENT = 'd'");
    world.write("mine/e.py", element("e", "n = pyml.Property(1)") + "e.n = pyml.Property(3)");
    let catalogue = world.scan();
    assert_eq!(world.imports(), ["a", "b", "c", "d", "e"]);
    ["a", "b", "c", "d", "e"]
        .iter()
        .for_each(|name| assert_eq!(defaults(&catalogue, name), [Value::Int(3)]));

    world.write("mine/f.py", element("f", ""));
    assert_eq!(world.scan().entries.len(), 6);
    assert!(world.imports().is_empty());
}

#[test]
fn editing_a_helper_imports_its_users_again() {
    let world = World::new();
    world.write("mine/helper.py", "def size(): return 1");
    for name in ["a", "b"] {
        let body = element(name, "n = pyml.Property(helper.size())");
        world.write(&format!("mine/{name}.py"), format!("import helper\n{body}"));
    }
    world.write("mine/c.py", element("c", COMPUTED));
    world.scan();
    world.imports();
    world.write("mine/helper.py", "def size(): return 2");
    assert_eq!(defaults(&world.scan(), "b"), [Value::Int(2)]);
    assert_eq!(world.imports(), ["a", "b"]);
}

#[test]
fn a_module_that_misbehaves_costs_only_itself() {
    let mut world = World::new();
    world.environment.time_limit = Duration::from_secs(3);
    let modules = [
        ("a", "print('{}' * 100000, flush=True); import os; os.write(1, b'x')"),
        ("b", "import sys; sys.stdin.read()"),
        ("c", "import os; os.kill(os.getpid(), 9)"),
        (
            "d",
            "import subprocess as s; p = s.Popen(['sleep', '60']); open('pid', 'w').write(str(p.pid)); p.wait()",
        ),
        ("e", "raise SystemExit(3)"),
        ("f", ""),
    ];
    for (name, first) in modules {
        world.write(&format!("mine/{name}.py"), format!("{first}\n{}", element(name, COMPUTED)));
    }
    let catalogue = world.scan();
    assert_eq!((catalogue.entries.len(), catalogue.problems.len()), (6, 3));
    ["a", "b", "f"].iter().for_each(|name| assert_eq!(defaults(&catalogue, name), [Value::Int(3)]));
    assert_problem(&catalogue, "c.py", "SIGKILL");
    assert_problem(&catalogue, "d.py", "did not finish within 3s");
    let pid = fs::read_to_string(world.path("pid")).unwrap();
    assert_eq!(fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default(), b"");

    world.imports();
    world.write("mine/g.py", element("g", ""));
    assert_problem(&world.scan(), "d.py", "did not finish");
    assert_eq!(world.imports(), ["e"]);
    world.write("mine/d.py", element("d", COMPUTED));
    assert_eq!(defaults(&world.scan(), "d"), [Value::Int(3)]);
}

#[test]
fn an_element_that_lacks_a_package_keeps_all_its_properties() {
    let world = World::new();
    let folder = world.install_modelpipe("modelpipe");
    world.write(
        &format!("{folder}/speech.py"),
        "import backend
from backend import GObject
class Speech(backend.Tunable):
    beams = GObject.Property(type=int, default=5, maximum=8)
    def __init__(self):
        import voices
        self.beams = 6
if backend.BACKEND == 'gst':
    backend.register_gst_element('speech', Speech)",
    );
    let catalogue = world.scan();
    assert_problem(&catalogue, "speech.py", "No module named 'voices'");
    assert_eq!(defaults(&catalogue, "speech"), [1, 5].map(Value::Int));

    world.write("site/voices.py", "");
    let fixed = world.scan();
    assert_eq!(
        (defaults(&fixed, "speech"), &fixed.problems[..]),
        ([1, 6].map(Value::Int).into(), &[][..])
    );
    for catalogue in [catalogue, fixed] {
        let [stride, beams] = properties(&catalogue, "speech") else { panic!() };
        assert_eq!(
            (&*stride.blurb, &stride.kind),
            ("Step", &Kind::int(Some(1), Some(i32::MAX.into())))
        );
        assert_eq!(beams.kind, Kind::int(Some(i32::MIN.into()), Some(8)));
    }
}

#[test]
fn a_getter_is_read_only_unless_its_setter_sets() {
    let world = World::new();
    world.write(
        "mine/a.py",
        "from backend import GObject, register_gst_element
class A:
    def g2g_process(self): pass
    @GObject.Property(type=str)
    def alone(self): 'Told by its docstring'
    @GObject.Property(type=int)
    def refused(self): pass
    @refused.setter
    def refused(self, value): raise ValueError
    @GObject.Property(type=bool)
    def open(self): pass
    @open.setter
    def open(self, value): pass
register_gst_element('a', A)",
    );
    let catalogue = world.scan();
    let [alone, refused, open] = properties(&catalogue, "a") else { panic!() };
    assert_eq!((alone.writable, refused.writable, open.writable), (false, false, true));
    assert_eq!((&*alone.blurb, &open.kind), ("Told by its docstring", &Kind::Bool));
}
