"""Gives each class the modules beside it, and a worker the source that the others run.

A process has one module of each name, so two folders that both have a `utils.py` take
turns in `sys.modules`, and classes that need both at once are refused.
"""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import decode_source, resolve_name, spec_from_file_location
from types import CodeType, ModuleType
from weakref import WeakSet

# A module's name, file and text.
Source = tuple[str, str, bytes]

INIT = "__init__.py"
RESERVED = sys.stdlib_module_names | {"__main__", "pyml", "g2g"}
STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep

# The folder of each class so far, and the modules that another folder's have displaced.
class_folders: list[str] = []
displaced: dict[tuple[str, str], dict[str, ModuleType]] = {}
# By a class's file: the folders that it put on `sys.path`, and for each module of theirs
# that it got from another folder instead, that folder.
path_additions: dict[str, tuple[list[str], dict[str, str]]] = {}


def read(file: str) -> bytes | None:
    try:
        with open(file, "rb") as stream:
            return stream.read()
    except OSError:
        return None


def is_installed(path: str) -> bool:
    parts = set(path.split(os.sep))
    return path.startswith(STANDARD_LIBRARY) or bool(parts & {"site-packages", "dist-packages"})


def top_level(name: str) -> str:
    return name.partition(".")[0]


def location(folder: str, name: str) -> str | None:
    """The file or folder of a top-level module."""
    path = os.path.join(folder, name)
    if os.path.isfile(os.path.join(path, INIT)):
        return path
    if os.path.isfile(f"{path}.py"):
        return f"{path}.py"
    # Only two levels are searched, since a folder with no `__init__.py` may hold a data set.
    for parent, folders, files in os.walk(path):
        if any(file.endswith(".py") for file in files):
            return path
        if parent != path:
            folders.clear()
    return None


def names_in(folders: list[str]) -> set[str]:
    """Those that may be modules."""
    readable = (one for one in folders if os.path.isdir(one) and os.access(one, os.R_OK))
    return {name.removesuffix(".py") for one in readable for name in os.listdir(one)} - RESERVED


def loaded_from(name: str) -> str | None:
    """The folder that has the top-level module now in `sys.modules`."""
    members = getattr(sys.modules.get(name), "__dict__", {})
    path = next(iter(members.get("__path__") or ()), None) or members.get("__file__")
    return os.path.dirname(os.path.abspath(path)) if isinstance(path, str) else None


def imports_of(text: bytes) -> Iterator[str]:
    """What a module imports, at any time, as it spells the names."""
    import ast

    try:
        tree = ast.parse(text)
    except (SyntaxError, ValueError):
        return  # The import itself reports it.
    for node in ast.walk(tree):
        match node:
            case ast.Import(names=names):
                yield from (alias.name for alias in names)
            case ast.ImportFrom(module=module, names=names, level=level):
                prefix = "." * level + (f"{module}." if module else "")
                yield from (prefix + alias.name for alias in names)
            case ast.Call(
                func=ast.Name(id=function) | ast.Attribute(attr=function),
                args=[ast.Constant(value=str(name)), *_],
            ) if function in ("import_module", "__import__"):
                yield name


def package_of(file: str) -> tuple[str, str] | None:
    """The root folder and dotted name of a file that imports from the package that it is in."""
    text, parts = read(file) or b"", file.removesuffix(".py").split(os.sep)
    depth = 0
    while depth < len(parts) - 2 and os.path.isfile(os.sep.join([*parts[: -depth - 1], INIT])):
        depth += 1
    if not (file.endswith(".py") and (depth or b"from ." in text)):
        return None
    names = list(imports_of(text))
    levels = max((len(name) - len(name.lstrip(".")) for name in names), default=0)
    root, name = parts[: -max(depth, levels) - 1], parts[-max(depth, levels) - 1 :]
    if not (root and (levels or (depth and name[0] in map(top_level, names)))):
        return None
    if any("." in part for part in name):
        raise ImportError(f"{file} imports from its package, so no name in {name} can have a dot")
    return os.sep.join(root) or os.sep, ".".join(name).removesuffix(".__init__")


class PinnedLoader(SourceFileLoader):
    """Loads a module from its text, whatever is on the disk."""

    def __init__(self, name: str, file: str, text: bytes) -> None:
        super().__init__(name, file)
        self.text = text

    def get_code(self, fullname: str) -> CodeType:
        import linecache

        # Tracebacks and `inspect` read this. An entry with no time is never refreshed.
        lines = decode_source(self.text).splitlines(keepends=True)
        linecache.cache[self.path] = (len(self.text), None, lines, self.path)
        return compile(self.text, self.path, "exec", dont_inherit=True)


class Finder:
    """Overrides `sys.path` for a few modules."""

    def __init__(self) -> None:
        self.folders: dict[str, str] = {}
        self.pinned: dict[str, tuple[str, bytes]] = {}

    def install(self) -> None:
        if self not in sys.meta_path:
            sys.meta_path.insert(sys.meta_path.index(PathFinder), self)

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: object = None
    ) -> ModuleSpec | None:
        if name in self.pinned:
            file, text = self.pinned[name]
            is_namespace = not text and file.endswith(INIT) and os.path.isdir(os.path.dirname(file))
            if read(file) != text and not is_namespace:
                return spec_from_file_location(name, file, loader=PinnedLoader(name, file, text))
        spec = PathFinder.find_spec(name, [self.folders[name]]) if name in self.folders else None
        if spec and spec.submodule_search_locations:
            # A namespace package would take in every folder of its name.
            spec.submodule_search_locations = list(spec.submodule_search_locations)
        return spec


finder = Finder()


def switch(name: str, folder: str | None) -> None:
    """Makes a top-level name mean the module of `folder`, or else the first on `sys.path`."""
    finder.install()
    finder.folders.pop(name, None)
    if (current := loaded_from(name)) and current != folder:
        family = [one for one in list(sys.modules) if top_level(one) == name]
        displaced[current, name] = {one: sys.modules.pop(one) for one in family}
    if folder:
        finder.folders[name] = folder
        sys.modules.update(displaced.pop((folder, name), {}))


class Claim:
    """Keeps a project's modules in `sys.modules` for as long as an instance holds it."""

    def __init__(self, project: "Project") -> None:
        self.project = project


claims: WeakSet[Claim] = WeakSet()


class Project:
    """A class's module, and the modules that it imports from its own folders.

    `name` is `None` for a file that has yet to get one.
    """

    def __init__(self, folders: list[str], name: str | None, file: str | None) -> None:
        self.folders, self.name, self.file = folders, name, file
        self.travels = file is not None
        self.main: Source | None = None
        self.found: dict[str, Source] | None = None
        self.snapshot: dict[bool, list[Source]] = {}
        self.path_before = list(sys.path)
        self.shadowed: dict[str, str] = {}
        class_folders.extend(folder for folder in folders if folder not in class_folders)

    def edited(self) -> "Project":
        return Project(self.folders, self.name, self.file if self.travels else None)

    def folder_of(self, name: str) -> str | None:
        found = (one for one in self.folders if name not in RESERVED and location(one, name))
        return next(found, None)

    def own_modules(self) -> dict[str, Source]:
        """Those that the source names, so also those that only a hook imports."""
        if self.found is not None:
            return self.found
        found: dict[str, Source] = {}
        pending = [self.name] if self.name else list(imports_of(read(self.file or "") or b""))
        while pending:
            name = pending.pop()
            if name in found or not (name[:1].isidentifier() or name == self.name):
                continue
            if not (folder := self.folder_of(top_level(name))):
                continue
            path, package = os.path.join(folder, *name.split(".")), name.rpartition(".")[0]
            pending += [package] if package else []
            if os.path.isfile(f"{path}.py") and not os.path.isfile(os.path.join(path, INIT)):
                file = f"{path}.py"
            elif os.path.isdir(path):
                file, package = os.path.join(path, INIT), name
            else:
                continue
            found[name] = name, file, read(file) or b""
            for imported in imports_of(found[name][2]):
                if len(imported) - len(imported.lstrip(".")) <= package.count(".") + bool(package):
                    pending.append(resolve_name(imported, package))
        self.found = found
        return found

    def uses(self, name: str) -> bool:
        """A folder with no `__init__.py` counts only for the modules in it."""
        own = [file for one, file, _ in self.own_modules().values() if top_level(one) == name]
        return any(map(os.path.isfile, own)) or bool(self.main and self.main[0] == name)

    def contested(self) -> dict[str, str]:
        """The names that it uses and that could mean another folder's module, with its folder."""
        ours = {os.path.realpath(folder) for folder in self.folders}
        others = [
            folder
            for folder in sys.path
            if not (folder.endswith("-packages") or (folder + os.sep).startswith(STANDARD_LIBRARY))
            and os.path.realpath(folder) not in ours
        ]
        elsewhere = names_in(others)

        def is_contested(name: str) -> bool:
            loaded = loaded_from(name)
            if loaded and os.path.realpath(loaded) in ours:
                return False  # Whoever else needs the name has been refused, or will be.
            return name in elsewhere or bool(loaded and not is_installed(loaded))

        return {
            name: folder
            for name in filter(is_contested, names_in(self.folders))
            if (folder := self.folder_of(name)) and self.uses(name)
        }

    def begin_import(self) -> Callable[[], None]:
        """Puts its own modules in place. Returns what puts the others back."""
        contested = self.contested()
        before = {name: loaded_from(name) or finder.folders.get(name) for name in contested}
        for name, folder in contested.items():
            switch(name, folder)

        def end_import() -> None:
            for name, folder in before.items():
                switch(name, folder)

        return end_import

    def record(self, module: ModuleType) -> None:
        """Notes the class's module as it was imported."""
        file = getattr(module, "__file__", None) or ""
        if not file.lower().endswith(".py"):
            return
        self.main = module.__name__, file, read(file) or b""
        if not (self.folders or is_installed(file) or module.__name__ == "__main__"):
            self.folders = list(filter(None, [loaded_from(top_level(module.__name__))]))
            self.found = None
        self.file = file
        self.travels |= os.path.basename(file) == f"{self.name}.py" and not is_installed(file)
        self.adopt_path_additions(file)

    def adopt_path_additions(self, file: str) -> None:
        """Takes the folders that its import put on `sys.path` for its own."""
        new = (one for one in sys.path if sys.path.count(one) > self.path_before.count(one))
        folders = (os.path.abspath(one) for one in new if isinstance(one, str))
        added, self.shadowed = path_additions.setdefault(file, ([], {}))
        fresh = [one for one in dict.fromkeys(folders) if not is_installed(one + os.sep)]
        added += [one for one in fresh if one not in added]
        if not added:
            return
        self.folders, self.found = list(dict.fromkeys(self.folders + added)), None
        class_folders.extend(folder for folder in added if folder not in class_folders)
        for name, folder in self.contested().items():
            if folder in fresh and (other := loaded_from(name)) and not is_installed(other):
                self.shadowed[name] = other

    def clash(self, name: str, other: str) -> ImportError:
        return ImportError(
            f"it imports {location(self.folder_of(name) or '', name)}, but this process already "
            f"uses {location(other, name)}, and has one module of each name. Rename one of "
            "them, or give this element executor=process"
        )

    def claim(self) -> Claim:
        """Makes its modules the ones that hooks import, for an instance in this process."""
        if self.shadowed:
            raise self.clash(*min(self.shadowed.items()))
        for name, folder in self.contested().items():
            users = [one.project for one in claims if one.project.uses(name)]
            holders = [user.folder_of(name) for user in users]
            # One that is in no class's folder is the application's.
            holders += [one for one in [loaded_from(name)] if one not in class_folders]
            if other := next((one for one in holders if one and one != folder), None):
                raise self.clash(name, other)
            switch(name, folder)
        claims.add(claim := Claim(self))
        return claim

    def search_path(self) -> list[str]:
        """`sys.path` for a worker, where other classes' folders come last."""
        return sorted(sys.path, key=lambda one: one in class_folders and one not in self.folders)

    def sources(self, is_local: bool) -> list[Source]:
        """The user's source as it was when the first worker started. The class's comes first."""
        if self.main and is_local not in self.snapshot:
            is_editable = self.travels or (is_local and not is_installed(self.main[1]))
            own = self.own_modules() if is_editable else {}
            found = own | (dict(loaded_sources(own)) if is_local else {})
            found.pop(self.main[0], None)
            self.snapshot.setdefault(is_local, [self.main, *found.values()])
        return self.snapshot.get(is_local, [])


def loaded_sources(own: dict[str, Source]) -> Iterator[tuple[str, Source]]:
    """The user's other modules, such as those on `PYTHONPATH`."""
    for name, module in list(sys.modules.items()):
        if type(module) is not ModuleType or top_level(name) in own or top_level(name) in RESERVED:
            continue
        loader = vars(module).get("__loader__")
        if (
            isinstance(loader, SourceFileLoader)
            and loader.name == name
            and not is_installed(loader.path)
            and loaded_from(top_level(name)) not in class_folders
            and (text := read(loader.path)) is not None
        ):
            yield name, (name, loader.path, text)


def pin(sources: list[Source], scratch: str | None) -> str | None:
    """Has a worker import these. Returns the name of the first, if its file will not do.

    On a machine that lacks the files, processes that the class spawns find them in `scratch`.
    """
    finder.pinned |= {name: (file, text) for name, file, text in sources}
    finder.install()
    if scratch and not all(os.path.exists(os.path.dirname(file)) for _, file, _ in sources):
        os.mkdir(scratch, 0o700)
        for name, file, text in sources:
            ending = os.sep + INIT if file.endswith(INIT) else ".py"
            copy = os.path.join(scratch, *name.split(".")) + ending
            os.makedirs(os.path.dirname(copy), exist_ok=True)
            with open(copy, "wb") as stream:
                stream.write(text)
        sys.path.append(scratch)
    return next((name for name, file, text in sources[:1] if read(file) != text), None)
