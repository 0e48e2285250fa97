"""Installed as `pyml/_stand_ins/pyml.py` and `g2g.py`, and becomes the package of that name.

With that folder on its path, a Python that pyml is not installed in can import
the two, and sees none of the packages beside them, which are another Python's.
"""

import os
import sys
from importlib import machinery, util

site = os.path.normpath(os.path.join(__file__, "../../.."))
spec = machinery.PathFinder.find_spec(__name__, [site])
if spec is None or spec.loader is None:
    raise ModuleNotFoundError(f"there is no package {__name__} in {site}", name=__name__)
sys.modules[__name__] = util.module_from_spec(spec)
spec.loader.exec_module(sys.modules[__name__])
