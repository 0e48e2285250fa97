import ctypes
import os
from pathlib import Path

import pytest

from tests.gpu import clips as clip_maker


@pytest.fixture(scope="session", autouse=True)
def _needs_a_gpu():
    try:
        if ctypes.CDLL("libcuda.so.1").cuInit(0) == 0:
            return
    except OSError:
        pass
    pytest.skip("there is no NVIDIA GPU")


@pytest.fixture(scope="session")
def clips(tmp_path_factory):
    # A bundle brings them ready-made, since it has no encoder.
    return Path(os.environ.get("TEST_CLIPS") or clip_maker.make(tmp_path_factory.mktemp("clips")))
