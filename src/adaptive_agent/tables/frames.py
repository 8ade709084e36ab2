"""`read_frame` and `sql`: the rows that `read_table` gives, as a DataFrame or under DuckDB."""

import os
import re
from typing import Any

from .read.loading import read_table
from .read.rows import origin_of


def read_frame(path: Any, **options: Any) -> Any:
    import pandas  # type: ignore[import-untyped,unused-ignore]

    rows = read_table(path, **options)
    frame = pandas.DataFrame(list(rows))
    for column in origin.source.columns if rows and (origin := origin_of(rows[0])) else ():
        if column.kind == "date":
            frame[column.name] = pandas.to_datetime(frame[column.name], format="ISO8601")
    return frame


class Answer(list[dict[str, Any]]):
    def df(self) -> Any:
        import pandas

        return pandas.DataFrame(list(self))


def sql(query: str, **options: Any) -> Answer:
    import duckdb

    with duckdb.connect() as database:
        for name in set(filter(os.path.isfile, re.findall(r"'([^']+)'", query))):
            database.register(name, read_frame(name, **options))
        cursor = database.execute(query)
        names = [name for name, *_ in cursor.description]
        return Answer(dict(zip(names, row, strict=True)) for row in cursor.fetchall())
