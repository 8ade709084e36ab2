"""What an exported conversation runs on: a copy of its files, and a fresh start for each program.

The user's own files are only read. A program that edits one would otherwise edit it again at every run.
"""

from __future__ import annotations

import atexit
import gc
import json
import math
import os
import shutil
import sys
import tempfile
import warnings
from collections.abc import Iterator, Mapping, Sequence
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from .. import analysis
from . import findings, programs
from .values import plain


class Replay:
    """`scope` is the script's `globals()`. `files` lie in `folder`; a name that ends in / is a folder."""

    def __init__(self, scope: dict[str, Any], folder: str, files: Sequence[str]) -> None:
        if isinstance(earlier := scope.get("replay"), Replay):  # a notebook's first cell is run again
            earlier.afresh()
            earlier.close()
        if outside := [name for name in files if os.path.isabs(name) or ".." in Path(name).parts]:
            raise SystemExit(f"FILES must lie inside FOLDER, and {outside[0]} does not.")
        self._folder = Path(folder).expanduser().resolve()
        wanted = [name for name in files if not name.endswith("/")]
        self._homes = {name: self._folder / name for name in wanted if (self._folder / name).is_file()}
        if missing := ", ".join(name for name in wanted if name not in self._homes):
            if not self._homes:
                raise SystemExit(f"{self._folder} has no {missing}. Set FOLDER to where the files are.")
            print(f"note: {self._folder} has no {missing}.", file=sys.stderr)
        self._scope, self._start = scope, Path.cwd()
        self._work = Path(tempfile.mkdtemp(prefix="replay-")).resolve()
        self._output: Path | None = None
        atexit.register(self.close)
        for name in files:
            if name in self._homes:
                _copy(self._homes[name], self._work / name)
            elif name not in wanted:
                (self._work / name).mkdir(parents=True, exist_ok=True)
        self._stamps = self._look()
        self._in_notebook = "get_ipython" in scope
        if not self._in_notebook:
            os.environ.setdefault("MPLBACKEND", "agg")  # charts are saved instead
            warnings.filterwarnings("ignore", ".*non-interactive, and thus cannot be shown")
        helpers = {name: _helper(name) for name in analysis.__all__} | {"replay": self}
        scope.update(helpers if self._in_notebook else helpers | {"display": programs.display})
        self._fresh = dict(scope)
        self._figures = 0
        if find_spec("duckdb"):
            programs.fit_duckdb(import_module("duckdb"))
        findings.forget()

    def afresh(self) -> None:
        """Forget the last program's variables, as the agent's sandbox does."""
        self._save_charts()
        for name in [name for name in self._scope if name not in self._fresh and not name.startswith("_")]:
            del self._scope[name]
        self._scope.update({name: value for name, value in self._fresh.items() if not name.startswith("_")})
        gc.collect()  # closes the files that it left open
        os.chdir(self._work)
        sys.argv[1:] = []

    def call(self, function: Any, input: Any) -> None:
        """A tool's entry point. A mapping that it returns names its values."""
        value = plain(programs.invoke(function, input))
        if isinstance(value, dict):
            findings.values.update(value)
        if value is not None:
            print(json.dumps(value, ensure_ascii=False))

    def run(self, code: str, entrypoint: str | None = None, input: Any = None) -> None:
        """For a program that cannot share a file with others, such as one that exits."""
        self._scope["__name__"] = name = "tool" if entrypoint else "__main__"
        sys.modules.setdefault(name, sys.modules["__main__"])
        try:
            exec(compile(code, "<program>", "exec", dont_inherit=True), self._scope)
            if entrypoint:
                self.call(self._scope[entrypoint], input)
        except SystemExit as stop:
            if stop.code:
                raise
        finally:
            self._scope["__name__"] = "__main__"

    def end(self, *, keep: bool = False, expect: Mapping[str, Any] | None = None) -> None:
        """End a turn. What it wrote is seen by later turns only with `keep`, as its changes were applied."""
        self._save_charts()
        programs.flush_files()  # its variables stay, for cells of the user's own
        os.chdir(self._work)
        for note in (*_reader_notes(), *_differences(expect or {})):
            print(f"note: {note}", file=sys.stderr)
        findings.forget()
        now = self._look()
        for name in sorted(now.keys() | self._stamps.keys()):
            if now.get(name) != self._stamps.get(name):
                self._keep(name) if keep else self._restore(name)
        self._stamps = self._look()

    def close(self) -> None:
        os.chdir(self._start)
        shutil.rmtree(self._work, ignore_errors=True)

    def _look(self) -> dict[str, tuple[int, int]]:
        stats = ((file, file.stat()) for file in self._work.rglob("*") if file.is_file())
        return {file.relative_to(self._work).as_posix(): (s.st_size, s.st_mtime_ns) for file, s in stats}

    def _keep(self, name: str) -> None:
        if (self._work / name).exists():
            self._homes[name] = _copy(self._work / name, self._output_file(name))
            print(f"Wrote {self._homes[name]}")
        else:
            self._homes.pop(name, None)

    def _restore(self, name: str) -> None:
        if name in self._homes:
            _copy(self._homes[name], self._work / name)
        else:
            (self._work / name).unlink()

    def _save_charts(self) -> None:
        if self._in_notebook or (pyplot := sys.modules.get("matplotlib.pyplot")) is None:
            return
        for figure in map(pyplot.figure, pyplot.get_fignums()):
            self._figures += 1
            figure.savefig(file := self._output_file(f"figure-{self._figures}.png"))
            pyplot.close(figure)
            print(f"Wrote {file}")

    def _output_file(self, name: str) -> Path:
        self._output = self._output or Path(tempfile.mkdtemp(prefix="output-", dir=self._start))
        return self._output / name


def _helper(name: str) -> Any:
    """Loaded at its first call, since some need pandas or DuckDB."""
    return lambda *arguments, **options: getattr(analysis, name)(*arguments, **options)


def _copy(source: Path, target: Path) -> Path:
    target.parent.mkdir(parents=True, exist_ok=True)
    return shutil.copyfile(source, target)


def _reader_notes() -> list[str]:
    tables = sys.modules.get("adaptive_agent.tables")
    return tables.drain_notes() if tables else []


def _differences(expected: Mapping[str, Any]) -> Iterator[str]:
    """A value that a program only printed cannot be compared here."""
    for name, value in expected.items():
        if not _is_same(findings.values.get(name, value), value):
            yield f"{name} was {json.dumps(value, ensure_ascii=False)} in the conversation."


def _is_same(one: Any, other: Any) -> bool:
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(_is_same(one[key], other[key]) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(_is_same, one, other))
    is_float = isinstance(one, float) and isinstance(other, float)
    return math.isclose(one, other, abs_tol=1e-12) if is_float else bool(one == other)
