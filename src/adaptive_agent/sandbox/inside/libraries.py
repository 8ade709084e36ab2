"""Fit the libraries that a tool imports to a place with no screen and one process."""

from __future__ import annotations

import sys
import warnings

from ...analysis.programs import fit_duckdb
from . import charts

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

thread_failures: list[BaseException] = []  # uncaught ones, which Python would only print


def _threading(threading: Any) -> None:
    def note(uncaught: Any) -> None:
        if not isinstance(uncaught.exc_value, SystemExit):
            thread_failures.append(uncaught.exc_value)

    threading.excepthook = note


def _pandas(pandas: Any) -> None:
    # With no terminal to measure, pandas would hide all but a few columns.
    for option, value in {"width": 200, "max_columns": 60, "max_rows": 100, "max_colwidth": 100}.items():
        pandas.set_option(f"display.{option}", value)
    pandas.set_option("io.excel.xlsx.reader", "openpyxl")  # its default, which it warns of at every read
    # The change is lost, and two programs that both lose it would agree.
    warnings.simplefilter("error", pandas.errors.ChainedAssignmentError)


def _threadpoolctl(threadpoolctl: Any) -> None:
    threadpoolctl._HAS_PROCFS = False  # or scikit-learn fails on /proc/self/maps


def _mimetypes(mimetypes: Any) -> None:
    # openpyxl has it open each of these that exists, and macOS has one that a tool can see but not read.
    mimetypes.knownfiles = []


_FITTINGS: dict[str, Callable[[Any], None]] = {
    "threading": _threading,
    "pandas": _pandas,
    "matplotlib.pyplot": charts.fit_pyplot,
    "duckdb": fit_duckdb,
    "threadpoolctl": _threadpoolctl,
    "mimetypes": _mimetypes,
}


class Fitter:
    """A finder for `sys.meta_path` that fits each library as soon as it has loaded."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in _FITTINGS:
            return None
        from importlib.machinery import PathFinder

        spec: Any = PathFinder.find_spec(name, path)
        if spec:
            load = spec.loader.exec_module
            spec.loader.exec_module = lambda module: (load(module), _FITTINGS[name](module))
        return spec


def fit() -> None:
    if not any(isinstance(finder, Fitter) for finder in sys.meta_path):
        sys.meta_path.insert(0, Fitter())


def after_fork() -> None:
    """Drop what libraries worked out while the server loaded them, and no two calls may share."""
    thread_failures.clear()
    if tempfile := sys.modules.get("tempfile"):
        vars(tempfile)["tempdir"] = None
    if random := sys.modules.get("numpy.random"):
        random.seed()
