"""The words for an answer's values, for a dispute about them, and for what they rest on. Pure."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from typing import Any

from ..core.result import Difference, Result, Source, Value
from ..workspace.display import listed, visible
from .output import Line, Style

_MOST_VALUES = 20
_MOST_DIFFERENCES = 10
_MOST_SOURCES = 10
_VALUE_CHARS = 160
_STYLES: dict[str, Style] = {"confirmed": "good", "checked": "warning", "disputed": "error"}


def disputed(values: Sequence[Value]) -> Iterator[Line]:
    """Where the two programs differ, however long the rest of the value is."""
    differing = [value for value in values if value.status == "disputed"]
    for value in differing[:_MOST_VALUES]:
        places = value.differences or (Difference("", value.value, value.second),)
        if len(places) == 1 and not places[0].where:
            yield _status_line(value, f": {_sides(places[0])}")
            continue
        yield _status_line(value, "")
        for place in places[:_MOST_DIFFERENCES]:
            yield "plain", f"      {visible(place.where) or 'as a whole'}: {_sides(place)}"
        yield from _more(len(places) - _MOST_DIFFERENCES, "differences", "      ")
    yield from _more(len(differing) - _MOST_VALUES, "disputed values")


def undisputed(values: Sequence[Value]) -> Iterator[Line]:
    """If not all fit, those that were not confirmed are the ones to show."""
    rest = [value for value in values if value.status != "disputed"]
    if len(rest) > _MOST_VALUES:
        rest.sort(key=lambda value: value.status == "confirmed")
    for value in rest[:_MOST_VALUES]:
        why = f"  ({visible(value.note)})" if value.note else ""
        yield _status_line(value, f" = {spelled(value.value)}{why}")
    yield from _more(len(rest) - _MOST_VALUES, "values")


def grounds(result: Result) -> Iterator[Line]:
    for source in result.sources[:_MOST_SOURCES]:
        yield "note", f"rests on: {_source(source)}"
    yield from _more(len(result.sources) - _MOST_SOURCES, "sources", "rests on: ")
    for assumption in result.assumptions:
        yield "warning", f"assumed: {visible(assumption)}"


def spelled(value: Any, *, exact: bool = False) -> str:
    """On one line of bounded length. Unless `exact`, a float sheds the noise of binary arithmetic."""
    if isinstance(value, list) and value and all(isinstance(row, dict) for row in value):
        return f"a table of {_counted(len(value), 'row')}: {listed(list(value[0]))}"
    text = visible(json.dumps(value if exact else _tidied(value), ensure_ascii=False))
    if len(text) <= _VALUE_CHARS:
        return text
    size = f" ({_counted(len(value), 'item')})" if isinstance(value, list | dict) else ""
    return f"{text[:_VALUE_CHARS]}...{size}"


def _tidied(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _tidied(item) for key, item in value.items()}
    if isinstance(value, list):
        return [*map(_tidied, value)]
    return float(f"{value:.15g}") if isinstance(value, float) else value


def _sides(place: Difference) -> str:
    """Long sides that begin alike are shown from just before they part."""
    if spelled(place.first) != spelled(place.second):
        sides = ["nothing" if side is None else spelled(side) for side in (place.first, place.second)]
    else:
        whole = [visible(json.dumps(side, ensure_ascii=False)) for side in (place.first, place.second)]
        alike = next((at for at, (a, b) in enumerate(zip(*whole, strict=False)) if a != b), 0)
        start = max(0, alike - _VALUE_CHARS // 4)
        sides = [_stretch(side, start) for side in whole]
    return f"first {sides[0]}, second {sides[1]}"


def _stretch(text: str, start: int) -> str:
    end = start + _VALUE_CHARS // 2
    return "..." * (start > 0) + text[start:end] + "..." * (end < len(text))


def _status_line(value: Value, rest: str) -> Line:
    return _STYLES[value.status], f"  {value.status:<9}  {visible(value.name)}{rest}"


def _source(source: Source) -> str:
    sheet = "" if source.sheet is None else f", sheet {visible(source.sheet)}"
    rows = "" if source.rows is None else _counted(source.rows, "row")
    columns = f"column{'s' * (len(source.columns) > 1)} {listed(source.columns)}" if source.columns else ""
    facts = "; ".join(filter(None, (rows, columns)))
    return f"{visible(source.path)}{sheet}{f' ({facts})' if facts else ''}"


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _more(count: int, what: str, indent: str = "  ") -> Iterator[Line]:
    if count > 0:
        yield "note", f"{indent}... {count:,} more {what}, which --json lists"
