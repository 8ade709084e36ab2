"""Notice a file whose writing was cut short, even if the tool swallowed the error.

A file is unfinished if an error closed it, if a write to it raised, or if an error ended the loop that was
filling it or the block that had opened it. Writing it again from the start, or deleting it, mends that.
An error that is handled between two writes, as when a bad row is skipped, is the tool's own business.
This guards against slips in Python code: it is no wall, and does not see what native code writes.
"""

from __future__ import annotations

import _thread
import builtins
import io
import os
import sys

from . import failures
from .failures import FILE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

HOOK = "__cut_short__"
_WRITES = {"write", "writelines", "writerow", "writerows", "writestr", "dump", "to_csv", "to_json"}
_SIGNS = ("write", "dump", "file=", ".to_")
_NO_FAILURES = (SystemExit, GeneratorExit, StopIteration, StopAsyncIteration, EOFError)


class _File:
    def __init__(self, name: str, emptied: bool) -> None:
        self.name, self.changed = name, emptied
        self.thread, self.handling = _thread.get_ident(), sys.exception()
        self.lines: list[int] = []  # the tool's lines that were running when it was opened
        frame: Any = sys._getframe()
        while frame := frame.f_back:
            self.lines += [frame.f_lineno] * (frame.f_code.co_filename == FILE)


class Unfinished:
    def __init__(self, scratch: str) -> None:
        self._scratch = f"{scratch}/"
        self._open: dict[Any, _File] = {}  # by raw file
        # By inode: a descriptor that shows whether it still exists under any name, its name, and the cause.
        self._torn: dict[int, tuple[int, str, BaseException | None]] = {}
        self._appended: dict[
            tuple[str, int], None
        ] = {}  # a file that grows by pieces, and a line that adds one
        self._real_open = io.open
        vars(builtins)["open"] = vars(io)["open"] = self.open

    def open(self, file: Any, mode: str = "r", *arguments: Any, **options: Any) -> Any:
        opened = self._real_open(file, mode, *arguments, **options)
        if mode.strip("rbt") and not (isinstance(file, int) and file <= 2):
            name = "A file" if isinstance(file, int) else os.fsdecode(file)
            if not name.startswith((self._scratch, "/dev/")):
                buffer = getattr(opened, "buffer", opened)
                followed = _File(name, "w" in mode or "x" in mode)
                self._follow(getattr(buffer, "raw", buffer), followed)
                if "a" in mode:
                    self._appended.update(dict.fromkeys((name, line) for line in followed.lines))
        return opened

    def _follow(self, raw: Any, file: _File) -> None:
        """The layers above `raw` call these by name, once for a buffer's worth, so writing stays fast."""
        write, close = raw.write, raw.close

        def writing(data: Any) -> Any:
            file.changed = True
            try:
                return write(data)
            except OSError as failure:
                self._tear(raw, failure)
                raise

        def closing() -> None:
            failure = sys.exception()
            if failure is not file.handling and file.changed and _is_failure(failure):
                self._tear(raw, failure)
            self._open.pop(raw, None)
            close()

        if file.changed and (earlier := self._torn.pop(os.fstat(raw.fileno()).st_ino, None)):
            os.close(earlier[0])
        raw.write, raw.close, self._open[raw] = writing, closing, file

    def _tear(self, raw: Any, failure: BaseException | None) -> None:
        if raw in self._open and (inode := os.fstat(raw.fileno()).st_ino) not in self._torn:
            self._torn[inode] = os.dup(raw.fileno()), self._open[raw].name, failure

    def cut_short(self, kind: str, *place: int) -> None:
        """Called as an error leaves one of the statements that `guard` wrapped."""
        failure: Any = sys.exception()
        if not _is_failure(failure) or (kind == "write" and not _was_raised_at(failure, place)):
            return
        files = dict(self._open)
        if kind == "block":
            files = {raw: f for raw, f in files.items() if any(place[0] <= n <= place[1] for n in f.lines)}
        own = [raw for raw, file in files.items() if file.thread == _thread.get_ident()]
        for raw in own or (files if kind != "block" else ()):
            self._tear(raw, failure)
        for name, line in list(self._appended) if kind == "loop" else ():
            if (
                place[0] <= line <= place[1]
                and os.path.isfile(name)
                and os.stat(name).st_ino not in self._torn
            ):
                self._torn[os.stat(name).st_ino] = os.open(name, os.O_RDONLY), name, failure

    def leave(self) -> None:
        """Call once threads have been joined. A daemon thread is stopped wherever it has got to."""
        running = sys._current_frames().keys() - {_thread.get_ident()}
        for raw, file in list(self._open.items()):
            if file.thread in running:
                self._tear(raw, None)

    def fault(self, code: str) -> str:
        """What to fail the call with, if anything."""
        for fd, name, failure in self._torn.values():
            if os.fstat(fd).st_nlink:
                cause = failures.describe(failure, code) if failure else "A thread was still writing.\n"
                return (
                    f"{cause}{name} was left half written, so no change was kept. Mend the cause; to skip "
                    "bad rows, catch the error around the preparing of each row, not around the writing.\n"
                )
        return ""


def _is_failure(error: BaseException | None) -> bool:
    return error is not None and not isinstance(error, _NO_FAILURES)


def _was_raised_at(failure: Any, end: tuple[int, ...]) -> bool:
    """Whether the call that ends here raised it as it wrote, and not one of its arguments."""
    if getattr(failure, "filename", None):
        return False  # it could not open a file, as one to add to an archive
    trace = failure.__traceback__
    _, last_line, _, last_column = list(trace.tb_frame.f_code.co_positions())[trace.tb_lasti // 2]
    return (last_line, last_column) == end


def guard(tree: Any, code: str) -> None:
    """Wrap what writes in `try: ... except: HOOK(...); raise`, which costs nothing until an error comes."""
    if not any(sign in code for sign in _SIGNS):
        return
    import ast

    def has(nodes: list[Any], test: Any) -> bool:
        return any(test(inner) for node in nodes for inner in ast.walk(node))

    def wrapped(body: list[Any], *arguments: object) -> Any:
        wrapper: Any = ast.parse(f"try: pass\nexcept: {HOOK}{arguments!r}; raise").body[0]
        for node in ast.walk(wrapper):
            ast.copy_location(node, body[0])
        wrapper.body = body
        return wrapper

    def statement(node: Any, retried: set[str]) -> Any:
        comprehension = isinstance(node, ast.Expr) and isinstance(node.value, ast.ListComp)
        if (comprehension or isinstance(node, (ast.For, ast.AsyncFor, ast.While))) and has([node], _is_write):
            return wrapped([node], "loop", node.lineno, node.end_lineno)
        if isinstance(node, ast.Expr) and _is_write(call := node.value):
            spared = ast.dump(call.func) in retried  # type: ignore[attr-defined]
            return node if spared else wrapped([node], "write", call.end_lineno, call.end_col_offset)
        return node

    for node in list(ast.walk(tree)):
        handlers = getattr(node, "handlers", [])
        # A handler that writes to the same place has a second way to write the same thing.
        retried = {ast.dump(n.func) for h in handlers for n in ast.walk(h) if _is_write(n)}  # type: ignore[attr-defined]
        for field in "body", "orelse", "finalbody":
            if isinstance(body := getattr(node, field, None), list) and node is not tree:
                body[:] = [statement(inner, retried) for inner in body]
        ends_errors = isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.Try, ast.With))
        if ends_errors and has(block := vars(node)["body"], _is_open):
            start = int(isinstance(block[0], ast.Expr) and isinstance(block[0].value, ast.Constant))
            block[start:] = [wrapped(block[start:], "block", block[0].lineno, block[-1].end_lineno)]


def _called(node: Any) -> str:
    function = getattr(node, "func", None)
    return str(getattr(function, "attr", None) or getattr(function, "id", ""))


def _is_open(node: Any) -> bool:
    return _called(node) == "open"


def _is_write(node: Any) -> bool:
    if _called(node) == "print":
        targets = [keyword.value for keyword in node.keywords if keyword.arg == "file"]
    else:
        targets = [node.func.value] if _called(node) in _WRITES and hasattr(node.func, "value") else []
    return any(getattr(target, "attr", "") not in ("stdout", "stderr") for target in targets)
