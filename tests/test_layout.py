"""The rules of docs/architecture.md on where Rust code lives and what it may import."""

import re
import tomllib
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
CORE = ["media", "vision", "catalogue", "host", "companions", "runtime"]
WORKSPACE = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]
CRATES = sorted(crate for member in WORKSPACE["members"] for crate in ROOT.glob(member))
MOST_FILES = 13
USE = re.compile(r"^\s*(pub(?:\([^)]*\))? )?use ([^;]*);", re.MULTILINE)


def leaves(tree):
    """The paths in a `use` tree."""
    tree = re.sub(r" as \w+|\s", "", tree)
    while group := re.search(r"([\w:]*)\{([^{}]*)\}", tree):
        paths = ",".join(group[1] + name for name in group[2].split(",") if name)
        tree = tree.replace(group[0], paths, 1)
    return [tuple(path.removesuffix("::self").split("::")) for path in tree.split(",")]


def imports(crate):
    """For each file, the files that define what it names. A re-export is followed."""
    files = {}
    for file in (crate / "src").rglob("*.rs"):
        parts = file.relative_to(crate / "src").with_suffix("").parts
        files[parts[:-1] if parts[-1] in ("mod", "lib", "main") else parts] = file

    def absolute(module, path):
        if path[0] == "crate":
            return path[1:]
        if path[0] == "super":
            return absolute(module[:-1], path[1:] or ("self",))
        return module + path[path[0] == "self" :]

    named, aliases = {}, {}
    for module, file in files.items():
        code = re.sub(r"//.*", "", file.read_text().split("#[cfg(test)]\nmod tests {")[0])
        paths = []
        for is_public, tree in USE.findall(code):
            for path in leaves(tree):
                aliases[(*module, path[-1])] = absolute(module, path)
                paths += [] if is_public else [path]
        paths += [tuple(path.split("::")) for path in re.findall(r"[\w:]+", USE.sub("", code))]
        named[module] = {absolute(module, path) for path in paths}

    def home(path):
        depth = max(depth for depth in range(len(path) + 1) if path[:depth] in files)
        alias = aliases.get(path[: depth + 1])
        if alias and alias != path[: depth + 1]:
            return home(alias + path[depth + 1 :])
        return files[path[:depth]] if depth < len(path) else None

    return {files[module]: set(map(home, paths)) - {None} for module, paths in named.items()}


def cycles(graph):
    reach = {file: set(targets) for file, targets in graph.items()}
    for middle in graph:
        for targets in reach.values():
            if middle in targets:
                targets |= reach[middle]
    groups = {frozenset(other for other in reach[file] if file in reach[other]) for file in graph}
    return [group for group in groups if len(group) > 1]


def test_a_cycle_is_found_through_a_re_export(tmp_path):
    (tmp_path / "src/a").mkdir(parents=True)
    sources = {
        "lib.rs": "pub use a::{inner::A};",
        "a/mod.rs": "",
        "a/inner.rs": "use crate::b;\nfn f() { b::g() }",
        "b.rs": "use crate::{A};",
    }
    for name, source in sources.items():
        (tmp_path / "src" / name).write_text(source)
    [cycle] = cycles(imports(tmp_path))
    assert {file.name for file in cycle} == {"inner.rs", "b.rs"}


@pytest.mark.parametrize("crate", CRATES, ids=lambda crate: crate.name)
def test_an_import_cycle_stays_inside_one_subfolder(crate):
    def is_wide(cycle):
        folders = {file.parent for file in cycle}
        return len(folders) > 1 or folders == {crate / "src"}

    wide = filter(is_wide, cycles(imports(crate)))
    assert [sorted(str(file.relative_to(crate)) for file in cycle) for cycle in wide] == []


@pytest.mark.parametrize("crate", CRATES, ids=lambda crate: crate.name)
def test_no_folder_has_too_many_files_or_holds_another_crate(crate):
    counts = Counter(file.parent for file in (crate / "src").rglob("*.rs"))
    assert {folder: count for folder, count in counts.items() if count > MOST_FILES} == {}
    assert not [other for other in CRATES if crate in other.parents]


@pytest.mark.parametrize("place", range(len(CORE)), ids=CORE)
def test_a_core_crate_uses_only_those_before_it_and_no_framework(place):
    manifest = tomllib.loads((ROOT / "core" / CORE[place] / "Cargo.toml").read_text())
    forbidden = ("gst", "g2g", *(f"pyml-{name}" for name in CORE[place:]))
    forbidden += () if CORE[place] == "runtime" else ("pyo3",)
    assert [name for name in manifest["dependencies"] if name.startswith(forbidden)] == []


def test_each_work_around_names_a_test_that_exists():
    sources = [*ROOT.glob("tests/**/*.py"), *ROOT.glob("*/tests/*.rs")]
    tests = {name for file in sources for name in re.findall(r"(?:def|fn) (\w+)", file.read_text())}
    files = [file for crate in CRATES for file in crate.glob("src/compat/**/*.rs")]

    def names_one(file):
        header = "".join(re.findall(r"^//!(.*)", file.read_text(), re.MULTILINE))
        return any(name in tests for name in re.findall(r"Test: `(\w+)", header))

    assert len(files) > 10
    assert [file for file in files if file.name != "mod.rs" and not names_one(file)] == []
