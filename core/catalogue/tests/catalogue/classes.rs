//! What source alone tells of a class.

use std::time::{Duration, Instant};

use pyml_catalogue::{Convention, Kind, Role, Value};

use crate::world::*;

#[test]
fn a_literal_class_is_described_without_importing_it() {
    let world = World::new();
    world.write(
        "mine/blur.py",
        r#"
import enum
from pyml import Property as Knob, Sink

RATE = 8 * 1000

class Edge(enum.Enum):
    SOFT = enum.auto()
    VERY_HARD = 7

class Blur(Sink):
    """Blurs.

    Twice.
    """
    ELEMENT: str = "blur"
    INPUT_CAPS = f"audio/x-raw,rate={RATE}" + ",channels=1"
    TABLE = {1: 2}
    size = Knob(15, minimum=-1, maximum=99, blurb="Kernel " "size")
    gain = Knob(default=0.5, maximum=1)
    edge = Knob(Edge.VERY_HARD)
    seen = Knob(False, readonly=True)

    def __init__(self):
        self.history = [self.size]

class Unnamed(Blur): pass
class Iron:
    ELEMENT = "Fe"
"#,
    );
    let catalogue = world.scan();
    assert_eq!((names(&catalogue), &catalogue.problems[..]), (vec!["blur"], &[][..]));
    assert!(world.imports().is_empty());

    let blur = entry(&catalogue, "blur");
    assert_eq!(blur.module, world.path("mine/blur.py").to_str().unwrap());
    let class = &blur.description.class;
    assert_eq!((&*class.name, &*class.doc), ("Blur", "Blurs.\n\nTwice."));
    assert_eq!(
        (class.role, class.convention, class.writes_pixels),
        (Role::Sink, Convention::Pyml, false)
    );
    assert_eq!(class.input_caps.as_deref(), Some("audio/x-raw,rate=8000,channels=1"));
    let [size, gain, edge, seen] = properties(&catalogue, "blur") else { panic!() };
    assert_eq!((&size.kind, &*size.blurb), (&Kind::int(Some(-1), Some(99)), "Kernel size"));
    assert_eq!((&gain.kind, &gain.default), (&Kind::float(None, Some(1.0)), &Value::Float(0.5)));
    assert_eq!(
        edge.kind,
        Kind::enumeration(vec![("SOFT".into(), Some(1)), ("VERY_HARD".into(), Some(7))])
    );
    assert_eq!(edge.default, Value::Str("VERY_HARD".into()));
    assert!(size.writable && !seen.writable);
}

#[test]
fn each_constant_is_inherited_across_files_in_resolution_order() {
    let world = World::new();
    world.write("mine/kit/__init__.py", "from .sides import *\nfrom . import root");
    world.write(
        "mine/kit/root.py",
        "import pyml as p
class Root(p.Transform):
    INPUT_CAPS = OUTPUT_CAPS = 'root/x'
    a = p.Property(1)
    b = p.Property(2)",
    );
    world.write(
        "mine/kit/sides.py",
        "from pyml import *
from . import root
class Left(root.Root):
    READS_PIXELS = False
    c = Property(3)
class Right(root.Root):
    OUTPUT_CAPS = 'right/x'
    READS_PIXELS = True
    a = Property(10)
    def process_batch(self, frames): pass",
    );
    world.write(
        "mine/kit/deep/__init__.py",
        "import kit.sides\nfrom .. import Right as R\nclass Leaf(kit.sides.Left, R):\n    ELEMENT = 'leaf'\n    b = 20",
    );
    let catalogue = world.scan();
    let class = &entry(&catalogue, "leaf").description.class;
    assert_eq!(entry(&catalogue, "leaf").module, "kit.deep");
    assert_eq!(
        (class.input_caps.as_deref(), class.output_caps.as_deref()),
        (Some("root/x"), Some("right/x"))
    );
    assert!(class.batches && !class.reads_pixels);
    assert_eq!(defaults(&catalogue, "leaf"), [10, 20, 3].map(Value::Int));
    assert!(world.imports().is_empty());
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let world = World::new();
    let plain =
        "import pyml\nclass A(pyml.Sink):\n    '''Café.\n\n    Two.'''\n    ELEMENT = 'a'\n";
    world.write("mine/a.py", plain);
    let expected = world.scan().entries;
    assert_eq!(expected.len(), 1);
    let latin1 = format!("# coding: latin-1\n{plain}").chars().map(|c| c as u8).collect();
    let windows = format!("\u{feff}\n\n{plain}").replace('\n', "\r\n");
    for saved in [windows.into_bytes(), plain.replace("    ", "\t").trim().into(), latin1] {
        world.write("mine/a.py", saved);
        let catalogue = world.scan();
        assert_eq!((&catalogue.entries, &catalogue.problems[..]), (&expected, &[][..]));
    }
}

#[test]
fn a_file_that_declares_nothing_is_not_parsed() {
    let world = World::new();
    world.write("mine/notes.py", "N_ELEMENTS = ((( not Python");
    assert_eq!(world.scan().problems, []);
}

#[test]
fn huge_and_deep_files_are_refused_quickly() {
    let world = World::new();
    world.write("mine/good.py", element("good", &format!("TABLE = [{}]", "-1, ".repeat(5000))));
    world.write(
        "mine/edge.py",
        element("edge", &format!("X = {}1{}", "(".repeat(990), ",)".repeat(990))),
    );
    world.write("mine/huge.py", element("huge", &"#".repeat(3 << 20)));
    let deep = ["(", "(]", "-", "1+", "a.", "lambda a, b: ", "f'{", "not ", "1 if 1 else ", "a()"];
    for (index, piece) in deep.iter().enumerate() {
        world.write(
            &format!("mine/deep{index}.py"),
            element("deep", &format!("x = {}1", piece.repeat(100_000))),
        );
    }
    let start = Instant::now();
    let catalogue = world.scan();
    assert!(start.elapsed() < Duration::from_secs(5));
    assert_eq!(names(&catalogue), ["edge", "good"]);
    assert_problem(&catalogue, "huge.py", "limit of 2 MiB");
    (0..deep.len()).for_each(|index| {
        assert_problem(&catalogue, &format!("deep{index}.py"), "levels of nesting")
    });
}

#[test]
fn cycles_and_long_chains_end() {
    let mut world = World::new();
    world.interpreter = Err(pyml_media::error!(Interpreter, "none"));
    world.write("mine/a.py", "from b import *\nfrom b import B\nclass A(B, C):\n    ELEMENT = 'a'");
    world.write("mine/b.py", "from a import *\nfrom a import A\nclass B(A): pass");
    let doubling = format!("x = 'x'\n{}", "x = x + x\n".repeat(20_000));
    world.write("mine/c.py", doubling + &element("c", "INPUT_CAPS = x"));
    let heirs = "class d(d): pass\n".repeat(20_000);
    world.write("mine/d.py", element("d", "") + &heirs + "class d(d):\n    ELEMENT = 'd'");
    assert_eq!(names(&world.scan()), ["c"]);
}

#[test]
fn a_name_is_valid_and_has_one_owner() {
    let world = World::new();
    world.write("mine/a.py", element("same", ""));
    world.write("mine/b.py", element("same", ""));
    world.write("mine/c.py", element("pysink", "") + &element("c", "ELEMENT = 'two words'"));
    world.write("mine/d.py", element("d", "ELEMENT = input()"));
    let catalogue = world.scan();
    assert_eq!(names(&catalogue), ["same"]);
    assert_problem(&catalogue, "b.py", "a.py has that name");
    assert_problem(&catalogue, "c.py", "pyml's own");
    assert_problem(&catalogue, "c.py", "only letters");
    assert_problem(&catalogue, "d.py", "not constant text");
}

#[test]
fn registered_classes_follow_the_g2g_convention() {
    let world = World::new();
    world.install_modelpipe("modelpipe");
    world.write(
        "mine/mine.py",
        r#"
import backend
from backend import GObject, register_gst_element as register
NAME = "talk"
if backend.BACKEND == "gst":
    from gi.repository import Gst
    FOUR = Gst.Caps.from_string("video/x-raw(memory:CUDAMemory),format=RGBA; video/x-raw,format=RGBA")

class Draw(backend.VideoTransform):
    DRAWS_ON_DEVICE_FRAMES = True
    if backend.BACKEND == "gst":
        sink = Gst.PadTemplate.new("sink", 0, 0, FOUR.copy())
        __gsttemplates__ = (sink, Gst.PadTemplate.new("text_src", 0, 0, None))
class Heir(Draw): pass
class Look(backend.VideoTransform):
    count = GObject.Property(type=int, default=2, blurb="Count", flags=GObject.ParamFlags.READABLE)
class Talk(backend.BaseAggregator):
    INPUT_CAPS = "text/x-raw"
class Store(backend.BaseSink):
    NAME = "store"
    READS_PIXELS = False
class Make:
    def g2g_produce(self): pass
class Raw(Gst.Element): pass

if backend.BACKEND == "gst":
    register("heir", Heir)
    register(cls=Look, name="look")
    register(NAME, Talk)
    register(Store.NAME, Store)
    register("make", Make)
    register("raw", Raw)
"#,
    );
    let catalogue = world.scan();
    assert_eq!(names(&catalogue), ["heir", "look", "make", "store", "talk"]);
    assert_problem(&catalogue, "mine.py", "raw (Raw) is left out: it needs PyGObject");
    assert!(world.imports().is_empty());

    let class = |name| &entry(&catalogue, name).description.class;
    assert!(class("heir").device_frames);
    assert_eq!(class("heir").input_caps.as_deref(), Some("video/x-raw,format=RGBA"));
    assert_eq!(
        class("look").input_caps.as_deref(),
        Some("video/x-raw,format={RGB,RGBA,ARGB,BGRA,ABGR}")
    );
    assert!(class("look").batches && !class("talk").batches);
    assert_eq!((class("store").role, &class("store").input_caps), (Role::Sink, &None));
    assert_eq!((class("make").role, class("make").convention), (Role::Source, Convention::G2g));
    let count = &properties(&catalogue, "look")[0];
    assert_eq!(
        (&count.kind, count.writable),
        (&Kind::int(Some(i32::MIN.into()), Some(i32::MAX.into())), false)
    );
}
