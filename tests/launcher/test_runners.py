"""Which program runs a g2g line, and what g2g's own runner is given."""

import shutil
from pathlib import Path

import pytest

from tests.harness import modelpipe

LINE = "videotestsrc ! fakesink"
RGB = "video/x-raw,format=RGB"
WHOLE = f"{RGB},width=8,height=8,framerate=1/1"

# `{Name}` stands for the module and class.
SPELT = {
    "a ! video/x-raw,width=8 ! mp_either name=e ! mp_store": (
        "a ! video/x-raw,width=8,format=RGBA ! pyelement {Either} name=e ! pysink {Store}"
    ),
    f"a ! {RGB} ! mp_either ! mp_store": (
        f"a ! {RGB} ! pyelement {{Either}} format=RGB ! pysink {{Store}} input-caps={RGB}"
    ),
    f"a ! {WHOLE} ! mp_store": f"a ! {WHOLE} ! pysink {{Store}} input-caps={WHOLE}",
    f"a ! {RGB} ! videoconvert ! mp_either ! b": (
        f"a ! {RGB} ! videoconvert ! pyelement {{Either}} ! b"
    ),
    f"a ! {RGB} ! mp_either format=BGRA ! b": f"a ! {RGB} ! pyelement {{Either}} format=BGRA ! b",
    "a ! video/x-raw,format=I420 ! mp_boxes ! mp_either ! b": (
        "a ! video/x-raw,format=I420 ! pyelement {Boxes} format=I420 "
        "! pyelement {Either} format=I420 ! b"
    ),
    "a ! video/x-raw ! mp_rgb ! b": f"a ! {RGB} ! pyelement {{Rgb}} format=RGB ! b",
    "a ! mp_speech output-caps=text/x-raw,format=pango-markup ! b": (
        "a ! pyelement {Speech} input-caps=audio/x-raw,format=S16LE,rate=16000,channels=1 "
        "output-caps=text/x-raw,format=pango-markup ! b"
    ),
    "mp_either name=m ! b a ! m. a ! m.": "pyaggregator {Either} name=m ! b a ! m. a ! m.",
    "a ! mp_either name=m m.src ! b m.text_src ! c": (
        "a ! pyelement {Either} name=m m.src ! b m.text_src ! c"
    ),
    "nvdec ! cudaconvert ! mp_device ! mp_boxes ! videoconvert ! mp_device ! b": (
        "nvdec ! pyelement {Device} cuda-frames=true format=NV12 "
        "! pyelement {Boxes} cuda-frames=true format=NV12 ! videoconvert ! pyelement {Device} ! b"
    ),
}


class Classes(dict):
    def __missing__(self, name):
        return f"module=classes class={name}"


def test_the_runners_have_an_order(on_g2g):
    def chosen(**variables):
        return Path(on_g2g.planned(LINE, **variables)[1][0])

    explicit = on_g2g.program("mine")
    built = on_g2g.program("checkout/target/release/g2g-launch-py")
    checkout = on_g2g.folder / "checkout"
    assert chosen(G2G_LAUNCH=explicit, G2G_DIR=checkout) == explicit
    assert chosen(G2G_DIR=checkout) == built
    assert chosen().name == "pyml-g2g"


def test_without_ours_the_stock_runner_is_taken_from_path(on_g2g):
    folder = on_g2g.folder / "alone/bin"
    folder.mkdir(parents=True)
    command = [shutil.copy(shutil.which("pyml-launch"), folder), "--backend", "g2g", LINE]
    assert "set G2G_LAUNCH" in on_g2g.finish(on_g2g.start(command, PATH=folder)).stderr
    on_g2g.program("alone/bin/g2g-launch-py")
    assert on_g2g.execute(command, PATH=folder).stdout == f"--threads {LINE}\n"


@pytest.mark.parametrize("name", ["G2G_LAUNCH", "G2G_DIR"])
def test_a_variable_that_leads_nowhere_is_an_error(on_g2g, name):
    refusal = on_g2g.refusal(LINE, **{name: on_g2g.write("plain", "")})
    assert name in refusal and "cargo build --release" in refusal


@pytest.mark.parametrize(("line", "expected"), SPELT.items())
def test_the_stock_runner_gets_generic_hosts(on_stock, line, expected):
    assert on_stock.rewritten(line) == expected.format_map(Classes())


def test_the_stock_runner_can_import_the_classes(on_stock, elements):
    runner = on_stock.program("show", 'echo "$MP_BACKEND $PYML_BACKEND $PYTHONPATH"')
    line = "a ! mp_yolo ! pyelement module=sub/mine.py class=Mine ! b"
    shown = on_stock.run(line, G2G_LAUNCH=runner, MP_BACKEND="gst", PYTHONPATH="/opt/mine")
    *backends, path = shown.stdout.split()
    packages = modelpipe.PACKAGE.resolve().parent
    folders = [on_stock.folder / "sub", elements, packages / "modelpipe/plugins/python", packages]
    assert backends == ["g2g", "g2g"]
    assert path.split(":")[:4] == list(map(str, folders)) and path.endswith(":/opt/mine")
    assert "module=yolo class=YOLOTransform ! pyelement module=mine class=Mine" in shown.stderr


def test_a_class_that_the_stock_runner_cannot_call_is_announced(on_stock):
    assert "knobs has no g2g_* hooks" in on_stock.run("a ! knobs ! b").stderr


def test_a_check_never_reaches_the_stock_runner(on_stock):
    assert "would run the line" in on_stock.refusal(f"--check {LINE}")
