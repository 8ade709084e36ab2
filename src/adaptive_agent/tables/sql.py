"""Query tables with SQLite. They are read by `read_table`, so both see the same cells."""

import math
import re
import sqlite3
import statistics
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from itertools import chain, count
from typing import Any

from .loading import read_table
from .profiles import BESIDE, Profile

_SCHEMA_CHARS = 3000
_MAX_CELLS = 1_000_000
_OPTION = re.compile(r"[a-z]=")  # a note that offers another reading names the option of `read_table` for it
_TYPES = {"int": "INT", "float": "REAL", "bool": "BOOLEAN"}
_QUOTED = re.compile(r"""'[^']*'|(?P<compared>(?:=|<>|\blike)\s*)?"(?P<text>[^"`]*)\"""", re.IGNORECASE)
_AGGREGATES: dict[str, Callable[[list[float]], float]] = {
    "median": statistics.median,
    **dict.fromkeys(("stddev_samp", "stddev", "stdev"), statistics.stdev),
    **dict.fromkeys(("var_samp", "variance"), statistics.variance),
    "stddev_pop": statistics.pstdev,
    "var_pop": statistics.pvariance,
}


def identifiers(names: Iterable[str]) -> list[str]:
    """A different name for each, which needs no quotes: 'Unit Price' is unit_price."""
    taken: dict[str, None] = {}
    with closing(sqlite3.connect(":memory:")) as database:
        for name in names:
            stem = _plain(name)
            stem = stem if _stands_alone(stem, database) else f"_{stem}"
            numbered = (f"{stem}_{number}" for number in count(2))
            taken[next(one for one in chain([stem], numbered) if one not in taken)] = None
    return list(taken)


def schema(table: str, found: Profile) -> str | None:
    """For a prompt. None unless the file is one flat table, of modest size, with one way to read it."""
    columns = found.columns
    if BESIDE in found.summary or not found.rows or found.rows * len(columns) > _MAX_CELLS:
        return None
    if any(map(_OPTION.search, found.notes)) or any("list" in c.type or "dict" in c.type for c in columns):
        return None
    lines = [f"Table {table}: {'about ' * bool(found.sampled)}{found.rows:,} rows"]
    for name, column in zip(identifiers(column.name for column in columns), columns, strict=True):
        examples = column.examples(found.sampled or found.rows, 2)
        lines.append(f"{name} {_TYPES.get(column.type, 'TEXT')}{examples}")
    return text if len(text := "\n".join(lines)) <= _SCHEMA_CHARS else None


def query(script: str, paths: Mapping[str, str]) -> list[dict[str, Any]]:
    """The rows of each statement in turn. `paths` gives each table's file."""
    with closing(_connect()) as database:
        known = set(paths)
        for table, path in paths.items():
            if table in _plain(script):
                known.update(_load(database, table, path))
        rows = []
        for statement in _statements(_requoted(script, known)):
            cursor = database.execute(statement)
            labels = [label for label, *_ in cursor.description or ()]
            labels = labels if len(set(labels)) == len(labels) else identifiers(labels)
            rows += [dict(zip(labels, row, strict=True)) for row in cursor]
        return rows


def _plain(name: str) -> str:
    return re.sub(r"\W+", "_", name.lower()).strip("_")


def _stands_alone(name: str, database: sqlite3.Connection) -> bool:
    """SQLite is asked, since it knows its own keywords."""
    try:
        return bool(database.execute(f"SELECT {name} FROM (SELECT 'x' AS `{name}`)").fetchone() == ("x",))
    except sqlite3.Error:
        return False


def _connect() -> sqlite3.Connection:
    database = sqlite3.connect(":memory:")
    database.execute("PRAGMA temp_store = MEMORY")
    for name, function in _AGGREGATES.items():
        aggregate: Any = type(name, (_Aggregate,), {"function": staticmethod(function)})
        database.create_window_function(name, 1, aggregate)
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
    keys = list(dict.fromkeys(key for row in rows for key in row))
    names = identifiers(keys)
    database.execute(f"CREATE TABLE {table} ({', '.join(names)})")
    cells = ([_storable(dict.get(row, key)) for key in keys] for row in rows)
    database.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(keys))})", cells)
    return names


def _storable(value: object) -> object:
    return str(value) if isinstance(value, int) and abs(value) >= 1 << 63 else value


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
