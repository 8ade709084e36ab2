"""Which installed packages a tool may import."""

from __future__ import annotations

import functools
import re
import sys
from collections.abc import Sequence
from importlib.machinery import PathFinder
from typing import Literal

from .runtime import sites

# None for the `[data]` extra, a sequence for that and further packages, or the standard library alone.
Packages = Sequence[str] | Literal["none"] | None

# By import name, each with what comes with it and is often imported beside it.
_DATA: dict[str, tuple[str, ...]] = {
    "pandas": ("dateutil", "pytz", "tabulate"),
    "numpy": (),
    "scipy": (),
    "sklearn": ("joblib", "threadpoolctl"),
    "statsmodels": ("patsy",),
    "matplotlib": ("mpl_toolkits", "pylab", "cycler", "PIL"),
    "seaborn": (),
    "duckdb": (),
    "pyarrow": (),
    "openpyxl": (),
    "pdfplumber": ("pdfminer", "pypdfium2"),
    "docx": ("lxml",),
}


def available_packages(packages: Packages = None) -> tuple[str, ...]:
    """The import names of the installed packages that tools are offered.

    Raises ValueError if one of the further `packages` is not installed.
    """
    if packages == "none":
        return ()
    if isinstance(packages, str):
        raise ValueError(f'packages takes a list of names, or "none", not the string {packages!r}.')
    further = (module for name in packages or () for module in _modules_of(name))
    return tuple(dict.fromkeys([*filter(_is_installed, _DATA), *further]))


def importable(packages: Packages = None) -> list[str]:
    offered = available_packages(packages)
    return [
        *offered,
        *(name for package in offered for name in _DATA.get(package, ()) if _is_installed(name)),
    ]


def can_import(module: str, packages: Packages = None) -> bool:
    top = module.partition(".")[0]
    return top in sys.stdlib_module_names or top in ("adaptive_agent", *importable(packages))


@functools.cache
def _is_installed(module: str) -> bool:
    return module.isidentifier() and PathFinder.find_spec(module, sites()) is not None


@functools.cache
def _modules_of(name: str) -> list[str]:
    """A package may be named as it is imported (`yaml`) or as it is installed (`PyYAML`)."""
    if _is_installed(name):
        return [name]
    from importlib.metadata import packages_distributions

    def folded(text: str) -> str:
        return re.sub(r"[-_.]+", "-", text).lower()

    owned = (top for top, owners in packages_distributions().items() if folded(name) in map(folded, owners))
    if modules := sorted(top for top in owned if _is_installed(top) and not top.startswith("_")):
        return modules
    raise ValueError(f"The package {name!r} is not installed beside the agent, so tools cannot import it.")
