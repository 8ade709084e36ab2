"""What the cell values of an Excel workbook do not show: its formulas, other sheets, charts and true size."""

import re
import zipfile
import zlib
from collections import Counter
from html import unescape
from typing import NamedTuple

from .tree import Tree

MAX_UNPACKED_BYTES = 48_000_000
_SHEET = re.compile(r"xl/worksheets/[^/]+\.xml")
_FORMULA = re.compile(rb"<(?:\w{1,20}:)?f(?:\s[^<>]*)?>([^<]+)")
_COLUMN = re.compile(rb"""\sr=["']([A-Z]{1,3})[0-9]""")
_ROW = re.compile(rb"""\sr=["'][A-Z]{0,3}([0-9]{1,7})["']""")
_PARTS = {
    "charts": re.compile(r"xl/charts/chart[^/]*\.xml"),
    "pictures": re.compile(r"xl/media/[^/]+"),
    "pivot tables": re.compile(r"xl/pivotTables/[^/]+\.xml"),
    "macros": re.compile(r"xl/vbaProject\.bin"),
}


class Workbook(NamedTuple):
    sheets: int
    area: int  # of its largest sheet, in cells: a reader holds them all, empty or not
    formulas: Counter[str]
    parts: Counter[str]  # what libraries drop without a word when they save a workbook again


def survey(tree: Tree, path: str) -> Workbook | None:
    """None if it is too large, or is no zipped workbook."""
    sheets, area, formulas = 0, 0, Counter[str]()
    try:
        with tree.open(path) as file, zipfile.ZipFile(file) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                return None
            names = archive.namelist()
            for name in filter(_SHEET.fullmatch, names):
                with archive.open(name) as member:
                    xml = member.read(MAX_UNPACKED_BYTES)
                sheets += 1
                area = max(area, _area(xml))
                formulas.update(
                    "=" + unescape(text.decode(errors="replace")) for text in _FORMULA.findall(xml)
                )
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError):
        return None
    parts = Counter(kind for kind, part in _PARTS.items() for name in names if part.fullmatch(name))
    return Workbook(sheets, area, formulas, parts) if sheets else None


def _area(xml: bytes) -> int:
    columns = {match[1] for match in _COLUMN.finditer(xml)}
    width = 0
    for letter in max(columns, key=lambda name: (len(name), name), default=b""):
        width = width * 26 + letter - ord("A") + 1
    return width * max((int(match[1]) for match in _ROW.finditer(xml)), default=0)
