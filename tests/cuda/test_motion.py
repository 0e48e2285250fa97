"""pyml_motion on frames in CUDA memory."""

import pytest

from tests.companions.test_motion import records
from tests.cuda.test_gstreamer import CUDA
from tests.harness import pictures


@pytest.mark.parametrize("format", ["NV12", "RGBA"])
def test_a_device_frame_gives_the_same_result_and_stays_there(cuda, format):
    [still] = pictures.random(format, 1282, 722, 1)
    changed = [plane.copy() for plane in still]
    changed[0][700:, 1260:] = 0
    source = cuda.video([still, still, changed, changed], format)
    rest = "pyml_motion hold=0 ! {} ! pyml_metasink location={}"
    cuda.run(f"{source} ! {rest.format('identity', 'host')}")
    cuda.run(f"{source} ! cudaupload ! {CUDA} ! {rest.format(CUDA, 'device')}")
    host, device = ([it.get("motion") for it in records(cuda, name)] for name in ("host", "device"))
    assert host == device and list(map(bool, device)) == [True, False, True, False]
