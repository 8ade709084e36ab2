"""Run a tool's code here, and end as a real interpreter would: threads joined, files flushed."""

from __future__ import annotations

import _ast
import atexit
import builtins
import csv  # noqa: F401  (nearly every tool wants it)
import gc
import io
import json
import os
import site
import sys
import warnings

from ...analysis import TABLE_HELPERS, findings
from ...analysis.programs import defines_unused_run, display, flush_files, invoke, notebook_text
from ...analysis.values import TooLarge, plain
from . import charts, failures, libraries, unfinished
from .failures import FILE
from .wire import Order, Plan

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any

_TABLES = "adaptive_agent.tables"
_NEEDS = {"read_frame": "pandas", "sql": "duckdb"}
_REHEARSAL = "import csv, json\ndef run(input):\n    return {'a': [len(input) + 0.5]}\nrun({})"


def encode(outcome: dict[str, object]) -> bytes:
    return json.dumps(outcome, ensure_ascii=False).encode(errors="replace")


def _from_tables(name: str, offered: set[str]) -> Any:
    def call(*arguments: object, **options: object) -> object:
        if (needed := _NEEDS.get(name)) and needed not in offered:
            advice = "Use read_table(path), which gives a list of dicts, and the standard library."
            raise ModuleNotFoundError(
                f"{name}() needs {needed}, which tools lack here. {advice}", name=needed
            )
        return getattr(__import__(_TABLES, fromlist=[name]), name)(*arguments, **options)

    call.__name__ = call.__qualname__ = name
    return call


class Runner:
    def __init__(self, plan: Plan, scratch: str) -> None:
        self._importable = {*sys.stdlib_module_names, *plan.packages, "adaptive_agent", "__main__", "tool"}
        self._sites = tuple(plan.sites)
        self._workspace = plan.copy or plan.root
        findings.printing = False
        warnings.showwarning = failures.show_warning
        libraries.fit()
        libraries.after_fork()
        site.setquit()
        # The native half of `uuid` keeps a file under /var, and the tool would be blamed for that write.
        sys.modules["_uuid"] = None  # type: ignore[assignment]
        # By the line, so that a tool which is stopped has still said what it printed.
        streams = (open(fd, "w", 1, "utf-8", "replace", closefd=False) for fd in (1, 2))  # noqa: SIM115
        vars(sys).update(zip(("stdout", "stderr"), streams, strict=True))
        vars(sys).update(__stdout__=sys.stdout, __stderr__=sys.stderr)
        self._files = unfinished.Unfinished(scratch)
        self._new_module()

    def rehearse(self) -> None:
        """A forked process copies each page at its first write. Get that over while no call is waiting."""
        order = Order(code=_REHEARSAL, entrypoint="run", input="{}", args=[], stdin="")
        for way in self._call, self._script:
            encode({"value": way(order)})
            self._drop_variables()
            self._new_module()

    def _new_module(self) -> None:
        self._shown = ""
        self._module = type(sys)("tool")
        self._scope = vars(self._module)
        self._scope["__file__"] = "tool.py"  # without one, DuckDB prints progress bars
        # Among the builtins, a tool's own function of the same name takes their place without a clash.
        helpers = {name: _from_tables(name, self._importable) for name in TABLE_HELPERS}
        helpers |= {"result": findings.result, "assume": findings.assume, "display": display}
        hooks = {"__import__": self._import, unfinished.HOOK: self._files.cut_short}
        self._scope["__builtins__"] = vars(builtins) | helpers | hooks

    def _import(
        self, name: str, scope: Any = None, local: Any = None, names: Any = (), level: int = 0
    ) -> Any:
        """A saved tool must not depend on whatever else happens to be installed here."""
        top = name.partition(".")[0]
        # A list comes from a native library that looks for one of its own optional parts.
        if top not in self._importable and not level and not isinstance(names, list):
            from importlib.util import find_spec

            spec = find_spec(top)
            places = [spec.origin or "", *(spec.submodule_search_locations or ())] if spec else []
            if any(place.startswith(self._sites) for place in places):
                raise ModuleNotFoundError(f"No module named {top!r}", name=top)
        return __import__(name, scope, local, names, level)

    def run(self, order: Order) -> dict[str, object]:
        sys.argv = ["tool.py", *order.args]
        sys.stdin = io.TextIOWrapper(io.BytesIO(order.stdin.encode(errors="replace")), encoding="utf-8")
        outcome: dict[str, object] = {}
        try:
            try:
                outcome["value"] = self._call(order) if order.entrypoint else self._script(order)
            except SystemExit as stop:
                outcome |= failures.of_exit(stop, order.entrypoint)
            outcome["figures"] = self._finish()
            if fault := self._files.fault(order.code):
                outcome = {"exit_code": 1, "error": fault}
        except BaseException as failure:
            outcome = failures.of_error(failure, order.code)
        _flush_streams()
        if _TABLES in sys.modules:
            os.chdir(self._workspace)  # the paths are given from here
            outcome["tables"] = sys.modules[_TABLES].drain_reads()
            outcome["notes"] = sys.modules[_TABLES].drain_notes()
        return outcome | {
            "values": findings.values,
            "assumptions": findings.assumptions,
            "shown": self._shown,
        }

    def _load(self, name: str, code: CodeType) -> None:
        self._scope["__name__"] = name
        sys.modules[name] = self._module
        exec(code, self._scope)

    def _call(self, order: Order) -> object:
        tree: Any = compile(order.code, FILE, "exec", _ast.PyCF_ONLY_AST, dont_inherit=True)
        unfinished.guard(tree, order.code)
        self._load("tool", compile(tree, FILE, "exec", dont_inherit=True))
        function = self._scope.get(order.entrypoint or "")
        if not callable(function):
            raise NameError(f"The tool must define a top-level function {order.entrypoint}(input).")
        return plain(invoke(function, json.loads(order.input)))

    def _script(self, order: Order) -> object:
        tree: Any = compile(order.code, FILE, "exec", _ast.PyCF_ONLY_AST, dont_inherit=True)
        idle = defines_unused_run(tree)
        unfinished.guard(tree, order.code)
        last = tree.body.pop().value if tree.body and isinstance(tree.body[-1], _ast.Expr) else None
        self._load("__main__", compile(tree, FILE, "exec", dont_inherit=True))
        value = last and eval(compile(_ast.Expression(last), FILE, "eval", dont_inherit=True), self._scope)
        if idle:
            value = plain(invoke(self._scope["run"], {}))
            if value is not None:
                print(json.dumps(value, ensure_ascii=False))
            return value
        self._shown = notebook_text(value)
        try:
            return plain(value, findings.MOST_CELLS)
        except (TypeError, TooLarge):
            return None  # a last line such as `plt.plot(...)`, or a whole table, is not meant as an answer

    def _finish(self) -> list[str]:
        """Returns the charts to show."""
        if "threading" in sys.modules:
            sys.modules["threading"]._shutdown()
        if libraries.thread_failures:
            raise libraries.thread_failures[0]
        self._files.leave()
        figures = charts.collect()
        atexit._run_exitfuncs()
        self._drop_variables()
        if close := getattr(sys.modules.get("duckdb"), "close", None):
            close()  # its default connection keeps a folder of spill files in the workspace until then
        return figures

    def _drop_variables(self) -> None:
        # Flush first: a finaliser would swallow "no space left".
        flush_files()
        for name in reversed([name for name in self._scope if not name.startswith("__")]):
            self._scope[name] = None
        gc.collect()
        flush_files()


def _flush_streams() -> None:
    for stream in sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__:
        try:
            stream.flush()  # type: ignore[union-attr]
        except Exception:
            continue
