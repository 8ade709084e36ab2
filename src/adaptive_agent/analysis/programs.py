"""How a program is run, in the sandbox and in an exported script alike."""

from __future__ import annotations

import _ast
import _io
import gc

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_SHOWN_CHARACTERS = 20_000


def notebook_text(value: Any) -> str:
    """Empty for None and for the parts of a chart, which the last line of a plot gives in passing."""
    first = value[0] if type(value) in (list, tuple) and value else value
    if value is None or type(first).__module__.startswith(("matplotlib.", "seaborn.")):
        return ""
    text = value.as_text() if hasattr(type(value), "as_text") else repr(value)  # a summary of statsmodels
    half = _SHOWN_CHARACTERS // 2
    return text if len(text) <= 2 * half else f"{text[:half]}\n...\n{text[-half:]}"


def display(*values: object) -> None:
    """Code that was learnt in notebooks calls this without importing it."""
    for value in values:
        print(value if isinstance(value, str) else notebook_text(value))


def invoke(function: Any, argument: object) -> object:
    code = getattr(function, "__code__", None)
    takes_nothing = code is not None and not code.co_argcount and not code.co_flags & 4  # no *arguments
    value = function() if takes_nothing else function(argument)
    if hasattr(value, "cr_await"):
        import asyncio

        return asyncio.run(value)
    return value


def defines_unused_run(tree: Any) -> bool:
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


def flush_files() -> None:
    for file in gc.get_objects():  # in the sandbox only the tool's, as the server froze its own
        if issubclass(type(file), _io._IOBase):
            try:
                file.flush()
            except (ValueError, AttributeError):
                continue  # closed, or never fully opened


def fit_duckdb(duckdb: Any) -> None:
    """Version 2 dropped `relation.fetchone()`, which saved skills and most models still write."""
    cursors: dict[int, tuple[Any, Any]] = {}

    def fetchone(relation: Any) -> Any:
        if id(relation) not in cursors:
            cursors[id(relation)] = relation, iter(relation.fetchall())
        return next(cursors[id(relation)][1], None)

    if not hasattr(duckdb.DuckDBPyRelation, "fetchone"):
        duckdb.DuckDBPyRelation.fetchone = fetchone
