"""What the runtime knows of the small tables at hand, without any program's word for it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from msgspec import Struct, field

from ...core.changes import Change
from ...workspace import Stage, WorkspaceError
from ..evidence import Evidence
from .names import Column

_MAX_BYTES = 5 << 20
_MAX_FILES = 10
_MAX_NAMES = 100_000


class Tables(Struct):
    counts: set[int] = field(default_factory=set)  # of rows, before and after the change
    columns: list[Column] = []


def tables_at_hand(evidence: Evidence, stage: Stage, changes: Sequence[Change]) -> Tables:
    from ...tables import TableError, is_table_name, raw_rows

    tables = Tables({n for one in changes if (t := one.table) for n in (t.added, t.removed, t.changed)})
    read = evidence.files_read
    paths = dict.fromkeys([*(one.path for one in changes), *evidence.profiles, *read])
    for path in list(filter(is_table_name, paths))[:_MAX_FILES]:
        try:
            for file in {stage.locate(path), stage.root / path}:
                if file.is_file() and file.stat().st_size <= _MAX_BYTES:
                    _take_in(tables, raw_rows(file, name=path))
        except (TableError, WorkspaceError, OSError):
            continue
    return tables


def _take_in(tables: Tables, rows: Iterable[Sequence[str]]) -> None:
    rows = iter(rows)
    header = next(rows, ())
    columns: list[set[str]] = [set() for _ in header]
    count = 0
    for row in rows:
        count += 1
        for column, cell in zip(columns, row, strict=False):
            column.add(cell)
    tables.counts.add(count)
    labels = {name.strip().casefold() for name in header}
    for column in columns:
        names = frozenset(cell.strip().casefold() for cell in column if _is_name(cell.strip())) - labels
        if names and len(names) + sum(map(len, tables.columns)) <= _MAX_NAMES:
            tables.columns.append(names)


def _is_name(cell: str) -> bool:
    """Very short ones, such as "a" and "no", turn up in any sentence."""
    return cell[:1].isalpha() and 3 < len(cell.encode(errors="replace")) + cell[0].isupper() <= 100
