import os

import pytest

from tests.cuda import driver
from tests.harness import Runner


@pytest.fixture(scope="session")
def driver_environment(environment, tmp_path_factory):
    """The tests' environment with the test driver, and a registry that knows of it."""
    home = tmp_path_factory.mktemp("driver")
    # A bundle brings it ready-built, since its machine need have no compiler.
    folder = os.environ.get("TEST_DRIVER") or driver.build(home)
    search = [str(folder), *filter(None, [environment.get("LD_LIBRARY_PATH")])]
    variables = {"LD_LIBRARY_PATH": ":".join(search), "GST_REGISTRY": str(home / "registry.bin")}
    Runner("gst", home, environment | variables).inspect("cudaupload")
    return environment | variables


class Driven(Runner):
    def execute(self, command, *arguments, **variables):
        """Also checks the driver's books, and leaves them in `counts`."""
        report = self.folder / "driver.txt"
        report.write_text("")
        result = super().execute(command, *arguments, TEST_DRIVER_REPORT=report, **variables)
        lines = map(str.split, report.read_text().splitlines())
        self.counts = dict.fromkeys(["uploads", "downloads", "device_copies", "device_waits"], 0)
        self.counts |= {name: int(count) for name, count in lines}
        assert [self.counts.get(name, 0) for name in ("pushed", "live", "unfinished")] == [0] * 3
        assert self.counts.get("events", 0) <= 2, "only a spare for each device is kept"
        return result


@pytest.fixture
def cuda(tmp_path, driver_environment):
    return Driven("gst", tmp_path, driver_environment)
