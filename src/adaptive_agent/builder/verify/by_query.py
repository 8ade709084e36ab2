"""A second opinion in SQL. A model makes other slips in it than in Python, so agreement counts for more."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import PurePath

from msgspec import Struct

from ...sandbox import Job
from ...workspace import Stage, WorkspaceError

HINT = "(Reply with only a ```sql block, not Python.)"
_BLOCK = re.compile(r"```sql(?:ite)?[ \t]*\r?\n(.*?)```", re.DOTALL | re.IGNORECASE)
_PROGRAM = """\
from adaptive_agent.tables.sql import query

def run(input):
    rows = query(input["sql"], input["paths"])
    if any(value is not None for row in rows for value in row.values()):
        return rows[0] if len(rows) == 1 else rows
"""


class Database(Struct, frozen=True):
    paths: dict[str, str]  # by table
    schemas: list[str]

    def job(self, sql: str) -> Job:
        """A query that finds nothing has no result."""
        return Job(_PROGRAM, "run", {"sql": sql, "paths": self.paths})


def database_of(stage: Stage, paths: Sequence[str]) -> Database | None:
    """None unless SQL can see all that is in these files."""
    from ...tables import TableError, profile
    from ...tables.sql import identifier, schema

    tables = {identifier(PurePath(path).stem): path for path in paths}
    if not paths or len(tables) < len(paths):
        return None  # no table, or two of one name
    try:
        schemas = [schema(table, profile(stage.locate(path), name=path)) for table, path in tables.items()]
    except (TableError, WorkspaceError, OSError):
        return None
    return Database(tables, list(filter(None, schemas))) if all(schemas) else None


def sql_in(reply: str) -> str | None:
    return "\n;\n".join(_BLOCK.findall(reply.rpartition("</think>")[2])).strip() or None
