"""Fills in what an answer cites, such as `{total}`, `{by_region.north:,.2f}` or `{rows[0].name}`. Pure."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from ..verify.values import is_number, is_table

Path = tuple[str | int, ...]
_LONGEST = 160
_MOST_ITEMS = 200
_CITATION = re.compile(rf"\{{\{{[^{{}}\n]{{1,{_LONGEST}}}\}}\}}|\{{[^{{}}\n]{{1,{_LONGEST}}}\}}")
_FORMAT = re.compile(r":(\+?,?(?:\.\d\d?)?[fdeg%]?)$")
_STEP = re.compile(r"""\[["']?(.*?)["']?\]|\.([^.\[]+)""")


class Citation(Struct, frozen=True):
    start: int  # in the filled text
    end: int
    path: Path  # the value's name, then any keys below it


class Filled(Struct, frozen=True):
    text: str
    citations: tuple[Citation, ...] = ()
    broken: tuple[
        str, ...
    ] = ()  # those that name a value, and then a part that it lacks or an unknown format


def fill(text: str, values: Mapping[str, Any], *, as_json: bool = False) -> Filled:
    """Braces that name no value stay as they are."""
    parts: list[str] = []
    citations, broken, at, size = [], [], 0, 0
    for found in _CITATION.finditer(text):
        inner = found[0].strip("{} ")
        spec = _FORMAT.search(inner)
        try:
            if not (cited := _look_up(inner[: spec.start()] if spec else inner, values)):
                continue
        except LookupError:
            broken.append(found[0])
            continue
        path, value = cited
        shown = worded(value, spec[1] if spec else "")
        if as_json:
            in_string = len(re.findall(r'(?<!\\)"', text[: found.start()])) % 2
            shown = json.dumps(shown)[1:-1] if in_string else json.dumps(value, ensure_ascii=False)
        parts += [text[at : found.start()], shown]
        size += found.start() - at + len(shown)
        citations.append(Citation(size - len(shown), size, path))
        at = found.end()
    return Filled("".join([*parts, text[at:]]), tuple(citations), tuple(broken))


def unfinished(text: str) -> int:
    """Where a citation may have begun that a streamed text has yet to close. Else its length."""
    opened = re.search(rf"\{{\{{[^{{}}\n]{{0,{_LONGEST}}}\}}?\Z|\{{[^{{}}\n]{{0,{_LONGEST}}}\Z", text)
    return opened.start() if opened else len(text)


def _look_up(cited: str, values: Mapping[str, Any]) -> tuple[Path, Any] | None:
    name = cited if cited in values else re.split(r"[.\[]|:\S", cited)[0]
    if name not in values:
        return None
    path: list[str | int] = [name]
    value, rest = values[name], cited[len(name) :]
    while rest:
        if isinstance(value, dict) and rest[1:] in value:  # a key with a dot in it
            return (*path, rest[1:]), value[rest[1:]]
        if not (step := _STEP.match(rest)):
            raise LookupError
        key, rest = step[step.lastindex or 1], rest[step.end() :]
        if isinstance(value, list) and re.fullmatch(r"-?\d{1,9}", key):
            key = range(len(value))[int(key)]
        elif not isinstance(value, dict):
            raise LookupError
        path.append(key)
        value = value[key]
    return tuple(path), value


def worded(value: Any, spec: str = "") -> str:
    """A value as it reads in an answer. A table becomes Markdown."""
    if is_number(value):
        return _number(value, spec)
    if not isinstance(value, dict | list):
        return str({True: "yes", False: "no", None: "none"}.get(value, value))
    more = f" … and {len(value) - _MOST_ITEMS:,} more" if len(value) > _MOST_ITEMS else ""
    if is_table(value):
        rows = [list(value[0]), ["---"] * len(value[0])]
        rows += [["" if row.get(key) is None else worded(row[key], spec) for key in rows[0]] for row in value]
        cells = (
            [" ".join(cell.replace("|", r"\|").split()) for cell in row] for row in rows[: _MOST_ITEMS + 2]
        )
        return "\n".join(f"| {' | '.join(row)} |" for row in cells) + (more and f"\n\n{more.strip()}")
    if isinstance(value, dict):
        items = [f"{key}: {worded(item, spec)}" for key, item in value.items()]
    else:
        items = [worded(item, spec) for item in value]
    return (", ".join(items[:_MOST_ITEMS]) or "none") + more


def _number(number: float, spec: str) -> str:
    if spec.strip("+,"):
        kind = spec[-1] if spec[-1] in "feg%" else "f" if "." in spec else ".0f"
        return format(number, spec.rstrip("fdeg%") + kind)
    if isinstance(number, float) and round(number, 6) != round(number, 10):  # not rounded by the code
        number = round(number, 2) if abs(number) >= 10 else float(f"{number:.4g}")
    elif isinstance(number, float):
        number = float(f"{number:.15g}") if abs(number) < 1e-6 else round(number, 6)
    return format(int(number) if abs(number) < 1e15 and number == int(number) else number, spec)
