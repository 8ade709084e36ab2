"""`sql`: DuckDB queries in which a quoted path names a table, read by the rules of `read_table`."""

import glob
import os
import re
from collections.abc import Mapping
from decimal import Decimal
from tempfile import TemporaryDirectory
from typing import Any

from .limits import MAX_WHOLE_CELLS
from .notes import TableError, show
from .read.files import named_format, suffix
from .read.loading import located
from .views import File, Views

_TABLE = re.compile(
    r"""(?:\b(?P<word>from|join|table|describe|summarize|(?:un)?pivot)|,)\s*(?P<quote>['"])(?P<name>(?:[^'"]|'')+)(?P=quote)""",
    re.IGNORECASE,
)
_BARE_CALL = re.compile(r"\bread_(?:csv|csv_auto|xlsx)\(\s*('(?:[^']|'')+')\s*\)", re.IGNORECASE)
_SHOWN_ROWS = 50
_MAX_CELLS = MAX_WHOLE_CELLS // 4


class Answer(list[dict[str, Any]]):
    """The rows as dicts. It also has the methods that those who know DuckDB reach for."""

    columns: list[str]

    def df(self) -> Any:
        import pandas  # type: ignore[import-untyped,unused-ignore]

        frame = pandas.DataFrame(list(self), columns=self.columns)
        for name in self.columns:
            if pandas.api.types.infer_dtype(frame[name]) == "date":
                frame[name] = pandas.to_datetime(frame[name])
        return frame

    fetchdf = to_df = df

    def fetchall(self) -> list[tuple[Any, ...]]:
        return [tuple(row.values()) for row in self]

    def fetchone(self) -> tuple[Any, ...] | None:
        return tuple(self[0].values()) if self else None

    def show(self) -> None:
        print(self)

    def __repr__(self) -> str:
        rows = (("NULL" if value is None else value for value in row.values()) for row in self[:_SHOWN_ROWS])
        lines = [" | ".join(map(str, cells)) for cells in (self.columns, *rows)]
        return "\n".join(lines + [f"({len(self):,} rows)"] * (not 0 < len(self) <= _SHOWN_ROWS))


def sql(query: str, files: Mapping[str, Mapping[str, Any]] | None = None, **options: Any) -> Answer:
    """Run DuckDB SQL over 'sales.csv', 'book.xlsx#Feb', 'app.db#orders' or 'exports/*.csv'.

    `options` are those of `read_table`, for every table; `files` gives some tables their own, by name.
    """
    import duckdb

    query = _BARE_CALL.sub(r"\1", query)
    names = {match["name"].replace("''", "'"): match for match in _TABLE.finditer(query)}
    if stray := set(files or ()) - set(names):
        raise TableError(f"files= has {show(min(stray), 200)}, which the query does not name as a table.")
    with TemporaryDirectory() as folder, duckdb.connect(config={"temp_directory": folder}) as database:
        database.execute("SET enable_progress_bar = false; SET autoinstall_known_extensions = false")
        database.execute("SET python_scan_all_frames = true")  # the caller's DataFrames are tables too
        views = Views(database, folder)
        for name, match in names.items():
            if found := _files(name, options | dict((files or {}).get(name, {})), sure=bool(match["word"])):
                views.add(
                    name, found, named=len(found) + glob.has_magic(name) > 1 and "filename" in query.lower()
                )
        try:
            return _answer(*views.run(query, _MAX_CELLS))
        except duckdb.CatalogException as error:
            if "Table with name" in str(error):
                error.add_note("A file is named by its path in quotes, as in: select * from 'sales.csv'")
            raise


def _files(name: str, options: dict[str, Any], *, sure: bool) -> list[File]:
    """After a comma, a quoted word is as often plain text."""
    pattern, mark, sheet = (name, "", "") if os.path.isfile(name) else name.partition("#")
    tabular = named_format(pattern) or suffix(pattern) in (".gz", ".zip", ".txt")
    if os.path.isfile(pattern) and (sure or tabular):
        return [located(name, options)]
    paths = (
        sorted(filter(os.path.isfile, glob.glob(pattern, recursive=True)))
        if tabular or (sure and "/" in pattern)
        else []
    )
    return [located(path + mark + sheet, options) for path in paths or [pattern] * bool(sure and tabular)]


def _answer(given: list[str], rows: list[Any]) -> Answer:
    names = [f"{name}_{at + 1}" if name in given[:at] else name for at, name in enumerate(given)]
    if len(rows) * len(names) > _MAX_CELLS:
        raise TableError(f"The result has over {_MAX_CELLS:,} cells. Aggregate it, or COPY it to a file.")
    answer = Answer(
        {name: float(v) if type(v) is Decimal else v for name, v in zip(names, row, strict=True)}
        for row in rows
    )
    answer.columns = names
    return answer
