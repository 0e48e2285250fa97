"""Runs the named benchmarks, or all of them. Each is a module here with a `main`."""

import importlib
import pkgutil
import sys

from tests import bench

found = {
    module.name: importlib.import_module(f"tests.bench.{module.name}")
    for module in pkgutil.iter_modules(bench.__path__)
    if not module.name.startswith("_")
}
benchmarks = {name: module.main for name, module in found.items() if hasattr(module, "main")}
if unknown := set(sys.argv[1:]) - set(benchmarks):
    sys.exit(f"there is no benchmark {', '.join(unknown)}; there are {', '.join(benchmarks)}")
for name in sys.argv[1:] or benchmarks:
    benchmarks[name]()
