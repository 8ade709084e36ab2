"""Runs a second opinion's SQL inside the sandbox. A LIMIT does not cut through a tie."""

import re
import sqlite3
from typing import Any

from adaptive_agent.tables.sqlite import query

Rows = list[dict[str, Any]]
_RANKED = re.compile(r"\bORDER\s+BY\s+([^,]+?)(?:\s+(?:ASC|DESC))?\s+LIMIT\s+(\d+)\s*;?\s*\Z", re.IGNORECASE)
_ENCLOSED = re.compile(r"""'[^']*'|"[^"]*"|--.*|\([^()]*\)""")
_MOST_TIED = 50


def run(input: dict[str, Any]) -> list[Rows] | None:
    """The rows of each statement that finds any."""
    statements = [""]
    for part in input["sql"].split(";"):
        statements[-1] += f"{part};"
        statements += [""] * sqlite3.complete_statement(statements[-1])
    found = (_with_ties(statement, input["paths"]) for statement in statements if statement.strip("; \n"))
    return [rows for rows in found if any(cell is not None for row in rows for cell in row.values())] or None


def _with_ties(statement: str, paths: dict[str, str]) -> Rows:
    """The key of a ranking joins its rows, as the figure of the winner."""
    outer, count = statement, 1
    while count:
        outer, count = _ENCLOSED.subn(lambda found: "_" * len(found[0]), outer)
    ranked, source = _RANKED.search(outer), re.search(r"\bFROM\b", outer, re.IGNORECASE)
    if not (ranked and source) or re.search(r"\b(?:DISTINCT|UNION|EXCEPT|INTERSECT)\b", outer, re.IGNORECASE):
        return query(statement, paths)
    key, limit = statement[slice(*ranked.span(1))], int(ranked[2])
    longer = f"{statement[: ranked.start(2)]}{limit + _MOST_TIED}"
    if not (rows := query(longer, paths)) or not limit:
        return []
    names = {name.lower(): name for name in rows[0]} | {str(at): name for at, name in enumerate(rows[0], 1)}
    if (name := names.get(key.lower())) is None:
        rows = query(f"{longer[: source.start()]}, {key} {longer[source.start() :]}", paths)
        name = list(rows[0])[-1]
    last = rows[:limit][-1][name]
    return [row for at, row in enumerate(rows) if at < limit or row[name] == last]
