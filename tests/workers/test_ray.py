"""Workers on a Ray cluster. Every pipeline here runs in a network with no route out."""

import contextlib
import re
import signal
import sys
from pathlib import Path

import pytest

from tests.harness import BACKENDS, PROBE, pictures, subject
from tests.harness.cluster import HEAD, Cluster, Network
from tests.harness.streams import FRAME, NUMBER, hear, numbered, numbers, wait_until
from tests.objects import test_process_objects as objects
from tests.workers import test_reload
from tests.workers.test_recovery import CRASH, TOP

HOST = "pyelement module=subject.py executor=ray"


@pytest.fixture(scope="module")
def cluster(environment, tmp_path_factory):
    with Cluster(environment, hidden=tmp_path_factory.getbasetemp()) as cluster:
        cluster.start_head()
        cluster.add_node()
        yield cluster


@pytest.fixture(params=BACKENDS)
def backend(request, cluster, tmp_path):
    return cluster.runner(request.param, tmp_path)


@pytest.fixture
def gst(cluster, tmp_path):
    return cluster.runner("gst", tmp_path)


@pytest.fixture
def alone(environment, tmp_path):
    """With no cluster to join."""
    with Network(environment) as network:
        yield network.runner("gst", tmp_path)


def commands(network):
    found = {}
    for pid in network.processes():
        with contextlib.suppress(OSError):
            found[pid] = Path(f"/proc/{pid}/cmdline").read_text()
    return found


def assert_cluster_is_left_clean(cluster):
    ours = ("from pyml import", "ray::WorkerActor")
    wait_until(
        lambda: not any(word in line for line in commands(cluster).values() for word in ours)
    )
    assert not list(cluster.folder.glob("pyml-*"))


def test_frames_leave_in_order_with_edits_results_and_properties(backend, convention):
    body = """
time.sleep(number % 3 * 0.01)
planes()[0][1:] += STEP
add_box(f"{self.word} {number}", 1, 1, 2, 2, 0.5, number)
add_blob("node", os.environ["NODE"].encode())
"""
    parts = {
        "top": "from helper import STEP",
        "members": test_reload.WORD[convention],
        "end": "say(os.getpid()); print('goodbye', file=__import__('sys').stderr)",
    }
    backend.write("helper.py", "STEP = 100")
    backend.write("subject.py", subject(convention, NUMBER + body, **parts))
    ends = f"tee name=t t. ! queue ! filesink location=out.raw t. ! queue ! {PROBE}"
    result = backend.run(f"{numbered(backend, 20)} ! {HOST} workers=2 py::word=hi ! {ends}")
    frames = [one for one in result.said if isinstance(one, dict)]
    assert [(frame["pts"], frame["boxes"]) for frame in frames] == [
        (n * FRAME, [[f"hi {n}", 1, 1, 2, 2, 0.5, n]]) for n in range(20)
    ]
    assert all(frame["blobs"]["node"] != HEAD for frame in frames)
    rows = [picture[:, 0, 0].tolist() for (picture,) in backend.read_video("RGB", 6, 4)]
    assert rows == [[n, n + 100, n + 100, n + 100] for n in range(20)]
    assert len({one for one in result.said if isinstance(one, int)}) == 2
    assert result.stderr.endswith("goodbye\n" * 2)
    assert_cluster_is_left_clean(backend.network)


def test_a_track_s_answer_reaches_its_boxes_on_other_workers(backend):
    line = f"{objects.walkers(12)} ! {objects.VISITOR} executor=ray workers=2 object-interval=4"
    said = backend.run(f"{line} ! {objects.PROBE}").said
    assert [boxes for _, boxes in said] == objects.expected(12, 4)


def test_large_frames_kept_frames_and_outputs_make_the_trip(backend):
    frames = pictures.random("NV12", 1282, 722)
    invert = """
self.kept.append(planes()[0])
for plane in planes(): plane[...] = ~plane
"""
    keeps = {"start": "self.kept = []", "end": "say([checksum(one) for one in self.kept])"}
    backend.write("subject.py", subject("g2g", invert, format="NV12", **keeps))
    backend.write("twice.py", subject("pyml", "yield frame\nyield frame", format="NV12"))
    twice = "pyelement module=twice.py executor=ray"
    line = f"{backend.video(frames, 'NV12')} ! {HOST} ! {twice} ! filesink location=out.raw"
    (kept,) = backend.run(line).said
    assert len(set(kept)) == len(frames) > 1
    inverted = [[~plane for plane in planes] for planes in frames for _ in range(2)]
    pictures.assert_equal(backend.read_video("NV12", 1282, 722), inverted)


def test_a_crash_and_a_stuck_hook_cost_a_frame_each(backend):
    body = NUMBER + f"number == 1 and {CRASH}\nnumber == 3 and hold_the_gil()"
    backend.write("subject.py", subject("pyml", body, top=TOP))
    line = f"{numbered(backend, 5)} ! {HOST} on-error=drop hook-timeout=3 ! {PROBE}"
    result = backend.run(line, 120)
    assert numbers(result.said) == [0, 2, 4] and result.stderr.count("dropping a frame") == 2
    for words in ("SIGSEGV", "in string_at", "hook-timeout of 3 s", "in hold_the_gil"):
        assert words in result.stderr, result


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_signal_to_the_pipeline_ends_a_stuck_worker(gst, number):
    gst.write("subject.py", subject("pyml", "say('stuck'); block()", top=TOP))
    process = gst.start(gst.command(f"{numbered(gst, 3)} ! {HOST} ! fakesink"))
    hear(process)
    assert "_raylet" not in Path(f"/proc/{process.pid}/maps").read_text()
    process.send_signal(number)
    result = gst.finish(process)
    assert number == signal.SIGKILL or "in block" in result.stderr, result
    assert_cluster_is_left_clean(gst.network)


def test_an_edit_takes_over_on_the_only_gpu(gst):
    top = "GPU = os.environ.get('CUDA_VISIBLE_DEVICES')"
    old, new = (test_reload.edition("pyml", f"{name} {{GPU}}", top=top) for name in ("old", "new"))
    result = test_reload.run(gst, old, new, "executor=ray worker-gpus=1")
    assert test_reload.labels(result) == ["old 0 hi"] * 3 + ["new 0 hi"] * 3


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ("worker-gpus=2", "needs worker-cpus=1 and worker-gpus=2, and no Ray node has that"),
        ("workers=2 worker-cpus=2", "1 CPU, 1 GPU"),
    ],
)
def test_a_request_that_cannot_be_met_is_an_error(gst, settings, words):
    gst.write("subject.py", subject("pyml"))
    gst.fail(f"{numbered(gst, 3)} ! {HOST} {settings} ! fakesink", words, PYML_RAY_WAIT=0)


def test_parts_of_two_gpus_do_not_add_up(alone):
    alone.write("subject.py", subject("pyml"))
    line = f"{numbered(alone, 3)} ! {HOST} workers=3 worker-gpus=0.6 worker-cpus=0 ! fakesink"
    variables = {"RAY_OVERRIDE_RESOURCES": '{"GPU": 2}', "PYML_RAY_WAIT": 0}
    alone.fail(line, "no Ray node has that", "0.4 GPU", **variables)


def test_nothing_is_packaged_under_uv_run(gst):
    """Stands in for the part of Ray that finds `uv run`, so that a failure reads no disk."""
    watcher = """
        import sys, types
        module = types.ModuleType("ray._private.runtime_env.uv_runtime_env_hook")
        module._get_uv_run_cmdline = lambda: ["uv", "run"]
        module.hook = lambda _: sys.exit("Ray would package the working folder")
        sys.modules[module.__name__] = module
    """
    folder = gst.write("watcher/sitecustomize.py", watcher).parent
    gst.write("subject.py", subject("pyml", "say(self.count)"))
    path = f"{folder}:{gst.environment['PYTHONPATH']}"
    assert gst.run(f"{numbered(gst, 1)} ! {HOST} ! fakesink", PYTHONPATH=path).said == [1]


def test_a_node_needs_the_same_build_of_pyml(gst, cluster):
    gst.write("subject.py", subject("pyml"))
    line = f"{numbered(gst, 3)} ! {HOST} ! fakesink"
    package, library = cluster.site / "pyml", cluster.site / "pyml/_native.abi3.so"
    aside = package.rename(cluster.site / "aside")
    try:
        gst.fail(line, f"{sys.executable} on ", "has no pyml; install")
    finally:
        aside.rename(package)

    original = library.read_bytes()
    build = re.search(rb"pyml-build-([0-9a-f]{16})", original)[1]
    library.write_bytes(original.replace(build, b"0" * 16))
    try:
        gst.fail(line, "another build of pyml; install")
    finally:
        library.write_bytes(original)


def test_a_node_that_dies_costs_only_the_frames_it_had(gst, cluster):
    cluster.add_node()
    body = "if number == 9: say(os.environ['NODE']); block()\nadd_blob('node', NODE)"
    top = TOP + "    NODE = os.environ.get('NODE', '').encode()"
    gst.write("subject.py", subject("pyml", NUMBER + body, top=top))
    line = f"{numbered(gst, 40)} ! {HOST} workers=2 on-error=drop ! {PROBE}"
    process = gst.start(gst.command(line), PYTHONUNBUFFERED=1)
    early = []
    while isinstance(doomed := hear(process), dict):
        early.append(doomed)
    cluster.kill(doomed)
    # What `hear` has read ahead is in this file's buffer.
    while not early or numbers(early)[-1] < 39:
        early.append(hear(process))
    result = gst.finish(process)
    assert result.status == 0 and "was lost on Ray" in result.stderr, result
    kept, dropped = numbers(early), result.stderr.count("dropping a frame")
    assert kept == sorted(set(kept)) and 9 not in kept
    assert len(kept) + dropped == 40 and dropped <= 2
    assert early[-1]["blobs"]["node"] != doomed


def test_a_worker_whose_node_dies_as_it_starts_starts_elsewhere(gst, cluster):
    cluster.add_node()
    start = f"node = os.environ['NODE']; say(node); wait_for('{cluster.folder}/resume-' + node)"
    gst.write("subject.py", subject("pyml", start=start))
    process = gst.start(gst.command(f"{numbered(gst, 3)} ! {HOST} on-error=drop ! {PROBE}"))
    doomed = hear(process)
    cluster.kill(doomed)
    for node in cluster.nodes.keys() - {doomed}:
        (cluster.folder / f"resume-{node}").touch()
    result = gst.finish(process, 120)
    assert result.status == 0 and "replacing a worker" in result.stderr, result
    assert result.said[0] != doomed and numbers(result.said) == [0, 1, 2]


def test_a_private_cluster_keeps_to_itself_and_goes_with_a_killed_pipeline(alone):
    network = alone.network
    body = "say(os.getcwd(), __file__, os.environ.get('http_proxy')); time.sleep(600)"
    alone.write("subject.py", subject("pyml", body))
    command = alone.command(f"{numbered(alone, 3)} ! {HOST} ! fakesink")
    process = alone.start(command, http_proxy=None)
    folder, file, proxy = hear(process)
    assert (folder, file, proxy) == (str(alone.folder), str(alone.folder / "subject.py"), None)
    (server,) = (pid for pid, line in commands(network).items() if "gcs/gcs_server" in line)
    assert b"\0RAY_AUTH_MODE=token\0" in Path(f"/proc/{server}/environ").read_bytes()
    listening = alone.execute(["ss", "-Hltnp"]).stdout.splitlines()
    assert listening and all("127.0.0.1" in line.split()[3] for line in listening), listening
    (own,) = network.folder.iterdir()
    assert own.stat().st_mode & 0o077 == 0
    process.kill()
    alone.finish(process)
    wait_until(lambda: not network.processes())
    assert not list(network.folder.iterdir())


def test_no_ray_and_no_cluster_are_clear_errors(alone, other_python):
    alone.write("subject.py", "class Subject:\n    def g2g_process(self, *_): pass")
    line = f"videotestsrc ! {HOST} workers=2 ! fakesink"
    alone.fail(line, "needs Ray", "-m pip install -U ray", PYML_PYTHON=other_python)
    alone.fail(line, "cannot join RAY_ADDRESS=127.0.0.1:1", "refused", RAY_ADDRESS="127.0.0.1:1")
    wait_until(lambda: not alone.network.processes())
    assert not list(alone.network.folder.iterdir())
