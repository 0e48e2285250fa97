import contextlib

import pytest

from tests.harness.cameras import CameraServer


@pytest.fixture
def servers():
    """Makes a `CameraServer` that lasts as long as the test."""
    with contextlib.ExitStack() as stack:
        yield lambda **options: stack.enter_context(CameraServer(**options))
