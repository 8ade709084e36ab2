"""Run a tool's code here, and end as a real interpreter would: threads joined, files flushed."""

from __future__ import annotations

import _ast
import _io
import atexit
import builtins
import csv  # noqa: F401  (nearly every tool wants it)
import gc
import io
import json
import site
import sys

from .values import plain
from .wire import Order

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any

FILE = "<tool>"
_TABLES = "adaptive_agent.tables"
_ERROR_CHARACTERS = 8000
_REHEARSAL = "import csv, json\ndef run(input):\n    return {'a': [len(input) + 0.5]}\nrun({})"


def encode(outcome: dict[str, object]) -> bytes:
    return json.dumps(outcome, ensure_ascii=False).encode(errors="replace")


def _from_tables(name: str) -> Any:
    def call(*arguments: object, **options: object) -> object:
        return getattr(__import__(_TABLES, fromlist=[name]), name)(*arguments, **options)

    call.__name__ = call.__qualname__ = name
    return call


class Runner:
    def __init__(self, packages: list[str], sites: list[str]) -> None:
        self._importable = {*sys.stdlib_module_names, *packages, "adaptive_agent", "__main__", "tool"}
        self._sites = tuple(sites)
        site.setquit()
        # The native half of `uuid` keeps a file under /var, and the tool would be blamed for that write.
        sys.modules["_uuid"] = None  # type: ignore[assignment]
        # By the line, so that a tool which is stopped has still said what it printed.
        streams = (open(fd, "w", 1, "utf-8", "replace", closefd=False) for fd in (1, 2))  # noqa: SIM115
        vars(sys).update(zip(("stdout", "stderr"), streams, strict=True))
        vars(sys).update(__stdout__=sys.stdout, __stderr__=sys.stderr)
        self._new_module()

    def rehearse(self) -> None:
        """A forked process copies each page at its first write. Get that over while no call is waiting."""
        order = Order(code=_REHEARSAL, entrypoint="run", input="{}", args=[], stdin="")
        for way in self._call, self._script:
            encode({"value": way(order)})
            self._drop_variables()
            self._new_module()

    def _new_module(self) -> None:
        self._module = type(sys)("tool")
        self._scope = vars(self._module)
        self._scope["__file__"] = "tool.py"  # without one, DuckDB prints progress bars
        # Among the builtins, a tool's own function of the same name takes their place without a clash.
        helpers = {name: _from_tables(name) for name in ("read_table", "write_table")}
        self._scope["__builtins__"] = vars(builtins) | helpers | {"__import__": self._import}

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
                outcome |= _exit_of(stop, order)
            self._finish()
        except BaseException as failure:
            outcome = _failure(failure, order.code)
        _flush_streams()
        if _TABLES in sys.modules:
            outcome["notes"] = sys.modules[_TABLES].drain_notes()
        return outcome

    def _load(self, name: str, code: CodeType) -> None:
        self._scope["__name__"] = name
        sys.modules[name] = self._module
        exec(code, self._scope)

    def _call(self, order: Order) -> object:
        self._load("tool", compile(order.code, FILE, "exec", dont_inherit=True))
        function = self._scope.get(order.entrypoint or "")
        if not callable(function):
            raise NameError(f"The tool must define a top-level function {order.entrypoint}(input).")
        return plain(_invoke(function, json.loads(order.input)))

    def _script(self, order: Order) -> object:
        tree: Any = compile(order.code, FILE, "exec", _ast.PyCF_ONLY_AST, dont_inherit=True)
        idle = _defines_unused_run(tree)
        last = tree.body.pop().value if tree.body and isinstance(tree.body[-1], _ast.Expr) else None
        self._load("__main__", compile(tree, FILE, "exec", dont_inherit=True))
        value = last and eval(compile(_ast.Expression(last), FILE, "eval", dont_inherit=True), self._scope)
        if idle:
            value = plain(_invoke(self._scope["run"], {}))
            if value is not None:
                print(json.dumps(value, ensure_ascii=False))
            return value
        try:
            return plain(value)
        except TypeError:
            return None  # a last line such as `plt.plot(...)` is not meant as an answer

    def _finish(self) -> None:
        if "threading" in sys.modules:
            sys.modules["threading"]._shutdown()
        atexit._run_exitfuncs()
        self._drop_variables()
        if close := getattr(sys.modules.get("duckdb"), "close", None):
            close()  # its default connection keeps a folder of spill files in the workspace until then

    def _drop_variables(self) -> None:
        # Flush first: a finaliser would swallow "no space left".
        _flush_files()
        for name in reversed([name for name in self._scope if not name.startswith("__")]):
            self._scope[name] = None
        gc.collect()
        _flush_files()


def _invoke(function: Any, argument: object) -> object:
    code = getattr(function, "__code__", None)
    takes_nothing = code is not None and not code.co_argcount and not code.co_flags & 4  # no *arguments
    value = function() if takes_nothing else function(argument)
    if hasattr(value, "cr_await"):
        import asyncio

        return asyncio.run(value)
    return value


def _defines_unused_run(tree: Any) -> bool:
    functions = (_ast.FunctionDef, _ast.AsyncFunctionDef)
    others = [node for node in tree.body if not (isinstance(node, functions) and node.name == "run")]
    if len(others) == len(tree.body):
        return False
    for node in others:  # grows as we go
        if isinstance(node, _ast.Name) and node.id == "run":
            return False
        if isinstance(node, list):
            others += node
        elif isinstance(node, _ast.AST):
            others += vars(node).values()
    return True


def _flush_files() -> None:
    for file in gc.get_objects():  # only the tool's: the server froze its own
        if issubclass(type(file), _io._IOBase):
            try:
                file.flush()
            except (ValueError, AttributeError):
                continue  # closed, or never fully opened


def _flush_streams() -> None:
    for stream in sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__:
        try:
            stream.flush()  # type: ignore[union-attr]
        except Exception:
            continue


def _exit_of(stop: SystemExit, order: Order) -> dict[str, object]:
    if stop.code is not None and not isinstance(stop.code, int):
        return {"exit_code": 1, "error": f"{stop.code}\n"[-_ERROR_CHARACTERS:]}
    if not stop.code and order.entrypoint:
        return {"exit_code": 1, "error": f"The tool exited before {order.entrypoint}() returned a value.\n"}
    return {"exit_code": int(stop.code or 0) % 256 or int(bool(stop.code))}


def _failure(failure: BaseException, code: str) -> dict[str, object]:
    outcome: dict[str, object] = {"exit_code": 1}
    if isinstance(failure, ModuleNotFoundError) and failure.name:
        outcome["missing_module"] = failure.name.partition(".")[0]
    if isinstance(failure, MemoryError) or type(failure).__name__ == "OutOfMemoryException":
        outcome["limit"] = "memory"
    elif isinstance(failure, OSError) and failure.errno in (12, 27):  # ENOMEM, EFBIG
        outcome["limit"] = "memory" if failure.errno == 12 else "disk"
    try:
        text = _traceback(failure, code)
    except BaseException:
        text = f"{type(failure).__name__}\n"
    half = _ERROR_CHARACTERS // 2
    return outcome | {"error": text if len(text) <= 2 * half else f"{text[:half]}\n...\n{text[-half:]}"}


def _traceback(failure: BaseException, code: str) -> str:
    import linecache
    import traceback

    linecache.cache[FILE] = len(code), None, io.StringIO(code, newline=None).readlines(), FILE
    report = traceback.TracebackException(type(failure), failure, failure.__traceback__, lookup_lines=False)
    parts = [report]
    for part in parts:  # grows as we go
        part.stack[:] = [frame for frame in part.stack if frame.filename == FILE]
        parts += filter(None, [part.__cause__, part.__context__, *(part.exceptions or ())])
    return "".join(report.format())
