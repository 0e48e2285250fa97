"""Tells site.rs where this interpreter finds packages, without importing any."""

import os
import site
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib import metadata, util


def location(name: str) -> str | None:
    """The folder or file of a top-level module. An editable one may be off sys.path."""
    with suppress(Exception):
        if spec := util.find_spec(name):
            return next(iter(spec.submodule_search_locations or []), spec.origin)
    return None


def main(send: Callable[[object], None], _requests: object) -> None:
    modules: set[str] = set()
    for distribution in metadata.distributions():
        with suppress(Exception):
            points = distribution.entry_points.select(group="pyml.elements")
            modules.update(point.module for point in points)

    names = {"modelpipe", "gst_python_ml", *(module.partition(".")[0] for module in modules)}
    folders = sys.path + site.getsitepackages()
    if site.ENABLE_USER_SITE:
        folders.append(site.getusersitepackages())
    send(
        {
            "executable": sys.executable,
            "path": list(dict.fromkeys(map(os.path.realpath, folders))),
            "entry_points": sorted(modules),
            "locations": {name: os.path.realpath(at) for name in names if (at := location(name))},
        }
    )
