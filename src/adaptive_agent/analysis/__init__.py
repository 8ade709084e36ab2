"""The names that a tool's code has in scope. A script outside the sandbox imports them from here.

This also runs inside the sandbox, so it imports nothing slow.
"""

from .findings import assume, result

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

TABLE_HELPERS = ("read_table", "write_table", "read_frame", "sql")
__all__ = ["assume", "read_frame", "read_table", "result", "sql", "write_table"]


def __getattr__(name: str) -> "Any":
    if name not in TABLE_HELPERS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from .. import tables

    return getattr(tables, name)
