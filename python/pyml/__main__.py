"""`python -m pyml` is `pyml-launch` in this Python, whatever else on PATH has that name."""

import os
import sys

launcher = os.path.join(os.path.dirname(__file__), "bin", "pyml-launch")
os.execve(launcher, [launcher, *sys.argv[1:]], {"PYML_PYTHON": sys.executable, **os.environ})
