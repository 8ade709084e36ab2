"""Query tables with SQLite. They are read by `read_table`, so both see the same cells."""

import math
import re
import sqlite3
import statistics
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, suppress
from typing import Any

from .notes import Notes, TableError, show
from .profiles import Profile
from .read.loading import read_table
from .read.records import refuse_sparse

_SCHEMA_CHARS = 3000
_MAX_CELLS = 1_000_000
_TYPES = {"int": "INT", "float": "REAL", "bool": "BOOLEAN", "str": "TEXT", "date": "TEXT", "None": "TEXT"}
_QUOTED = re.compile(r"""'[^']*'|(?P<compared>(?:=|<>|\blike)\s*)?"(?P<text>[^"`]*)\"""", re.IGNORECASE)
_AGGREGATES: dict[str, Callable[[list[float]], float]] = {
    "median": statistics.median,
    **dict.fromkeys(("stddev_samp", "stddev", "stdev"), statistics.stdev),
    **dict.fromkeys(("var_samp", "variance"), statistics.variance),
    "stddev_pop": statistics.pstdev,
    "var_pop": statistics.pvariance,
}


def identifier(name: str) -> str:
    """A spelling that needs no quotes: 'Unit Price' is unit_price. SQLite knows its own keywords."""
    plain = _plain(name)
    with closing(sqlite3.connect(":memory:")) as database, suppress(sqlite3.Error):
        if database.execute(f"SELECT {plain} FROM (SELECT 'x' AS `{plain}`)").fetchone() == ("x",):
            return plain
    return f"_{plain}"


def schema(table: str, found: Profile) -> str | None:
    """For a prompt. None unless the file is one flat table, of modest size, with one way to read it."""
    columns = found.columns
    if found.sheets or any(note.doubt or note.advice or note.cause == "around" for note in found.remarks):
        return None
    if not found.rows or found.rows * len(columns) > _MAX_CELLS:
        return None
    if any(column.type not in _TYPES for column in columns):
        return None
    named = {identifier(column.name): column for column in columns}
    lines = [f"Table {table}: {'about ' * bool(found.sampled)}{found.rows:,} rows"]
    for name, column in named.items():
        examples = column.examples(found.sampled or found.rows, 2)
        lines.append(f"{name} {_TYPES[column.type]}{' or NULL' * (column.empty > 0)}{examples}")
    text = "\n".join(lines)
    return text if len(named) == len(columns) and len(text) <= _SCHEMA_CHARS else None


def query(script: str, paths: Mapping[str, str]) -> list[dict[str, Any]]:
    """The rows of each statement in turn. `paths` gives each table's file."""
    with closing(_connect()) as database:
        known = set(paths)
        for table, path in paths.items():
            if table in _plain(script):
                known.update(_load(database, table, path))
        database.execute("PRAGMA query_only = ON")  # a DELETE would stand for a change that no file has had
        rows = []
        for statement in _statements(_requoted(script, known)):
            cursor = database.execute(statement)
            given = [label for label, *_ in cursor.description or ()]
            labels = [f"{one} {at + 1}" if one in given[:at] else one for at, one in enumerate(given)]
            rows += [dict(zip(labels, row, strict=True)) for row in cursor]
        return rows


def _plain(name: str) -> str:
    return re.sub(r"\W+", "_", name.lower()).strip("_")


def _connect() -> sqlite3.Connection:
    database = sqlite3.connect(":memory:")
    database.execute("PRAGMA temp_store = MEMORY")
    for name, function in _AGGREGATES.items():
        aggregate: Any = type(name, (_Aggregate,), {"function": staticmethod(function)})
        database.create_window_function(name, 1, aggregate)
    # A half rounds as it does in the program that the query is set against.
    database.create_function("round", -1, lambda x, places=0: None if x is None else round(float(x), places))
    # Not every build of SQLite has these.
    database.create_function("sqrt", 1, lambda x: None if x is None else math.sqrt(x))
    for name in ("pow", "power"):
        database.create_function(name, 2, lambda x, y: None if None in (x, y) else math.pow(x, y))
    return database


class _Aggregate:
    function: Callable[[list[float]], float]

    def __init__(self) -> None:
        self._values: list[float] = []

    def step(self, value: float | None) -> None:
        if value is not None:
            self._values.append(value)

    def inverse(self, value: float | None) -> None:
        if value is not None:
            self._values.remove(value)

    def value(self) -> float | None:
        try:
            return self.function(self._values)
        except statistics.StatisticsError:
            return None  # too few values

    finalize = value


def _load(database: sqlite3.Connection, table: str, path: str) -> list[str]:
    rows = read_table(path)
    keys = dict.fromkeys(key for row in rows for key in row)
    refuse_sparse(Notes(path), len(rows), len(keys), sum(map(len, rows)))
    columns = {key: [dict.get(row, key) for row in rows] for key in keys}
    names = {key: identifier(key) for key in columns}
    # With a type, year = '2024' finds the number.
    typed = (f"{names[key]} {_type_of(key, cells)}" for key, cells in columns.items())
    database.execute(f"CREATE TABLE {table} ({', '.join(typed)})")
    insert = f"INSERT INTO {table} VALUES ({', '.join('?' * len(columns))})"
    database.executemany(insert, zip(*columns.values(), strict=True))
    return list(names.values())


def _type_of(name: str, cells: list[Any]) -> str:
    kinds = set(map(type, cells)) - {type(None)}
    if kinds <= {str}:
        return "TEXT"
    if not kinds <= {bool, int, float}:
        raise TableError(f"Column {show(name)} mixes types, which SQL cannot compare.")
    return "REAL" if float in kinds else "INT"


def _requoted(script: str, known: set[str]) -> str:
    """SQLite takes an unknown "name" for text, so that AVG("Unit Price") would quietly be 0."""

    def as_name(found: re.Match[str]) -> str:
        text, compared = found["text"], found["compared"]
        if text is None or (compared and text not in known):
            return found[0]
        name = next((one for one in (_plain(text), f"_{_plain(text)}") if one in known), text)
        return f"{compared or ''}`{name}`"

    return _QUOTED.sub(as_name, script)


def _statements(script: str) -> Iterator[str]:
    pending = ""
    for part in script.split(";"):
        if sqlite3.complete_statement(pending := f"{pending}{part};"):
            yield pending
            pending = ""
    yield pending.removesuffix(";")
