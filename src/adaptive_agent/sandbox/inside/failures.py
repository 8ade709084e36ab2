"""Word a tool's errors and warnings by its own lines, with none of ours or of a library's."""

from __future__ import annotations

import io
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType

FILE = "<tool>"
_CHARACTERS = 8000
_SHADOWED = (
    "The code gives the name `{0}` to a variable, which hides the function {0}(...). Rename the variable.\n"
)


def of_exit(stop: SystemExit, entrypoint: str | None) -> dict[str, object]:
    if stop.code is not None and not isinstance(stop.code, int):
        return {"exit_code": 1, "error": f"{stop.code}\n"[-_CHARACTERS:]}
    if not stop.code and entrypoint:
        return {"exit_code": 1, "error": f"The tool exited before {entrypoint}() returned a value.\n"}
    return {"exit_code": int(stop.code or 0) % 256 or int(bool(stop.code))}


def of_error(failure: BaseException, code: str) -> dict[str, object]:
    outcome: dict[str, object] = {"exit_code": 1}
    if isinstance(failure, ModuleNotFoundError) and failure.name:
        outcome["missing_module"] = failure.name.partition(".")[0]
    if isinstance(failure, MemoryError) or type(failure).__name__ == "OutOfMemoryException":
        outcome["limit"] = "memory"
    elif isinstance(failure, OSError) and failure.errno in (12, 27):  # ENOMEM, EFBIG
        outcome["limit"] = "memory" if failure.errno == 12 else "disk"
    return outcome | {"error": describe(failure, code)}


def describe(failure: BaseException, code: str) -> str:
    try:
        text = _traceback(failure, code) + _shadowing(failure, code)
    except BaseException:
        text = f"{type(failure).__name__}\n"
    half = _CHARACTERS // 2
    return text if len(text) <= 2 * half else f"{text[:half]}\n...\n{text[-half:]}"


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


def _shadowing(failure: BaseException, code: str) -> str:
    """Advice, if the failure is a call of one of our functions after a variable took its name."""
    import ast
    import traceback

    if not isinstance(failure, (TypeError, UnboundLocalError)):
        return ""
    frame, line = list(traceback.walk_tb(failure.__traceback__))[-1]
    if frame.f_code.co_filename != FILE:
        return ""
    scope = {**frame.f_globals, **dict.fromkeys(frame.f_code.co_varnames), **frame.f_locals}
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.lineno == line:
            name = node.func.id
            if name in ("result", "assume", "sql") and name in scope and not callable(scope[name]):
                return _SHADOWED.format(name)
    return ""


def show_warning(message: Warning | str, category: type[Warning], *_place: object, **_more: object) -> None:
    """In place of `warnings.showwarning`, which names the library's file."""
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_code.co_filename != FILE:
        frame = frame.f_back
    place = f" (line {frame.f_lineno})" if frame else ""
    print(f"{category.__name__}{place}: {str(message).strip()}", file=sys.stderr)
