"""Write rows in the format that a file's name asks for. The file is opened only when all of it is ready."""

import os
import re
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Any

from ..notes import Notes, TableError, show
from ..read.files import StrPath, named_format, suffix
from ..read.reader import collector_paused
from ..read.rows import Origin, Source, Stream, no_column, origin_of
from ..sources import latest_reading, options_for, source_of
from .frames import source_of_frame, with_labels
from .revision import Cleaning, Fields
from .target import holds, read_again
from .texts import SEPARATORS, TextWrite

_USAGE = "Call write_table(path, rows) with rows as a list of dicts, like [{'name': 'a', 'total': 1}]."
_SUFFIXES = (*SEPARATORS, ".json", ".jsonl", ".ndjson", ".md", ".xlsx")
_LOOKAHEAD = 1000


def write_table(
    path: StrPath,
    rows: Iterable[Mapping[str, Any]],
    *,
    columns: Sequence[str] | None = None,
    sheet: str | int | None = None,
    plain: bool | Sequence[str] = False,
    trim: bool = False,
    encoding: str | None = None,
    separator: str | None = None,
) -> str:
    """Write .csv, .tsv, .json, .jsonl, .md or .xlsx, and return the path.

    A table that was read is edited in place: only the cells that differ change, and formulas and formats
    stay. `sheet` names the sheet to edit or to add. Unchanged cells keep their spelling, unless they are to
    be trimmed, or their column is listed in `plain`. With `plain=True`, all are written as their values.
    """
    if not isinstance(path, str | os.PathLike):
        raise TableError(f"The path comes first. {_USAGE}")
    name, sheet = _located(os.fspath(path), sheet)
    target, notes = os.path.abspath(name), Notes(name, publish=True)
    origins: deque[Origin | None] = deque()
    rows = with_labels(rows)
    start, rest = _records(_traced(rows, target, origins), columns)
    names = _names(start, columns)
    source = source_of(start, names, target)
    if (not source or source.path != target) and options_for(target, None) and os.path.isfile(name):
        source = read_again(name)  # it was read as a frame, or too long ago to be still at hand
    is_copy = named_format(name) == "csv" and not (source and source.path == target)
    if is_copy and type(rows).__name__ == "DataFrame":
        source, trim = (
            source_of_frame(start, names) or source,
            True,
        )  # a frame does not tell what was stripped
    names = names or (source.names if source else [])
    if not names and named_format(name) not in ("json", "jsonl"):
        raise TableError(f"There are no rows for {name}. Pass columns=[...] to write only a header.")
    records: Iterator[Fields] = chain(start, rest if columns else _within(rest, names))
    if columns and named_format(name) in ("json", "jsonl"):
        records = ({key: dict.get(row, key) for key in names} for row in records)
    listed = [plain] if isinstance(plain, str) else names if plain is True else plain
    cleaning = Cleaning(trim, _names(start, listed) if listed else ())
    replaced = source if source and source.path == target and os.path.isfile(name) else None
    if not _is_writable(name, replaced):
        _refuse_unless_unchanged(name, replaced, list(records))
    elif replaced.format == "excel" if replaced else suffix(name) in (".xlsx", ".xlsm"):
        from .books import write_book

        with collector_paused():
            write_book(name, names, list(records), source, notes, sheet=sheet, cleaning=cleaning)
    elif sheet is not None:
        raise TableError(f"{name} has no sheets. Leave out sheet=, or write an .xlsx file.")
    else:
        model = None if plain is True else source
        TextWrite(name, names, model, notes, cleaning, encoding, separator).save(records, replaced, origins)
    return name


def _located(name: str, sheet: str | int | None) -> tuple[str, str | int | None]:
    """'book.xlsx#Feb' names a sheet, as it does for reading."""
    found = re.fullmatch(r"(.*?\.xls[xm])#(.+)", name, re.IGNORECASE)
    return (found[1], found[2]) if found and suffix(name) not in _SUFFIXES else (name, sheet)


def _is_writable(name: str, replaced: Source | None) -> bool:
    if not replaced:
        return suffix(name) in _SUFFIXES or (suffix(name) == ".xlsm" and os.path.isfile(name))
    if replaced.format == "excel":
        return suffix(name) in (".xlsx", ".xlsm")
    return not replaced.packed and replaced.format in ("csv", "json", "jsonl")


def _refuse_unless_unchanged(name: str, replaced: Source | None, rows: list[Fields]) -> None:
    if replaced and holds(replaced, rows):
        return
    if suffix(name) in (".xls", ".xlsb", ".ods", ".xlsm"):
        copy = show(os.path.splitext(name)[0] + ".xlsx", 200)
        raise TableError(
            f"{suffix(name)} files cannot be written. Save a copy with write_table({copy}, rows), "
            f"and tell the user that {name} itself is unchanged."
        )
    raise TableError(f"Cannot write {name}: end its name in .csv, .tsv, .json, .jsonl, .md or .xlsx.")


def _traced(rows: Any, target: str, origins: deque[Origin | None]) -> Any:
    """Notes, for each row made from a stream of the target, the row that the stream had got to."""
    if not isinstance(rows, Iterator | Stream):
        return rows

    def watched() -> Iterator[Any]:
        streamed = None
        for row in rows:
            source = latest_reading(target)
            if streamed is None:
                streamed = bool(source and source.format == "csv" and not source.options.whole)
            if streamed:
                own = origin_of(row) or (source.latest if source else None)
                origins.append(own if own and own.source.path == target else None)
            yield row

    return watched()


def _records(rows: Any, columns: Sequence[str] | None) -> tuple[list[Fields], Iterator[Fields]]:
    """The rows that are at hand, and those still to come."""
    if type(rows).__name__ == "DataFrame":
        rows = rows.to_dicts() if hasattr(rows, "to_dicts") else rows.to_dict("records")
    if isinstance(rows, str | bytes):
        raise TableError(f"{_USAGE} For ready-made text, use open(path, 'w').write(text).")
    if isinstance(rows, Mapping) or not isinstance(rows, Iterable):
        advice = " To save a dict as JSON, use json.dump." if isinstance(rows, Mapping) else ""
        raise TableError(f"The rows are a {type(rows).__name__}. {_USAGE}{advice}")
    records = (_record(row, columns) for row in rows)
    return list(islice(records, None if isinstance(rows, Sequence) else _LOOKAHEAD)), records


def _record(row: Any, columns: Sequence[str] | None) -> Fields:
    if isinstance(row, dict):
        return row
    if isinstance(row, Mapping):
        return dict(row)
    if isinstance(row, list | tuple) and columns and len(row) == len(columns):
        return dict(zip(columns, row, strict=True))
    advice = (
        " For lists, pass columns=[...] with a name for each cell." if isinstance(row, list | tuple) else ""
    )
    raise TableError(f"A row is {show(row)}, not a dict. {_USAGE}{advice}")


def _names(rows: list[Fields], columns: Sequence[str] | None) -> list[Any]:
    keys = dict.fromkeys(chain.from_iterable(rows))
    for column in columns or ():
        if keys and column not in keys:
            raise TableError(f"The rows have {no_column(column, keys)}.")
    return list(columns or keys)


def _within(rows: Iterator[Fields], names: list[Any]) -> Iterator[Fields]:
    known = set(names)
    for row in rows:
        if not known.issuperset(row):
            late = show(next(key for key in row if key not in known))
            raise TableError(
                f"The key {late} first appears after {_LOOKAHEAD:,} rows. Pass the rows as a list."
            )
        yield row
