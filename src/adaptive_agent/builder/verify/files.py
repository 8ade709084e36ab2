"""Compares the files that two programs staged. Tables are compared as tables, on every sheet."""

from __future__ import annotations

import filecmp
import json
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

from ... import tables
from ...core.changes import Change
from ...core.result import Difference, Value
from ...workspace import Stage
from .compare import Codes, Comparison, Row, compare, compare_rows, exact, joined
from .pairing import valued
from .values import is_number, is_spelled_in, is_table

PICTURES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".svg")
_WRITTEN = ("created", "changed")
_MOST_BYTES = 30 << 20
_MOST_QUOTED_BYTES = 50_000
_UNTIDY = re.compile(r"\d|^\s|\s$")
_PLAIN = re.compile(r"=.*|-?\d*\.?\d+(?:e[-+]?\d+)?|\d{4}-\d\d-\d\d(?:[T ][\d:.]+)?", re.IGNORECASE)
_SORTS = re.compile(r"sort|nlargest|nsmallest|order\s+by", re.IGNORECASE)


def outputs(changes: Sequence[Change]) -> list[Change]:
    """The changes that a second program can be held to. Two charts of one thing never match."""
    drawn = {one.path for one in changes if one.kind in _WRITTEN and one.path.lower().endswith(PICTURES)}
    return [one for one in changes if one.entry != "folder" and one.path not in drawn]


def describe(stage: Stage, code: str, in_data: Collection[str]) -> dict[str, str]:
    """What the second program is told to produce: names, headings, and the labels that the first made up."""
    lines = {}
    for change in outputs(stage.changes())[:20]:
        if change.kind in _WRITTEN:
            verb = "Write" if change.kind == "created" else "Save your changes in"
            sheets = _sheets(stage.locate(change.path), change.path) if change.kind == "created" else {}
            layouts = (_layout(name, rows, code, in_data) for name, rows in (sheets or {}).items() if rows)
            lines[change.path] = "".join([f"{verb} {change.path}", *layouts])
        else:
            lines[change.path] = ""  # which files go is for the second program to work out
    return lines


def _layout(sheet: str, rows: list[Row], code: str, in_data: Collection[str]) -> str:
    def column(name: str) -> str:
        labels = {row.get(name) for row in rows if isinstance(row.get(name), str)}
        made_up = 1 < len(labels) <= 8 and all(
            is_spelled_in(one, code) and one not in in_data for one in labels
        )
        return f"{name} (with words such as {', '.join(sorted(map(repr, labels)))})" if made_up else name

    columns = ", ".join(map(column, list(rows[0])[:60]))
    return f"{f'; sheet {sheet}' if sheet else ''}, with the columns {columns}"


def compare_files(first: Stage, second: Stage, codes: Codes, asked: str) -> list[Value]:
    """One value for each file, named by its path. `asked` is all that the user said."""
    ours, theirs = ({one.path: one for one in outputs(stage.changes())} for stage in (first, second))
    rated, suffixes = [], {Path(path).suffix for path, one in ours.items() if one.kind == "created"}
    for path in dict.fromkeys([*ours, *theirs]):
        kinds = [_kind(side.get(path)) for side in (ours, theirs)]
        if kinds == ["untouched", "created"] and Path(path).name not in asked:
            if Path(path).suffix not in suffixes:
                continue  # the second program's own scratch work
            found = Comparison(doubt="Only the second program wrote it.")
        elif kinds == ["created", "untouched"]:
            found = Comparison(doubt="The second program did not write it.")
        elif {*kinds} <= {"changed", "untouched"} or kinds == ["created", "created"]:
            found = _contents(first.locate(path), second.locate(path), path, codes, "created" not in kinds)
        else:
            found = Comparison(() if kinds[0] == kinds[1] else (Difference("", *kinds),))
        rated.append(valued(path, kinds[0], kinds[1], found))
    return rated


def _kind(change: Change | None) -> str:
    if change is None:
        return "untouched"
    return f"renamed from {change.old_path}" if change.kind == "renamed" else change.kind


def cells_of(stage: Stage, path: str) -> Any:
    """A small table as a value, so that an answer may quote it. Else None."""
    file = stage.locate(path)
    sheets = _sheets(file, path) if file.is_file() and file.stat().st_size <= _MOST_QUOTED_BYTES else None
    return next(iter(sheets.values())) if sheets and len(sheets) == 1 else sheets


def _contents(first: Path, second: Path, name: str, codes: Codes, edited: bool) -> Comparison:
    if not (first.is_file() and second.is_file()):
        return Comparison(doubt="It is not a plain file.")
    if filecmp.cmp(first, second, shallow=False):
        return Comparison()
    if max(first.stat().st_size, second.stat().st_size) > _MOST_BYTES:
        return Comparison(doubt="The two programs' files differ, and are too large to compare cell by cell.")
    with suppress(ValueError, RecursionError):
        documents = [json.loads(file.read_bytes()) for file in (first, second)]
        if documents[0] == documents[1] or isinstance(documents[0], dict):
            return compare(documents[0], documents[1], codes)
    ours, theirs = _sheets(first, name), _sheets(second, name)
    if ours is None or theirs is None:
        return Comparison(doubt="It is not a table, and the second program words it in another way.")
    spare = [sheet for sheet in theirs if sheet not in ours]
    parts = []
    for sheet, rows in ours.items():
        if (other := sheet if sheet in theirs else spare.pop(0) if spare else None) is None:
            parts.append(Comparison(doubt=f"The second program has no sheet like {sheet}."))
        else:
            parts.append(_table(rows, theirs[other], codes, sheet if len(ours) > 1 else "", edited))
            if unlike := _respelled(first, sheet, rows) ^ _respelled(second, other, theirs[other]):
                parts.append(Comparison(doubt=f"Only one program spells a cell as {min(unlike)!r}."))
    if spare:
        parts.append(Comparison(doubt=f"The second program has a further sheet, {spare[0]}."))
    return joined(parts)


def _sheets(file: Path, name: str) -> dict[str, list[Row]] | None:
    if not tables.is_table_name(name) or not file.is_file() or file.stat().st_size > _MOST_BYTES:
        return None
    try:
        names = tables.sheet_names(file) or [""]
        return {sheet: [dict(row) for row in tables.read_table(file, sheet=sheet or None)] for sheet in names}
    except tables.TableError:
        return None


def _respelled(file: Path, sheet: str, rows: list[Row]) -> set[str]:
    """The cells that reading tidies, such as a date or an amount. Tidying them may have been the task."""
    read = {cell for row in rows for cell in (*row, *row.values()) if isinstance(cell, str)}
    cells = {cell for row in tables.raw_rows(file, sheet=sheet or None) for cell in row} - read
    return {cell for cell in cells if _UNTIDY.search(cell) and not _PLAIN.fullmatch(cell)}


def _table(first: list[Row], second: list[Row], codes: Codes, where: str, edited: bool) -> Comparison:
    found, columns = compare_rows(first, second, codes, where, strict=True, edited=edited)
    if found.differences or found.doubt or not (first and second):
        return found
    if extra := [name for name in second[0] if name not in columns.values()]:
        return Comparison(doubt=f"The second program has a further column, {extra[0]}.")
    if edited and list(first[0]) != list(second[0]):
        return Comparison(doubt="The two programs leave it with other headings.")
    return _order(first, second, columns, where) if _SORTS.search(codes.second) else found


def _order(first: list[Row], second: list[Row], columns: dict[str, str], where: str) -> Comparison:
    """The second program is told to sort only if the task asks, so its order stands for the task's."""
    size = min(len(first), len(second))
    ours = {name: _direction([row.get(name) for row in first[:size]]) for name in columns}
    theirs = {name: _direction([row.get(other) for row in second[:size]]) for name, other in columns.items()}
    keys = [name for name in columns if theirs[name]]
    if not keys or any(ours[name] == theirs[name] for name in keys):
        return Comparison()
    key = keys[0]
    is_label = isinstance(cell := second[0].get(columns[key]), str) and not re.match(r"\d{4}-\d\d-", cell)
    if is_label or any(ours[name] for name in columns if name not in keys):  # each chose an order
        return Comparison(doubt=f"The rows agree, but the second program sorts them by {key}.")
    cells = [(a.get(key), b.get(columns[key])) for a, b in zip(first, second, strict=False)]
    places = [(n, a, b) for n, (a, b) in enumerate(cells, 1) if exact(a) != exact(b)]
    return Comparison(tuple(Difference(f"{where}, row {n}, {key}".lstrip(", "), a, b) for n, a, b in places))


def is_ranked(value: Any, code: str) -> bool:
    """Whether the code sorted this list, and a table by one of its figures."""
    if not (isinstance(value, list) and _SORTS.search(code)):
        return False
    columns = ([row.get(name) for row in value] for name in value[0]) if is_table(value) else None
    return columns is None or any(is_number(cells[0]) and _direction(cells) for cells in columns)


def _direction(cells: list[Any]) -> int:
    """1 for ascending, -1 for descending, 0 for neither."""
    present = [cell for cell in cells if cell is not None]
    try:
        steps = {(a < b) - (b < a) for a, b in pairwise(present)} - {0}
    except TypeError:
        return 0
    return int(steps.pop()) if len(steps) == 1 else 0
