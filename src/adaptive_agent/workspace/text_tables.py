"""Compare two versions of a table that is text: delimited lines, or JSON records."""

import io
from itertools import islice, takewhile

from .. import tables
from ..tables.notes import Notes
from ..tables.read import delimited
from .display import counted
from .grids import HEAD_ROWS, Grid, TooLarge
from .table_diff import Comparison
from .text import Stretch, Text
from .tree import Tree

MAX_CHARS = 64_000_000
_PIECE_LINES = 2000


def compare_delimited(old: Text | None, new: Text | None, stretch: Stretch) -> tuple[Comparison, bool]:
    """Also whether some lines are spelled differently in a way that their cells do not show."""
    stretch = stretch if stretch.between_records else Stretch()
    (before, was), (after, now) = (_grid(text, stretch) if text else (None, []) for text in (old, new))
    comparison = Comparison(before, after)
    rows = comparison.old.rows, comparison.new.rows
    respelled = sum(was[i] != now[j] and rows[0][i] == rows[1][j] for j, i in comparison.pairs.items())
    if respelled:
        comparison.remarks.append(f"quotes or separators change in {counted(respelled, 'other line')}")
    return comparison, bool(respelled) or bool(
        old and new and _dialect(old).separator != _dialect(new).separator
    )


def _dialect(text: Text) -> delimited.Dialect:
    expected = "\t" if text.path.lower().endswith((".tsv", ".tab")) else ","
    return delimited.sniff(text.sample, Notes(text.path), expected=expected)


def _grid(text: Text, stretch: Stretch) -> tuple[Grid, list[int]]:
    """With a hash of each record as it is spelled."""
    grid, dialect, spellings = Grid(), _dialect(text), []
    if stretch.offset:
        head = islice(delimited.split(iter([text.sample]), dialect, Notes(text.path)), HEAD_ROWS)
        for number, cells in takewhile(lambda record: record[0] <= stretch.lines, head):
            grid.add(number, cells)
            spellings.append(0)
        dialect = dialect._replace(sep_line=False)
    with text.open(stretch) as file:
        content = file.read(MAX_CHARS + 1)
    if len(content) > MAX_CHARS:
        raise TooLarge
    lines = list(io.StringIO(content))
    pieces = ("".join(lines[at : at + _PIECE_LINES]) for at in range(0, len(lines), _PIECE_LINES))
    for number, cells in delimited.split(pieces, dialect, Notes(text.path)):
        grid.add(number + stretch.lines, cells)
        spellings.append(hash(lines[number - 1].removesuffix("\n")))
    return grid, spellings


def compare_records(old: Tree | None, new: Tree | None, path: str) -> Comparison:
    return Comparison(*(_records(tree, path) if tree else None for tree in (old, new)))


def _records(tree: Tree, path: str) -> Grid:
    grid = Grid(addressed=False)
    for number, cells in enumerate(tables.raw_rows(tree.root / path, name=path)):
        grid.add(number, cells)
    return grid
