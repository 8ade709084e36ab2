"""Reads a result, whether returned or printed, as the facts that it gives and their labels. Pure."""

from __future__ import annotations

import ast
import json
import re
import warnings
from collections.abc import Iterator
from typing import Any

from .figures import Known, stated_figures

Fact = float | str
_DATE = re.compile(r"(?<!\d)\d{4}-[01]\d(?:-\d\d)?(?!\d)")
_WORD = re.compile(r"[^\W\d_][^\W_]*")
_TRUTH = {"yes": "true", "no": "false"}


def structured(result: Any) -> Any:
    """Printed text as data if it is JSON or a Python literal, else as lines, by label where they have one."""
    if not isinstance(result, str):
        return result
    if (whole := _literal(result.strip())) is not None:
        return whole
    lines = [line for line in map(str.strip, result.splitlines()) if re.search(r"[\w\[{]", line)]
    lines = [line for line in lines if not line.endswith(":")] or lines  # headings
    return [_line(line) for line in lines] if len(lines) != 1 else _line(lines[0])


def facts_in(value: Any) -> list[Fact]:
    return list(dict.fromkeys(_leaves(value)))


def numbers_in(value: Any) -> list[float]:
    return [fact for fact in facts_in(value) if isinstance(fact, float)]


def labelled(value: Any) -> dict[str, list[Fact]]:
    """The facts under each key, and the numbers of each row under that row's name."""
    found: dict[str, list[Fact]] = {}
    for label, facts in _pairs(value, ""):
        if label and facts:
            found.setdefault(label, []).extend(facts)
    return found


def stated(facts: list[Fact], answer: str) -> list[Fact]:
    """Those of the facts that the answer gives."""
    known, text = Known(fact for fact in facts if isinstance(fact, float)), answer.casefold()
    numbers = {value for figure in stated_figures(answer) for value in known.behind(figure)}
    return [fact for fact in facts if (mentions(text, fact) if isinstance(fact, str) else fact in numbers)]


def mentions(text: str, words: str) -> bool:
    """Both are in lower case. Only ASCII ends a word, as Korean particles follow a name with no space."""
    return words in text and re.search(rf"(?<![a-z0-9]){re.escape(words)}(?![a-z0-9])", text) is not None


def _line(line: str) -> Any:
    if (literal := _literal(line)) is not None:
        return literal
    label, colon, rest = line.partition(": ")
    if not colon or (": " in rest and _literal(rest) is None):
        return line
    return {label: literal if (literal := _literal(rest)) is not None else rest}


def _literal(text: str) -> Any:
    if len(text) > 100_000 or not re.match(r"[\[{(\d-]", text) or re.fullmatch(r".[\d,.-]*[,-][\d.]+", text):
        return None
    for read in (json.loads, ast.literal_eval):
        try:
            with warnings.catch_warnings(action="ignore"):
                return read(text)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
    return None


def _leaves(value: Any) -> Iterator[Fact]:
    if isinstance(value, dict | list | tuple | set):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    elif isinstance(value, bool):
        yield str(value).lower()
    elif isinstance(value, int | float):
        yield float(value) if abs(value) < 1e300 else str(value)
    elif isinstance(value, str):
        words = filter(None, (part.strip().casefold() for part in value.split(", ")))
        yield from [*_DATE.findall(value), *_numbers(value)] or (_TRUTH.get(word, word) for word in words)


def _numbers(text: str) -> Iterator[float]:
    # In a program's output a space parts two numbers: print(75, 153).
    for figure in stated_figures(_DATE.sub(" ", text).replace(" ", "  ")):
        for one in [figure] if figure.readings else figure.parts:
            yield from (reading.value for reading in one.readings[:1] if abs(reading.value) < 1e300)


def _pairs(value: Any, parent: str) -> Iterator[tuple[str, list[Fact]]]:
    if isinstance(value, str):
        yield " ".join(_WORD.findall(value.casefold())), list(_numbers(value))
    if not isinstance(value, dict | list | tuple):
        return
    cells = list(value.values() if isinstance(value, dict) else value)
    names = [cell for cell in cells if isinstance(cell, str)]
    if len(names) == 1 and all(isinstance(cell, str | int | float | None) for cell in cells):
        yield _label(names[0]), [*numbers_in([cell for cell in cells if cell is not names[0]])]
    for key, item in value.items() if isinstance(value, dict) else (("", cell) for cell in cells):
        if label := _label(key):
            facts = facts_in(item)
            yield label, facts
            yield parent and f"{parent} {label}", facts
        if not (label and isinstance(item, str)):
            yield from _pairs(item, label or parent)


def _label(key: object) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(key)).casefold()))
