"""Tells python.rs about this interpreter, one `name=value` to a line."""

import os
import platform
import sys
import sysconfig
from importlib import metadata, util


def numpy() -> dict[str, object]:
    try:
        import numpy
    except Exception as error:
        cause = str(error).strip().rpartition("\n")[2]
        return {"numpy_error": cause, "numpy_present": util.find_spec("numpy")}
    return {"numpy": numpy.__version__}


def modelpipe() -> str | None:
    for name in ("modelpipe", "gst-python-ml"):
        for found in metadata.distributions(name=name):
            return f"{name} {found.version}"
    return None


marker = os.path.join(sysconfig.get_path("stdlib"), "EXTERNALLY-MANAGED")
facts = numpy() | {
    "version": sys.version.replace("\n", " "),
    "number": platform.python_version(),
    "minor": sysconfig.get_python_version(),
    "base": sys.base_prefix,
    "free_threaded": sysconfig.get_config_var("Py_GIL_DISABLED"),
    "managed": sys.prefix == sys.base_prefix and os.path.exists(marker),
    "pip": util.find_spec("pip"),
    "ensurepip": util.find_spec("ensurepip"),
    "modelpipe": modelpipe(),
}
print("\n".join(f"{name}={value}" for name, value in facts.items() if value))
