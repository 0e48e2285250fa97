import sys
from pathlib import Path

import pytest

pytest.register_assert_rewrite("tests.g2g.ordinary.results")


@pytest.fixture(params=["file", "server"])
def source_of(request, backend):
    """Makes a source for a file in the backend's folder: `filesrc`, and then one that uses HTTP."""
    if request.param == "file":
        yield "filesrc location={}".format
        return
    command = [sys.executable, str(Path(__file__).with_name("web_server.py"))]
    with backend.start(command) as server:
        try:
            yield f"souphttpsrc location=http://127.0.0.1:{int(server.stdout.readline())}/{{}}".format
        finally:
            server.kill()
