"""A class gets the modules beside it, and every worker the same ones."""

import pytest

from tests.harness import PROBE, subject
from tests.harness.streams import NUMBER, numbered

SOURCE = "videotestsrc num-buffers=1 ! videoconvert"
HELPERS = {
    "at the top": ("utils.py", "from utils import LABEL", ""),
    "in a hook": ("utils.py", "", "LABEL = __import__('importlib').import_module('utils').LABEL"),
    "in a folder": ("utils/names.py", "from utils.names import LABEL", ""),
}


@pytest.mark.parametrize("way", HELPERS)
def test_two_helpers_of_one_name_are_never_mixed_up(backend, way):
    helper, top, body = HELPERS[way]
    for folder, convention in ("a", "pyml"), ("b", "g2g"):
        backend.write(f"{folder}/{helper}", f"LABEL = '{folder}'")
        source = subject(convention, f"{body}\nsay('{folder}', LABEL)", top=top)
        backend.write(f"{folder}/model.py", source)
    line = SOURCE + " ! pyelement module=a/model.py ! pyelement module=b/model.py {} ! fakesink"
    assert sorted(backend.run(line.format("executor=process")).said) == [["a", "a"], ["b", "b"]]
    refused = backend.fail(line.format(""), "a/utils", "b/utils", "executor=process")
    assert all(folder == label for folder, label in refused.said)


def test_helpers_in_folders_that_classes_put_on_the_path_are_not_mixed_up(backend):
    top = "import sys\nsys.path.insert(0, os.path.dirname(__file__) + '/lib')\nimport common"
    for folder in "ab":
        backend.write(f"{folder}/lib/common.py", f"LABEL = '{folder}'")
        source = subject("pyml", f"say('{folder}', common.LABEL)", top=top)
        backend.write(f"{folder}/model.py", source)
    line = SOURCE + " ! pyelement module=a/model.py ! pyelement module={} ! fakesink"
    said = backend.run(line.format("b/model.py executor=process")).said
    assert sorted(said) == [["a", "a"], ["b", "b"]]
    assert backend.run(line.format("a/model.py")).said == [["a", "a"]] * 2
    backend.fail(line.format("b/model.py"), "a/lib/common.py", "b/lib/common.py")


def test_pipelines_in_turn_each_get_their_own_helper(gst):
    for folder in "ab":
        gst.write(f"{folder}/utils.py", f"LABEL = '{folder}'")
        gst.write(f"{folder}/model.py", subject("pyml", "import utils\nsay(utils.LABEL)"))
    program = f"""
        for folder in "aba":
            finish(play(f"{SOURCE} ! pyelement module={{folder}}/model.py ! fakesink"))
    """
    assert gst.application(program).said == ["a", "b", "a"]


@pytest.mark.parametrize(
    ("has_init", "statement", "executor"),
    [
        (True, "from ..helper import K", "inline"),
        (True, "from kit2.helper import K", "process"),
        (False, "from ..helper import K", "process"),
    ],
)
def test_a_file_is_imported_as_part_of_its_package(gst, has_init, statement, executor):
    for folder in ["kit2", "kit2/models"] * has_init:
        gst.write(f"{folder}/__init__.py", "")
    gst.write("kit2/helper.py", "K = 7")
    gst.write("kit2/models/el.py", subject("pyml", "say(K, __name__)", top=statement))
    line = f"{SOURCE} ! pyelement module=kit2/../kit2/models/el.py executor={executor} ! fakesink"
    assert gst.run(line).said == [[7, "kit2.models.el"]]


def test_a_package_that_another_hides_is_refused(gst):
    gst.write("email/el.py", subject("pyml", top="from .helper import K"))
    gst.fail(f"{SOURCE} ! pyelement module=email/el.py ! fakesink", "rename the folder")


@pytest.mark.parametrize(
    "change", ["open('own/helper.py', 'w').write('LABEL = 0')", "shutil.rmtree('own')"]
)
def test_a_workers_replacement_reads_nothing_new_from_the_disk(backend, change):
    body = f"""
from helper import LABEL
import library
if number == 1:
    {change}
    open("path/library.py", "w").write("LABEL = 0")
    os._exit(1)
add_box(LABEL + library.LABEL, 0, 0, 2, 2)
"""
    backend.write("own/model.py", subject("pyml", NUMBER + body, top="import library, shutil"))
    backend.write("own/helper.py", "LABEL = 'old '")
    library = backend.write("path/library.py", "LABEL = 'too'")
    host = "pyelement module=own/model.py executor=process on-error=drop"
    path = f"{library.parent}:{backend.environment['PYTHONPATH']}"
    said = backend.run(f"{numbered(backend, 3)} ! {host} ! {PROBE}", PYTHONPATH=path).said
    assert [frame["boxes"][0][0] for frame in said] == ["old too"] * 2


def test_a_reload_frees_the_old_module(backend):
    top = """
        import builtins, gc, typing, weakref
        gc.disable()
        class Result:
            def model(self): return MODEL
        def best(results: typing.List[Result]) -> typing.Optional[Result]: ...
        MODEL = np.ones(1)
        builtins.models = [*getattr(builtins, "models", []), weakref.ref(MODEL)]
    """
    body = """
        say(len(models), sum(model() is not None for model in models))
        open("subject.py", "a").write("#")
    """
    backend.write("subject.py", subject("pyml", body, top=top))
    line = f"{numbered(backend, 5)} ! pyelement module=subject.py reload=true ! fakesink"
    assert backend.run(line).said == [[1, 1], [2, 2], [3, 2], [4, 2], [5, 2]]
