"""The ways to overrule a reading, as `read_table`, `read_frame`, `sql` and `profile` all take them. Pure."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from ..notes import TableError, show
from .files import known_separator

EVERY = ""  # as a key of `types` or `dates`: all the columns that have no key of their own
END = 1 << 40
_KINDS = {
    "text": "text str string object",
    "number": "number int float int64 float64",
    "date": "date datetime",
    "bool": "bool",
    "label": "label",
}
_RANGE = re.compile(r"\$?([A-Z]{0,3})\$?([0-9]{0,9}):\$?([A-Z]{0,3})\$?([0-9]{0,9})", re.IGNORECASE)


class Options(NamedTuple):
    sheet: str | int | None = None
    header: tuple[int, ...] | None = None  # its lines
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    totals: bool = False
    range: str | None = None
    skip: Any = ()  # a container of lines
    types: Mapping[str, str] = {}
    dates: Mapping[str, str] = {}
    century: int | None = None
    whole: bool = True  # or learn the column types from a sample
    quick: bool = False  # nothing past the sample will be read


class Area(NamedTuple):
    """Lines count from 1 and columns from 0. Both ends are included."""

    top: int = 1
    left: int = 0
    bottom: int = END
    right: int = END


def column_index(letters: str) -> int:
    return sum((ord(letter) - 64) * 26**n for n, letter in enumerate(letters.upper()[::-1])) - 1


def letters(index: int) -> str:
    return (letters(index // 26 - 1) if index >= 26 else "") + chr(65 + index % 26)


def area_of(text: str) -> Area | None:
    """Reads 'A3:D20', and the same with any of its four parts left open."""
    if not (found := _RANGE.fullmatch(text.strip())):
        return None
    left, top, right, bottom = found.groups()
    last = column_index(right) if right else END
    area = Area(int(top or 1), column_index(left or "A"), int(bottom or END), last)
    return area if area.top <= area.bottom and area.left <= area.right else None


def options_of(given: Mapping[str, Any], *, whole: bool = True, quick: bool = False) -> Options:
    known = [*Options._fields[:-2], "dayfirst"]
    if unknown := [name for name in given if name not in known]:
        raise TypeError(
            f"There is no option {show(unknown[0])}. This is not pandas: the format and the types are found "
            f"from the file. The options are {', '.join(known)}."
        )
    found = {name: value for name, value in given.items() if value is not None}
    if "dayfirst" in found:
        found.setdefault("dates", "dmy" if found["dayfirst"] else "mdy")
        del found["dayfirst"]
    if found.get("decimal", ".") not in (".", ","):
        raise TableError(f"decimal is '.' or ',', not {show(found['decimal'])}.")
    if not isinstance(found.get("range", ""), str) or not isinstance(found.get("century", 0), int):
        raise TableError("range is text such as 'A3:D20', and century a year such as 1900.")
    header, skip = found.get("header", True), found.get("skip", ())
    # 0 and True are other libraries' ways to say that there is a header.
    found["header"] = () if header is False else None if header is True or not header else _lines(header)
    found["skip"] = range(skip + 1) if isinstance(skip, int) else frozenset(_lines(skip))
    found["separator"] = found.get("separator") and known_separator(found["separator"])
    found["types"] = _by_column(found.get("types", {}), "types", _KINDS)
    found["dates"] = _by_column(found.get("dates", {}), "dates", {o: o for o in ("dmy", "mdy", "ymd")})
    return Options(**found, whole=whole, quick=quick)


def _lines(given: Any) -> tuple[int, ...]:
    lines = list(given) if isinstance(given, list | tuple | set | range) else [given]
    if not all(isinstance(line, int) and line > 0 for line in lines):
        raise TableError(f"header and skip take line numbers, counted from 1, not {show(given)}.")
    return tuple(sorted(lines))


def _by_column(given: Any, option: str, spellings: Mapping[str, str]) -> dict[str, str]:
    chosen = {}
    for column, value in (given if isinstance(given, Mapping) else {EVERY: given}).items():
        word = str(getattr(value, "__name__", value)).lower()
        chosen[str(column)] = next((key for key, words in spellings.items() if word in words.split()), "")
        if not chosen[str(column)]:
            choices = ", ".join(map(repr, spellings))
            raise TableError(f"{option} takes {choices}, or a dict of them by column; not {show(value)}.")
    return chosen
