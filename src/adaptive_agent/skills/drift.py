"""How the tables that a skill has just read differ from those that it was saved on. Pure.

Only a difference that can make the same code give a wrong result counts: new rows, figures, dates and
columns do not.
"""

import json
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence

from ..tables.notes import show, show_some
from ..tables.readings import ColumnShape, TableRead
from .records import KnownColumn, KnownTable

_MOST = 10
_KINDS = {"int": "numbers", "float": "numbers", "str": "text", "date": "dates", "bool": "true or false"}


def remembered(reads: Iterable[TableRead]) -> tuple[KnownTable, ...]:
    tables = (
        KnownTable(read.path, read.sheet, tuple(KnownColumn(c.name, c.type, c.labels) for c in read.columns))
        for read in reads
        if read.columns
    )
    return tuple(dict.fromkeys(tables))


def drift(
    known: Sequence[KnownTable], reads: Iterable[TableRead], code: str, input: object
) -> tuple[str, ...]:
    """A sentence for each difference. A table is matched by its columns, so its file may have any name."""
    if not known:
        return ()
    named = _texts_in(code, input)
    reads = [read for read in reads if read.columns]
    # A workbook may gain a sheet of notes. That is no drift while each known table is still there.
    whole = all(any(_overlap(table, read) for read in reads) for table in known)
    found: list[str] = []
    for read in reads:
        best = max(_likeness(table, read) for table in known)
        alike = [table for table in known if _likeness(table, read) == best]
        if _overlap(alike[0], read) or not (whole and read.sheet):
            place = f"{read.path} (sheet {show(read.sheet)})" if read.sheet else read.path
            found += (f"{place}: {clause}." for clause in _differences(alike, read, named))
    found = list(dict.fromkeys(found))
    return (*found[:_MOST], *[f"{len(found) - _MOST} more differences."] * (len(found) > _MOST))


def _overlap(table: KnownTable, read: TableRead) -> int:
    return len({_folded(c.name) for c in table.columns} & {_folded(c.name) for c in read.columns})


def _likeness(table: KnownTable, read: TableRead) -> tuple[float, int]:
    shared = _overlap(table, read)
    return shared / len(table.columns), shared


def _differences(alike: Sequence[KnownTable], read: TableRead, named: set[str]) -> Iterator[str]:
    before: dict[str, list[KnownColumn]] = {column.name: [] for column in alike[0].columns}
    for table in alike:
        for known in table.columns:
            before.get(known.name, []).append(known)
    now = {column.name: column for column in read.columns}
    gone, new = [name for name in before if name not in now], [name for name in now if name not in before]
    if len(gone) == len(new) == 1:
        yield f"the column {show(gone[0])} is now called {show(new[0])}"
    elif gone:
        others = f", and it has {show_some(new, 6)} instead" if new else ""
        yield f"it lacks the column{'s' * (len(gone) > 1)} {show_some(gone, 6)}{others}"
    for name, column in now.items():
        if name in before:
            yield from _column_differences(before[name], column, named)


def _column_differences(before: list[KnownColumn], column: ColumnShape, named: set[str]) -> Iterator[str]:
    name = show(column.name)
    kinds = sorted({_kind(known.type) for known in before} - {""})
    if kinds and (kind := _kind(column.type)) not in kinds:
        if kind or column.name in named:
            yield f"the column {name} held {' or '.join(kinds)} and now holds {kind or 'nothing'}"
        return
    old = [label for known in before for label in known.labels or ()]
    new = [label for label in column.labels or () if label not in old]
    spellings = {_folded(label): label for label in reversed([*old, *new])}
    respelt = [label for label in new if spellings[_folded(label)] != label]
    for label in respelt:
        yield f"the column {name} has {show(label)}, a new spelling of {show(spellings[_folded(label)])}"
    # Code that only groups by a column takes a new label in its stride. Code that picks labels may not.
    if (unseen := [label for label in new if label not in respelt]) and (picked := named.intersection(old)):
        yield f"the column {name} now has {show_some(unseen)}; the code picks {show_some(sorted(picked))}"


def _kind(type_name: str) -> str:
    return "" if type_name == "None" else _KINDS.get(type_name, type_name)


def _folded(text: str) -> str:
    """Without case, accents, spaces or what joins words. Other signs count: "A+" is not "A-"."""
    letters = unicodedata.normalize("NFKD", text.casefold())
    return re.sub(r"[\s\u0300-\u036f]|(?<=[^\W\d])[-_.](?=\w)", "", letters)


def _texts_in(code: str, input: object) -> set[str]:
    """The strings in the code, with those quoted inside them (as SQL has them), and those in its input."""
    import ast
    import warnings

    try:
        with warnings.catch_warnings(action="ignore"):
            nodes = list(ast.walk(ast.parse(code)))
    except (SyntaxError, ValueError, RecursionError):
        nodes = []
    texts = {node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)}
    holders = [*texts, json.dumps(input, ensure_ascii=False)]
    return texts | {found[2] for text in holders for found in re.finditer(r"""(["'])(.{1,200}?)\1""", text)}
