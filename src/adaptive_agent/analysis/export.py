"""Write a conversation as a script or a Jupyter notebook. Pure.

Each program stands as it was written, for a person to read and edit. `replay` runs them.
"""

from __future__ import annotations

import ast
import json
import re
import warnings
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from pprint import pformat
from typing import Literal, NamedTuple

from ..core.errors import AgentError
from ..core.result import Program, Result
from ..core.sessions import Exchange
from ..workspace.display import encodable, listed, visible
from .programs import defines_unused_run

Format = Literal["script", "notebook"]
ENDINGS: dict[Format, str] = {"script": ".py", "notebook": ".ipynb"}

_LONGEST_EXPECTED = 2000
_SILENT_CALLS = ("print", "result", "assume", "display", "write_table")
_EXITS = ("exit", "quit", "SystemExit")
_INTRODUCTION = """\
It needs the adaptive-agent package, with its [data] extra, and no model. The code was written by a model and
runs here with your rights, outside the sandbox, so read it first.

It works on a copy of FILES. What it writes goes to a new folder whose name begins with "output-"."""


class NothingToExport(AgentError):
    pass


class _Cell(NamedTuple):
    heading: str = ""  # plain text
    prose: str = ""  # Markdown
    code: str = ""


def export(exchanges: Sequence[Exchange], format: Format) -> str:
    if not any(_first_programs(exchange.result) for exchange in exchanges):
        raise NothingToExport("No finished turn of this conversation has code to export.")
    cells = [*_opening(exchanges)]
    for number, exchange in enumerate(exchanges, 1):
        cells += _turn(number, exchange)
    return encodable(_script(cells) if format == "script" else _notebook(cells))


def _opening(exchanges: Sequence[Exchange]) -> Iterator[_Cell]:
    files, edited = _files([exchange.result for exchange in exchanges])
    caution = f"The conversation changed {listed(edited)}. The same values need the version from before it."
    yield _Cell("A conversation with adaptive-agent", _INTRODUCTION + f"\n\n{caution}" * bool(edited))
    yield _Cell(
        code="from adaptive_agent.analysis.replay import Replay\n\n"
        'FOLDER = "."  # where the files are\n'
        f"FILES = {pformat(files, width=100, compact=True)}\n\n"
        "# This also defines read_table, write_table, read_frame, sql, result and assume.\n"
        "replay = Replay(globals(), FOLDER, FILES)"
    )


def _files(results: Sequence[Result]) -> tuple[list[str], list[str]]:
    """What has to be there at the start, and which of those files the conversation changed."""
    needed: set[str] = set()
    made: set[str] = set()
    edited: set[str] = set()
    for result in results:
        older = (one for one in result.changes if one.kind != "created")
        touched = {(one.old_path or one.path) + "/" * (one.entry == "folder") for one in older}
        if _first_programs(result):
            made |= {one.path for one in result.changes if one.kind in ("created", "renamed")} - needed
            needed |= ({source.path for source in result.sources} | touched) - made
            folders = (PurePosixPath(one.path).parent for one in result.changes)
            needed |= {f"{folder}/" for folder in folders if folder.name and str(folder) not in made}
        edited |= touched & needed
    return sorted(needed), sorted(edited)


def _turn(number: int, exchange: Exchange) -> Iterator[_Cell]:
    result, programs = exchange.result, _first_programs(exchange.result)
    yield _Cell(f"{number}. {exchange.prompt}")
    for program in programs:
        yield _Cell(code=f"replay.afresh()\n\n{_runnable(program)}")
    if programs:
        written = {change.path for change in result.changes}
        short = (one for one in result.values if len(repr(one.value)) <= _LONGEST_EXPECTED)
        expect = {one.name: one.value for one in short if one.name not in written}
        arguments = ["keep=True"] * bool(written) + [f"expect={_literal(expect)}"] * bool(expect)
        yield _Cell(code=f"replay.end({', '.join(arguments)})")
    disputes = [value.name for value in result.values if value.status == "disputed"]
    about = f"; a second program differed on {listed(disputes)}" if disputes else ""
    yield _Cell(prose=f"The answer then ({result.verdict}{about}):\n\n{result.text}")


def _first_programs(result: Result) -> list[Program]:
    return [program for program in result.programs if program.role == "first"]


def _runnable(program: Program) -> str:
    if program.language == "sql":
        return f"print(sql({_quoted(program.code)}))"
    code = program.code.replace("\r\n", "\n").strip("\n")
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(code)
    except (SyntaxError, ValueError):  # such as code for a newer Python
        return f"replay.run({_quoted(code)}, {program.entrypoint!r}, {_literal(program.input)})"
    entrypoint, input = program.entrypoint, program.input
    if entrypoint is None and defines_unused_run(tree):
        entrypoint, input = "run", {}
    elif entrypoint is None:
        code = _showing_last_value(code, tree)
    if _needs_own_file(tree, is_tool=program.entrypoint is not None):
        call = f", {entrypoint!r}, {_literal(input)}" if entrypoint else ""
        return f"replay.run({_quoted(code)}{call})"
    return f"{code}\n\n\nreplay.call({entrypoint}, {_literal(input)})" if entrypoint else code


def _needs_own_file(tree: ast.Module, *, is_tool: bool) -> bool:
    """An exit would end the whole script, and a tool's `__main__` block was never run."""
    names = {getattr(node, field, None) for node in ast.walk(tree) for field in ("id", "attr", "module")}
    return bool(names & {*_EXITS, "__future__", "replay", *["__name__"] * is_tool})


def _showing_last_value(code: str, tree: ast.Module) -> str:
    match tree.body[-1:]:
        case [ast.Expr(ast.Call(ast.Name(name)))] if name in _SILENT_CALLS:
            return code
        case [ast.Expr(end_lineno=int(last), end_col_offset=int(end)) as shown]:
            lines = code.encode().splitlines(keepends=True)  # the offsets count bytes
            closer = b"))" if isinstance(shown.value, ast.Tuple) else b")"
            lines[last - 1] = lines[last - 1][:end] + closer + lines[last - 1][end:]
            first, start = lines[shown.lineno - 1], shown.col_offset
            lines[shown.lineno - 1] = first[:start] + b"display" + b"(" * len(closer) + first[start:]
            return b"".join(lines).decode()
    return code


def _literal(value: object) -> str:
    return pformat(value, width=100, compact=True, sort_dicts=False)


def _quoted(text: str) -> str:
    escaped = text.replace("\\", "\\\\").replace("'''", r"\'\'\'").replace("\r", r"\r")
    return f"'''\\\n{escaped}\n'''"


def _script(cells: Sequence[_Cell]) -> str:
    """Editors run each part that begins with `# %%` as a cell."""

    def comment(text: str) -> str:
        return "\n".join(f"# {visible(line)}".rstrip() for line in text.splitlines())

    parts = (
        [cell.heading and "\n" + comment(f"%% {cell.heading}"), comment(cell.prose), cell.code]
        for cell in cells
    )
    return "\n\n".join(part for cell in parts for part in cell if part).lstrip() + "\n"


def _notebook(cells: Sequence[_Cell]) -> str:
    def as_json(place: int, cell: _Cell) -> dict[str, object]:
        fields: dict[str, object] = {"cell_type": "code", "execution_count": None, "outputs": []}
        text = cell.code
        if not cell.code:
            title = re.sub(r"([\\`*_\[\]<>#$&|~])", r"\\\1", " ".join(cell.heading.split()))
            # An answer may not make the notebook load a picture from elsewhere.
            prose = re.sub(r"<(?=[A-Za-z/!])", "&lt;", cell.prose).replace("![", "&#33;[")
            fields, text = {"cell_type": "markdown"}, f"{f'## {title}' if title else ''}\n\n{prose}".strip()
        return {**fields, "id": f"cell-{place}", "metadata": {}, "source": text.splitlines(keepends=True)}

    notebook = {
        "cells": [as_json(place, cell) for place, cell in enumerate(cells)],
        "metadata": {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}},
        "nbformat": 4,
        "nbformat_minor": 5,
    }
    return json.dumps(notebook, ensure_ascii=False, indent=1) + "\n"
