"""Fit the libraries that a tool imports to a place with no screen and one process."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


def _pandas(pandas: Any) -> None:
    # With no terminal to measure, pandas would hide all but a few columns.
    for option, value in {"width": 200, "max_columns": 60, "max_rows": 100, "max_colwidth": 100}.items():
        pandas.set_option(f"display.{option}", value)


_FITTINGS: dict[str, Callable[[Any], None]] = {"pandas": _pandas}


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
