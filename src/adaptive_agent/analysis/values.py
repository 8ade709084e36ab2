"""Turn what a program found into JSON's types, where that loses nothing that it meant.

No library is imported here: a value can only be of a library that is already loaded.
"""

from __future__ import annotations

import json
import os
import sys
from collections import deque
from collections.abc import ItemsView, Iterable, Iterator, KeysView, Mapping, ValuesView

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_MAX_DEPTH = 100
_MAX_BITS = 14_000  # Python refuses to parse a much longer one
_INFINITIES = {float("inf"): "Infinity", float("-inf"): "-Infinity"}
_SEQUENCES = (list, tuple, range, deque, KeysView, ValuesView, ItemsView, Iterator)


class TooLarge(ValueError):
    """A value has more cells than was allowed."""


def plain(value: object, most_cells: int = 20_000_000) -> object:
    """Raises TypeError for a value with no JSON form, and TooLarge.

    What is missing (NaN, NaT, NA) is None, and an infinity is the text "Infinity" or "-Infinity".
    """
    return _Conversion(most_cells).of(value, 0)


def key_text(key: object) -> str:
    """A mapping's key as text. The parts of a tuple, such as a MultiIndex has, are joined by " / "."""
    if isinstance(key, tuple):
        return " / ".join(filter(None, map(key_text, key)))
    simple = plain(key)
    return simple if isinstance(simple, str) else json.dumps(simple, ensure_ascii=False)


class _Conversion:
    def __init__(self, most_cells: int) -> None:
        self._most = self._left = most_cells

    def of(self, value: Any, depth: int) -> object:
        kind = type(value)
        if kind is int and value.bit_length() > _MAX_BITS:
            raise ValueError("The result holds a number of over 4,000 digits. Return it as text.")
        if kind in (str, int, float, bool) or value is None:
            self._make_room(1)
            self._left -= 1
            return value if kind is not float else None if value != value else _INFINITIES.get(value, value)
        if depth > _MAX_DEPTH:
            raise TypeError(f"The result holds itself, or is nested more than {_MAX_DEPTH} deep.")
        if isinstance(value, Mapping):
            mapping = {key_text(key): self.of(item, depth + 1) for key, item in value.items()}
            if len(mapping) != len(value):
                raise TypeError("The result has two keys that are the same once written as text.")
            return mapping
        if isinstance(value, (set, frozenset)):
            return sorted((self.of(item, depth + 1) for item in value), key=_order)
        if hasattr(kind, "_asdict") and kind.__module__.startswith(("scipy.", "statsmodels.")):
            return self.of(value._asdict(), depth + 1)  # a test's statistic and p-value
        if _is(value, "duckdb", "DuckDBPyRelation"):
            return self.of(_rows(value.columns, value.limit(self._left + 1).fetchall()), depth + 1)
        # An open file is an iterator too, but never meant as a result.
        if isinstance(value, _SEQUENCES) and not hasattr(value, "read"):
            return [self.of(item, depth + 1) for item in value]
        if isinstance(size := getattr(value, "size", None), int):
            self._make_room(size)  # before a large array is unpacked
        return self.of(_simpler(value), depth + 1)

    def _make_room(self, cells: int) -> None:
        if cells > self._left:
            raise TooLarge(f"The result has over {self._most:,} cells. Write it to a file.")


def _simpler(value: Any) -> object:
    """One step towards JSON's types."""
    library = type(value).__module__.partition(".")[0].lstrip("_")
    if library == "pandas" or _is(value, "pandas", "DataFrame", "Series"):
        return _of_pandas(value)
    if _is(value, "numpy", "ndarray", "generic"):
        return _of_numpy(value)
    if library == "pyarrow" and (unpack := getattr(value, "to_pylist", getattr(value, "as_py", None))):
        return unpack()
    return _of_python(value)


def _of_python(value: Any) -> object:
    if hasattr(value, "isoformat") and not isinstance(value, type):
        return value.isoformat().removesuffix("T00:00:00")
    if hasattr(value, "tolist") and not isinstance(value, type):
        return value.tolist()
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if hasattr(type(value), "__dataclass_fields__"):
        return {name: getattr(value, name) for name in value.__dataclass_fields__}
    if _is(value, "enum", "Enum"):
        return value.value
    if _is(value, "decimal", "Decimal") or _is(value, "fractions", "Fraction"):
        return int(value) if abs(float(value)) < 1e100 and value == int(value) else float(value)
    if _is(value, "uuid", "UUID") or _is(value, "datetime", "timedelta"):
        return str(value)
    for kind in str, int, float:
        if isinstance(value, kind):
            return kind(value)
    raise TypeError(
        f"The result holds a {type(value).__name__}, which has no JSON form. "
        "Give numbers, text, booleans, dates, lists, dicts or tables."
    )


def _of_numpy(value: Any) -> object:
    kind, narrow = value.dtype.kind, value.dtype.itemsize < 8
    if value.dtype.names and value.ndim == 1:
        return _rows(value.dtype.names, value)
    if kind in "mM":  # in nanoseconds, `tolist` would give bare integers
        return value.astype(f"{kind}8[us]").tolist()
    if kind == "f":  # through text, or the float32 0.1 would be 0.10000000149
        return (value.astype(str) if narrow else value).astype(float).tolist()
    return value.tolist()


def _of_pandas(value: Any) -> object:
    pandas = sys.modules["pandas"]
    if value is pandas.NA or value is pandas.NaT:
        return None
    if isinstance(value, pandas.DataFrame):
        return _table(value)
    if isinstance(value, pandas.Series):
        if _is_row_numbers(value.index) and value.index.equals(pandas.RangeIndex(len(value))):
            return list(value.array)
        if not value.index.is_unique:
            return _table(value.to_frame("value" if value.name is None else value.name), numbered=True)
        return dict(zip(value.index, value.array, strict=True))
    if isinstance(value, (pandas.Period, pandas.Interval)):
        return str(value)
    if isinstance(value, pandas.Timedelta):
        return value.to_pytimedelta()
    if type(value).__name__ == "Styler":
        return value.data
    return _of_python(value)


def _table(frame: Any, *, numbered: bool = False) -> Iterator[dict[str, object]]:
    """The index becomes the first columns, unless it only numbers the rows or repeats a column."""
    names, index = [key_text(name) for name in frame.columns], frame.index
    columns = [frame.iloc[:, position].array for position in range(len(names))]
    if numbered or not _is_row_numbers(index):
        for level in reversed(range(index.nlevels)):
            labels = index.get_level_values(level)
            name = "index" if labels.name is None else key_text(labels.name)
            if name not in names or list(labels) != list(columns[names.index(name)]):
                names, columns = [name, *names], [labels, *columns]
    return _rows(names, zip(*columns, strict=True))


def _rows(names: Iterable[str], rows: Iterable[Any]) -> Iterator[dict[str, object]]:
    unique: dict[str, None] = {}
    for name in names:
        spelled, count = name, 1
        while spelled in unique:
            count += 1
            spelled = f"{name}_{count}"
        unique[spelled] = None
    return (dict(zip(unique, row, strict=True)) for row in rows)


def _is_row_numbers(index: Any) -> bool:
    return bool(index.nlevels == 1 and index.name is None and index.dtype.kind in "iu")


def _is(value: object, module: str, *names: str) -> bool:
    return any(isinstance(value, getattr(sys.modules.get(module), name, ())) for name in names)


def _order(item: object) -> tuple[int, float, str]:
    return (0, item, "") if isinstance(item, (int, float)) else (1, 0, str(item))
