"""The values that a run of code gave, and their shapes. Pure.

Code names its values with `result(...)` or returns a mapping. What it only prints goes through one adapter.
"""

from __future__ import annotations

import ast
import json
import re
import warnings
from collections.abc import Collection
from typing import Any

from msgspec import Struct

from ...sandbox import Execution

UNNAMED = "result"
_DEBRIS = re.compile(r"[{}]|\bnp\.")  # of a printed object, which is no label
_MOST_PRINTED = 100  # past this many values, the code was showing data and not findings
_NUMBER = r"[-+]?[$€£]?\d[\d,]*(?:\.\d+)?(?:e[-+]?\d+)?%?"
_LABELLED = re.compile(r"([^:={}\[\]]{1,80}?)\s*[:=]\s*(\S.*)")
_FIGURE = re.compile(rf"(?<![\w.-])(\d{{4}}-\d\d(?:-\d\d)?|{_NUMBER})(?![\w-]|\.\d)")
_NUMPY_WRAPPER = re.compile(r"np\.\w+\(([^()]*)\)")


class Findings(Struct, frozen=True):
    values: dict[str, Any] = {}
    code: str = ""
    named: bool = False  # the code meant these as its findings, and did not merely print them
    printed: str = ""  # by the last run
    is_query: bool = False
    tables: tuple[list[dict[str, Any]], ...] = ()  # a query's rows, which have no name

    @property
    def groups(self) -> dict[str, Any]:
        """The values whose names came from the data, as in a printed line for each region."""
        names = (name for name in self.values if not name.startswith(UNNAMED))
        return {name: self.values[name] for name in names if name.casefold() not in self.code.casefold()}


def findings_of(execution: Execution, code: str, *, is_tool: bool = False) -> Findings:
    returned = execution.value
    if execution.values or (is_tool and isinstance(returned, dict)):
        values, named = (returned if is_tool and isinstance(returned, dict) else {}) | execution.values, True
    else:
        values, named = printed_values(execution.stdout, code), False
        if returned is not None:
            values |= returned if isinstance(returned, dict) else {UNNAMED: returned}
    # The name of a file that it wrote is no finding: the file is compared instead.
    kept = {name: value for name, value in values.items() if value not in execution.written}
    return Findings(kept, code, named)


def printed_values(printed: str, code: str) -> dict[str, Any]:
    """JSON, `label: value` lines, and figures named by the words before them."""
    whole = _literal(printed.strip())
    if isinstance(whole, dict | list):
        return whole if isinstance(whole, dict) else {UNNAMED: whole}
    found: dict[str, list[Any]] = {}
    for line in filter(None, map(str.strip, printed.splitlines()[: 2 * _MOST_PRINTED])):
        is_typed = re.search(rf"""print\(f?["']?(?:\\n)?{re.escape(line[:200])}["']?\)""", code)
        for label, value in () if is_typed else _in_line(line[:5000]):
            is_heading = isinstance(value, str) and value == line and line in code
            if not (is_heading or _DEBRIS.search(label)):
                found.setdefault(label.strip(" \t-*,;([]|") or UNNAMED, []).append(value)
    if len(found) > _MOST_PRINTED or printed.count("\n") > 2 * _MOST_PRINTED:
        return {}
    return {label: values[0] if len(values) == 1 else values for label, values in found.items()}


def printed_numbers(printed: str) -> list[float]:
    return list(
        filter(is_number, (_literal(figure.rstrip(",")) for figure in _FIGURE.findall(printed[-5000:])))
    )


def _in_line(line: str) -> list[tuple[str, Any]]:
    if "dtype: " in line:
        return []
    if (value := _literal(line)) is not line:
        return list(value.items()) if isinstance(value, dict) else [("", value)]
    parts = _FIGURE.split(line)
    figures = [
        (words.rstrip(" \t:="), _literal(figure))
        for words, figure in zip(parts[::2], parts[1::2], strict=False)
    ]
    if labelled := _LABELLED.fullmatch(line):
        label, rest = labelled.groups()
        if (value := _literal(rest)) is not rest or not re.match(_NUMBER, rest):
            return [(label, value)]
    return figures or [("", line)]


def _literal(text: str) -> Any:
    """What the text spells in JSON or Python, or else the very same string."""
    spelled = (
        re.sub(r"[$€£,%+]", "", text) if re.fullmatch(_NUMBER, text) else _NUMPY_WRAPPER.sub(r"\1", text)
    )
    for read in (json.loads, ast.literal_eval):
        try:
            with warnings.catch_warnings(action="ignore"):
                return json.loads(json.dumps(read(spelled), allow_nan=False))
        except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            continue
    return text


def is_number(value: object) -> bool:
    """One that floats can reckon with. Any other is compared as it is spelled."""
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e300


def is_table(value: object) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(row, dict) for row in value)


def is_spelled_in(label: object, code: str) -> bool:
    """Whether the code's author made this label up, as opposed to finding it in the data."""
    text = re.escape(str(label))
    return re.search(rf"""["']{text}["']|\b{text}=|\bas {text}\b""", code, re.IGNORECASE) is not None


def shape(value: Any, code: str, columns: Collection[str] = ()) -> str:
    """The kind of a value in words. It gives away nothing that came from the data's rows."""
    if is_table(value):
        names = [name for name in value[0] if name in columns or name in code]
        return f"a list of dicts with the keys {', '.join(names)}" if names else "a list of dicts"
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        first = next((item for item in items if item is not None), None)
        inner = "" if first is None else f", each {shape(first, code, columns)}"
        return f"a dict of values by label{inner}" if isinstance(value, dict) else f"a list{inner}"
    if isinstance(value, str):
        return "a date" if re.fullmatch(r"\d{4}-\d\d-\d\d", value) else "text"
    return "True or False" if isinstance(value, bool) else "a number" if is_number(value) else "a value"
