"""Files as DuckDB views that hold what `read_table` gives.

Any table can be read by us and handed over as a temporary file. A large plain one is scanned by DuckDB
itself, under guards: a cell that we might read otherwise stops the query, which is then run the slow way.
"""

import csv
import glob
import os
import re
from itertools import chain
from types import NoneType
from typing import Any

from .bulk import NUMBER, announce, columns_of, in_full, sample_to_scan
from .limits import MAX_LINE
from .read import dates
from .read.columns import Column
from .read.documents import as_text
from .read.options import Options
from .read.reader import Reading, collector_paused

File = tuple[str, Options]
_UNFIT = "unfit cell "
_NULL = "\x1eN"
_TYPES: dict[str, set[type]] = {
    "BIGINT": {int},
    "BOOLEAN": {bool},
    "DOUBLE": {int, float},
    "JSON": {dict, list},
}


def _text(value: str) -> str:
    return "'" + value.replace("'", "''") + "'"


def _name(name: str) -> str:
    return '"' + (name or " ").replace('"', '""') + '"'


def _csv(path: str, count: int, options: str) -> str:
    columns = ", ".join(f"c{n}: 'VARCHAR'" for n in range(count))
    fixed = """auto_detect=false, hive_partitioning=false, quote='"', escape='"'"""
    return f"read_csv({_text(glob.escape(path))}, columns={{{columns}}}, {fixed}, {options})"


def _guarded(column: Column, at: int, *, widened: bool) -> str:
    """SQL for the value of a cell. Comparisons come first, as they cost a fraction of a pattern."""
    cell, unfit = f"c{at}", f"error('{_UNFIT}{at}')"
    if column.kind == "text":
        simple = f"{cell} >= '!' AND strlen({cell}) = length({cell}) AND {cell}[-1] > ' '"
        padding = r"[\s\pZ\x{200b}\x{feff}]+"
        spaced = f"replace(nfc_normalize({cell}), chr(160), ' ')"
        tidied = f"nullif(regexp_replace({spaced}, '^{padding}|{padding}$', '', 'g'), '')"
        return f"""CASE WHEN prefix({cell}, '="') THEN {unfit} WHEN {simple} THEN {cell} ELSE {tidied} END"""
    if column.kind == "number" and not widened and float not in set(map(type, column.values())):
        kind, fits = "BIGINT", f"strlen({cell}) < 16 AND try_cast({cell} AS BIGINT)::VARCHAR = {cell}"
    elif column.kind == "number":
        simple = f"{cell} >= '1' AND {cell} < ':' AND strlen({cell}) < 16 AND NOT contains({cell}, '_')"
        kind, fits = (
            "DOUBLE",
            f"({simple} AND contains({cell}, '.')) OR regexp_full_match({cell}, '{NUMBER}')",
        )
    elif column.kind == "date" and not widened and all(len(one) == 10 for one in column if column[one]):
        kind, fits = "DATE", f"{cell} LIKE '____-__-__'"
    elif column.kind == "date":
        kind, fits = "TIMESTAMP", rf"regexp_full_match({cell}, '\d{{4}}-\d\d-\d\d([T ][\d:.]{{5,}})?')"
    else:
        kind, fits = (
            ("BOOLEAN", f"lower({cell}) IN ('true', 'false')")
            if column.kind == "bool"
            else ("DOUBLE", "false")
        )
    blanks = ", ".join(_text(one) for one in ("", *(one for one, value in column.items() if value is None)))
    value = f"coalesce(try_cast({cell} AS {kind}), {unfit})"
    return f"CASE WHEN {fits} THEN {value} WHEN coalesce({cell}, '') IN ({blanks}) THEN NULL ELSE {unfit} END"


def _scanned(reading: Reading, widened: set[int]) -> str:
    source = reading.source
    if source.format == "parquet":
        return f"FROM read_parquet({_text(glob.escape(source.path))}, hive_partitioning=false)"
    named = (
        f"{_guarded(c, at, widened=at in widened)} AS {_name(c.name)}" for at, c in enumerate(source.columns)
    )
    # Whichever columns a query uses, a blank row, a subtotal or another header shows in the first.
    first, others = source.columns[0], ", ".join(f"c{at}" for at in range(1, len(source.names)))
    record = f"c0 <> {_text(source.header[0])} AND NOT contains(lower(c0), 'total')"
    if first.kind in ("number", "date") and None not in first.values():
        record = "c0 >= '-' AND c0 < ':'"
    elif None in first.values():
        record = f"coalesce({record}, coalesce({others}) IS NOT NULL)"
    scan = _csv(source.path, len(source.names), f"header=true, delim={_text(source.dialect.separator)}")
    return (
        f"SELECT {', '.join(named)} FROM {scan} WHERE CASE WHEN {record} THEN true ELSE error('{_UNFIT}') END"
    )


def _handed_over(reading: Reading, path: str) -> str:
    """Writes the values to `path`, and gives the SQL that reads them back."""
    kinds: dict[str, set[type]] = {}
    dated = {column.name: 10 for column in reading.source.columns if column.kind == "date"}  # the longest
    with open(path, "w", encoding="utf-8", errors="replace", newline="") as file:
        for block in chain([reading.first], reading.rest):
            columns = columns_of(block)
            for name, values in columns.items():
                own = set(map(type, values))
                kinds.setdefault(name, set()).update(own - {NoneType})
                if dated.get(name) and (days := list(filter(None, set(map(as_text, values))))):
                    dated[name] = dates.all_iso(days) and max(dated[name], *map(len, days))
                if own - {int, float, str}:
                    columns[name] = [_NULL if value is None else as_text(value) for value in values]
            absent = [_NULL] * len(block.records)
            rows = zip(*(columns.get(name, absent) for name in kinds), strict=True)
            csv.writer(file, quoting=csv.QUOTE_ALL).writerows(rows)
    named = (
        f"{_cast(f'c{n}', kinds[name], dated.get(name, 0))} AS {_name(name)}" for n, name in enumerate(kinds)
    )
    # Later records may bring more keys, so the earlier lines are shorter.
    options = f"header=false, delim=',', nullstr={_text(_NULL)}, null_padding=true, parallel=false"
    return f"SELECT {', '.join(named)} FROM {_csv(path, len(kinds), f'{options}, max_line_size={MAX_LINE}')}"


def _cast(cell: str, kinds: set[type], date_length: int) -> str:
    if date_length > 10:
        return rf"regexp_replace({cell}, '(:\d\d(?:\.\d+)?)(?:Z|[-+]\d\d:?\d\d)$', '\1')::TIMESTAMP"
    known = (name for name, own in _TYPES.items() if kinds <= own)
    return f"{cell}::{'DATE' if date_length else next(known, 'VARCHAR')}"


class Views:
    """`folder` takes the temporary files."""

    def __init__(self, database: Any, folder: str) -> None:
        self._database, self._folder = database, folder
        self._views: dict[str, tuple[list[File], bool]] = {}
        self._selects: dict[tuple[str, str], str] = {}  # by view and file
        self._samples: dict[tuple[str, str], Reading] = {}  # of the text files that DuckDB scans

    def add(self, view: str, files: list[File], *, named: bool = False) -> None:
        """With `named`, a further column, filename, says which file a row is from."""
        self._views[view] = files, named
        for name, options in files:
            with collector_paused():
                reading = sample_to_scan(name, options)
            if reading:
                announce(reading, reading.source.height or None)
                self._samples |= {(view, name): reading} if reading.source.format == "csv" else {}
            self._selects[view, name] = _scanned(reading, set()) if reading else self._slowly(name, options)
        self._create(view)

    def _slowly(self, name: str, options: Options) -> str:
        with collector_paused():
            return _handed_over(in_full(name, options), os.path.join(self._folder, os.urandom(8).hex()))

    def _create(self, view: str) -> None:
        files, named = self._views[view]
        parts = (
            f"SELECT *{f', {_text(n)} AS filename' * named} FROM ({self._selects[view, n]})" for n, _ in files
        )
        self._database.execute(f"CREATE OR REPLACE VIEW {_name(view)} AS {' UNION ALL BY NAME '.join(parts)}")

    def run(self, query: str, most: int) -> tuple[list[str], list[Any]]:
        """The names and the rows of the result, up to just over `most` cells."""
        import duckdb

        widened: set[int] = set()
        while True:
            try:
                cursor = self._database.execute(query)
                names = [name for name, *_ in cursor.description or ()]
                return names, cursor.fetchmany(most // len(names) + 1) if names else []
            except duckdb.Error as error:
                if not (
                    found := self._samples and re.search(rf"{_UNFIT}(\d*)|CSV (?:Error|Parser)", str(error))
                ):
                    raise
            # Whole numbers at first and fractions later are common, and no reason to go slowly.
            again = found[1] and int(found[1]) not in widened and len(self._samples) == 1
            widened.add(int(found[1] or -1))
            for (view, name), reading in (self._samples if again else dict(self._samples)).items():
                self._selects[view, name] = (
                    _scanned(reading, widened)
                    if again
                    else self._slowly(name, self._samples.pop((view, name)).source.options)
                )
                self._create(view)
