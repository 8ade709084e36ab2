"""A second program in SQL. A small model slips in other ways there, so agreement counts for more."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path, PurePath
from typing import Any

from msgspec import Struct

from .... import tables
from ....sandbox import Job
from ....workspace import Stage, WorkspaceError
from ...verify.values import Findings

HINT = "(Reply with only a ```sql block, not Python.)"
_BLOCK = re.compile(r"```sql(?:ite)?[ \t]*\r?\n(.*?)```", re.DOTALL | re.IGNORECASE)
_BEYOND_SQL = re.compile(r"scipy|sklearn|statsmodels|\.(?:corr|cov|quantile|percentile|skew|kurt)\w*\(")
_MOST_TABLES = 5


class Database(Struct, frozen=True):
    paths: dict[str, str]  # by table
    schemas: list[str]

    def job(self, sql: str) -> Job:
        program = Path(__file__).with_name("query_program.py").read_text(encoding="utf-8")
        return Job(program, "run", {"sql": sql, "paths": self.paths})


def suits_sql(code: str) -> bool:
    """Not if the first program needed statistics that SQLite lacks."""
    return not _BEYOND_SQL.search(code)


def database_of(stage: Stage, paths: Sequence[str]) -> Database | None:
    """None unless SQL can see all that is in these files."""
    from ....tables.sqlite import identifier, schema

    named = {identifier(PurePath(path).stem): path for path in paths}
    if not 0 < len(named) == len(paths) <= _MOST_TABLES:
        return None
    try:
        schemas = [
            schema(table, tables.profile(stage.locate(path), name=path)) for table, path in named.items()
        ]
    except (tables.TableError, WorkspaceError, OSError):
        return None
    return Database(named, list(filter(None, schemas))) if all(schemas) else None


def sql_in(reply: str) -> str | None:
    return "\n;\n".join(_BLOCK.findall(reply.rpartition("</think>")[2])).strip() or None


def query_findings(statements: list[list[dict[str, Any]]], sql: str) -> Findings:
    """A column is a value by itself if it has one cell, or lists the members of a tie."""
    values: dict[str, Any] = {}
    for rows in statements:
        columns = {name: list(dict.fromkeys(row[name] for row in rows)) for name in rows[0]}
        if len(columns) == 1:
            columns = {name: [row[name] for row in rows] for name in columns}
        if sum(len(cells) > 1 for cells in columns.values()) <= 1:
            for name, cells in columns.items():
                values[f"{name} {len(values)}" if name in values else name] = cells if cells[1:] else cells[0]
    return Findings(values, sql, is_query=True, tables=tuple(rows for rows in statements if len(rows[0]) > 1))
