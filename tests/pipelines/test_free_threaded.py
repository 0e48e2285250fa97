"""Classes in a Python that has no GIL."""

import shutil

import pytest

from tests.harness import PROBE, ROOT, subject

SOURCE = "videotestsrc num-buffers=3 ! videoconvert"

# A thread that spins keeps the GIL, where there is one, for the whole switch interval.
RALLY = """
    import os, sys, time
    sys.setswitchinterval(1000)
    arrived = []
    def meet(player):
        arrived.append(player)
        deadline = time.monotonic() + float(os.environ["PATIENCE"])
        while len(arrived) < 2 and time.monotonic() < deadline:
            pass
        return len(arrived) == 2
"""


@pytest.fixture
def free(backend, free_threaded_python):
    backend.environment["PYML_PYTHON"] = free_threaded_python
    return backend


@pytest.mark.parametrize("has_gil", [False, True])
def test_two_elements_run_python_at_once(free, convention, has_gil):
    body = "say(meet(self), sys._is_gil_enabled())"
    free.write("subject.py", subject(convention, body, top=RALLY))
    chain = "videotestsrc num-buffers=1 ! videoconvert ! pyelement module=subject.py ! fakesink"
    variables = {"PYTHON_GIL": 1, "PATIENCE": 0.2} if has_gil else {"PATIENCE": 40}
    said = free.run(f"{chain} {chain}", **variables).said
    assert sorted(said) == [[not has_gil, has_gil], [True, has_gil]]


def test_a_hooks_own_threads_add_to_one_frame(free, convention):
    add = {
        "pyml": "frame.add_detection('box', 1, 2, 3, 4), frame.width",
        "g2g": "meta.add_object(0, 1, 2, 3, 4, 1.0), meta.objects()",
    }
    body = f"""
        def work(_):
            for _ in range(500):
                {add[convention]}
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(work, range(4)))
    """
    top = "from concurrent.futures import ThreadPoolExecutor"
    free.write("subject.py", subject(convention, body, top=top))
    said = free.run(f"{SOURCE} ! pyelement module=subject.py ! {PROBE}").said
    assert [len(frame["boxes"]) for frame in said] == [2000] * 3


def test_a_kept_frame_stays_as_it_was(free, convention):
    body = "self.kept.append(planes()[0]); self.kept[-1][...] = self.count"
    end = "say([np.unique(pixels).tolist() for pixels in self.kept])"
    free.write("subject.py", subject(convention, body, start="self.kept = []", end=end))
    assert free.run(f"{SOURCE} ! pyelement module=subject.py ! fakesink").said == [[[1], [2], [3]]]


def test_a_spawned_process_imports_pyml(free):
    top = "import concurrent.futures as futures, multiprocessing, sys, g2g"
    start = """
        with futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            say(pool.submit(has_gil).result())
    """
    top += "\ndef has_gil(): return sys._is_gil_enabled()"
    free.write("subject.py", subject("pyml", top=top, start=start))
    assert free.run(f"{SOURCE} ! pyelement module=subject.py ! fakesink").said == [False]


def test_importing_pyml_leaves_the_gil_off(gst, free_threaded_python):
    program = "import sys, pyml, g2g; print(sys._is_gil_enabled())"
    command = [free_threaded_python, "-W", "error", "-c", program]
    assert gst.execute(command, PYTHONPATH=ROOT / "build/site").stdout == "False\n"


def test_a_build_for_other_pythons_says_so(gst, free_threaded_python):
    package = gst.folder / "site/pyml"
    without = shutil.ignore_patterns("bin", "_native.cpython-*")
    shutil.copytree(ROOT / "build/site/pyml", package, ignore=without)
    gst.fail(
        f"{SOURCE} ! {PROBE}",
        "was not built for free-threaded Python 3.14",
        PYML_PYTHON=free_threaded_python,
        GST_PLUGIN_PATH=package / "gstreamer-1.0",
        GST_REGISTRY="own.bin",
    )
