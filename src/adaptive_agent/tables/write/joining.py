"""Join cells into lines of delimited text, with the quotes that they had. Pure."""

import csv
import re
from collections.abc import Iterator, Sequence

from ..read.delimited import Dialect, Quoted, Unquoted

_MARKED = frozenset((Quoted, Unquoted))


class _Echo:
    def write(self, line: str) -> str:
        return line


def join(grid: Iterator[Sequence[str]], dialect: Dialect) -> Iterator[str]:
    if dialect.sep_line:
        yield f"sep={dialect.separator}{dialect.newline}"
    # csv quotes only the line ends that it is told of, so it is told of both.
    usual = csv.writer(_Echo(), delimiter=dialect.separator, lineterminator="\r\n")
    quoted = csv.writer(_Echo(), delimiter=dialect.separator, lineterminator="\r\n", quoting=csv.QUOTE_ALL)

    def alone(cell: str) -> str:
        if type(cell) is Unquoted and dialect.separator not in cell and not cell.lstrip().startswith('"'):
            return cell
        in_quotes = type(cell) is Quoted or dialect.quote_all
        text: str = quoted.writerow([cell]) if in_quotes else cell and usual.writerow([cell])
        return text[:-2]

    for cells in grid:
        # Alone on a line, an empty cell would be a blank row, and a cell's own semicolons separators.
        if len(cells) == 1 and re.search(r"[,;|\t]|\A\Z", cells[0]):
            line = quoted.writerow(cells)[:-2]
        elif _MARKED.isdisjoint(map(type, cells)):
            line = (quoted if dialect.quote_all else usual).writerow(cells)[:-2]
        else:
            line = dialect.separator.join(map(alone, cells))
        yield line + dialect.newline
