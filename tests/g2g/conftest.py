import shlex

import pytest

from tests.harness import Runner


class Program(Runner):
    """Runs `pyml-g2g` itself, on lines in g2g's spelling."""

    def __init__(self, folder, environment, *flags):
        super().__init__("g2g", folder, environment)
        self.flags = flags

    def command(self, line, *flags):
        return ["pyml-g2g", *self.flags, *flags, *shlex.split(line)]


@pytest.fixture
def program(tmp_path, environment):
    return Program(tmp_path, environment)


@pytest.fixture(params=[[], ["--threads"]], ids=["cooperative", "threaded"])
def runner(request, tmp_path, environment):
    return Program(tmp_path, environment, "-q", *request.param)
