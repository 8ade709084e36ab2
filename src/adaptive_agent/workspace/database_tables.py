"""Compare two versions of a SQLite database, table by table."""

import hashlib
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import zip_longest
from pathlib import Path
from tempfile import TemporaryDirectory

from ..tables.stopping import check_stop, should_stop
from .grids import Allowance, Grid
from .table_diff import Comparison
from .tree import CHUNK, Tree

SIGNATURE = b"SQLite format 3\0"
SCHEMA = "sqlite_schema"
_MAX_VALUE_BYTES = 100_000_000


def compare_databases(old: Tree | None, new: Tree | None, path: str) -> list[Comparison]:
    with ExitStack() as stack:
        databases = [stack.enter_context(_opened(tree, path)) if tree else None for tree in (old, new)]
        queries = [_queries(database) if database else {} for database in databases]
        allowances = Allowance(), Allowance()
        found = []
        for name in sorted(queries[1] | queries[0], key=lambda name: name == SCHEMA):
            cursors = [
                d.execute(q[name]) if d and name in q else None
                for d, q in zip(databases, queries, strict=True)
            ]
            found.append(Comparison(*_grids(name, cursors, allowances)))
        return found


@contextmanager
def _opened(tree: Tree, path: str) -> Iterator[sqlite3.Connection]:
    """Never as a party to the database, which would lock it and leave files beside it."""
    with TemporaryDirectory(prefix="adaptive-agent-preview-") as folder:
        uri = f"{(tree.root / path).absolute().as_uri()}?immutable=1"
        if (log := tree.stat(f"{path}-wal")) and log.st_size:
            for ending in ("", "-wal"):
                with tree.open(path + ending) as source, Path(folder, f"copy{ending}").open("wb") as copy:
                    shutil.copyfileobj(source, copy, CHUNK)
            uri = Path(folder, "copy").as_uri()
        with closing(sqlite3.connect(uri, uri=True)) as database:
            database.text_factory = lambda data: data.decode(errors="backslashreplace")
            database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _MAX_VALUE_BYTES)
            database.set_progress_handler(should_stop.get(), 10_000)
            database.execute("PRAGMA trusted_schema = OFF")
            yield database


def _queries(database: sqlite3.Connection) -> dict[str, str]:
    """A virtual table has no pages of its own. What it stores is in ordinary tables."""
    listed = database.execute("SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0")
    queries = {name: 'SELECT * FROM "{}"'.format(name.replace('"', '""')) for (name,) in listed}
    return queries | {SCHEMA: "SELECT name, type, sql FROM sqlite_master WHERE sql NOT NULL ORDER BY name"}


def _grids(
    name: str, cursors: list[sqlite3.Cursor | None], allowances: tuple[Allowance, ...]
) -> list[Grid | None]:
    grids = [Grid(name, False, allowance) for allowance in allowances]
    for grid, cursor in zip(grids, cursors, strict=True):
        grid.add(0, [column[0] for column in cursor.description] if cursor else [])
    alike = grids[0].rows == grids[1].rows
    for number, rows in enumerate(zip_longest(*(cursor or () for cursor in cursors)), 1):
        check_stop()
        if not (alike and rows[0] == rows[1]):
            for grid, row in zip(grids, rows, strict=True):
                if row is not None:
                    grid.add(number, list(map(_spelled, row)))
    return [grid if cursor else None for grid, cursor in zip(grids, cursors, strict=True)]


def _spelled(value: object) -> str:
    if isinstance(value, bytes):
        return f"({len(value):,} bytes, {hashlib.sha256(value).hexdigest()[:8]})"
    return "NULL" if value is None else str(value)
