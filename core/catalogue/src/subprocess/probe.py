"""Imports and describes the classes that probe.rs asks for."""

import json
import math
import os
import sys
import sysconfig
from collections.abc import Callable, Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any, TypeGuard

SHIMS = "backend.g2g.shims"
INT32 = (-(2**31), 2**31 - 1)
STANDARD_LIBRARY = os.path.realpath(sysconfig.get_path("stdlib")) + os.sep


def is_editable(file: str | None) -> TypeGuard[str]:
    """Whether this is source that the user, and no installer, looks after."""
    return (
        isinstance(file, str)
        and file.endswith(".py")
        and not {"site-packages", "dist-packages"}.intersection(file.split(os.sep))
        and not os.path.realpath(file).startswith(STANDARD_LIBRARY)
    )


class Observer:
    """Sees each import, and leaves the finding to the finders after it."""

    def __init__(self, send: Callable[[object], None]) -> None:
        self.send = send
        self.editable: set[str] = set()

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: object = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path)
        if spec and is_editable(spec.origin):
            self.editable.add(name)
            self.send({"Reads": os.path.abspath(spec.origin)})
        if spec and name == SHIMS:
            loader: Any = spec.loader
            run = loader.exec_module

            def run_and_patch(shims: Any) -> None:
                run(shims)
                keep_keywords(shims.Property)

            loader.exec_module = run_and_patch
            return spec
        return None

    def forget(self) -> None:
        """Makes the next module import its helpers anew, so that they are seen."""
        while self.editable:
            sys.modules.pop(self.editable.pop(), None)


def keep_keywords(shim: Any) -> None:
    """ModelPipe's Property discards the blurb and range that it is given."""
    initialise = shim.__init__

    def keeping(self: Any, *arguments: Any, **keywords: Any) -> None:
        initialise(self, *arguments, **keywords)
        self.pyml_keywords = keywords

    shim.__init__ = keeping


def restore_keywords(spec: dict[str, Any], keywords: dict[str, Any]) -> None:
    spec["blurb"] = keywords.get("blurb") or spec["blurb"]
    for kind, widest in (("Int", INT32), ("Float", (-sys.float_info.max, sys.float_info.max))):
        if isinstance(spec["kind"], dict) and kind in spec["kind"]:
            for side, keyword, bound in zip(
                ("min", "max"), ("minimum", "maximum"), widest, strict=True
            ):
                given: Any = keywords.get(keyword)
                usable = given is not None and math.isfinite(given)
                spec["kind"][kind][side] = type(bound)(given) if usable else bound


def imported(file: str, name: str) -> Any:
    for module in reversed(list(sys.modules.values())):
        members = vars(module) if type(module) is type(sys) else {}
        if name in members and os.path.realpath(members.get("__file__") or "") == file:
            return members[name]
    return None


def completed(text: str, file: str, name: str) -> str:
    if SHIMS not in sys.modules:
        return text
    description = json.loads(text)
    cls = imported(os.path.realpath(file), name)
    for spec in description["properties"]:
        keywords = getattr(getattr(cls, spec["attribute"], None), "pyml_keywords", None)
        if keywords is not None:
            restore_keywords(spec, keywords)
    return json.dumps(description)


def main(send: Callable[[object], None], requests: Iterator[Any]) -> None:
    stand_ins, folders = next(requests)
    sys.path.append(stand_ins)
    from pyml._native import describe

    observer = Observer(send)
    sys.meta_path.insert(0, observer)
    send("Ready")

    previous = None
    for module, file, name in requests:
        if module != previous:
            observer.forget()
        previous = module
        try:
            send({"Described": completed(describe(module, name, folders), file, name)})
        except BaseException as error:
            send({"Raised": str(error) or repr(error)})
