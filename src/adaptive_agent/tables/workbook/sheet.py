"""One worksheet. Its rows stay text until they are asked for, so an edit costs little more than a copy."""

import re
from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple

from ..stopping import check_stop
from .markup import Node, attributes, element, escape, unescape, with_attributes
from .references import Area, address, area, column_of, copied, letters

Place = tuple[int, int]  # row and column
ORDER = (  # noqa: SIM905
    "sheetPr dimension sheetViews sheetFormatPr cols sheetData sheetCalcPr sheetProtection protectedRanges "
    "scenarios autoFilter sortState dataConsolidate customSheetViews mergeCells phoneticPr "
    "conditionalFormatting dataValidations hyperlinks printOptions pageMargins pageSetup headerFooter "
    "rowBreaks colBreaks customProperties cellWatches ignoredErrors smartTags drawing legacyDrawing "
    "legacyDrawingHF picture oleObjects controls AlternateContent webPublishItems tableParts extLst"
).split()
_DATA = "<sheetData/>"
_ROW = re.compile(r'<row r="([0-9]+)"([^>]*)>')
_CELL = re.compile(r'<c r="([A-Z]+)[0-9]+"([^>]*?)(?:/>|>(.*?)</c>)', re.DOTALL)
_FORMULA_CELL = re.compile(r'<c r="([A-Z]+)[0-9]+"([^>]*+)>(\s*<f[\s/>].*?)</c>', re.DOTALL)
_ANY_START = re.compile(r"<(row|c)(\s[^>]*?)?(/?)>")
_FORMULA = re.compile(r"<f(\s[^>]*?)?(?:/>|>([^<]*)</f>)")
_VALUE = re.compile(r"<v(?:\s[^>]*)?>([^<]*)</v>")
_parsed = lru_cache(maxsize=4096)(attributes)


class Cell(NamedTuple):
    """The XML of a cell, without its address."""

    attributes: str = ""
    body: str = ""

    @property
    def style(self) -> int:
        return int(_parsed(self.attributes).get("s") or 0)

    @property
    def type(self) -> str:
        return _parsed(self.attributes).get("t", "n")

    @property
    def stored(self) -> str | None:
        return found[1] if (found := _VALUE.search(self.body)) else None

    @property
    def has_formula(self) -> bool:
        return "<f" in self.body and _FORMULA.search(self.body) is not None

    @property
    def formula_options(self) -> dict[str, str]:
        return _parsed(found[1] or "") if (found := _FORMULA.search(self.body)) else {}

    @property
    def formula_xml(self) -> str:
        return found[0] if (found := _FORMULA.search(self.body)) else ""

    def styled(self, style: int) -> "Cell":
        return self if style == self.style else Cell(_restyled(self.attributes, style), self.body)

    def emptied(self) -> "Cell":
        return Cell().styled(self.style)

    def with_formula(self, text: str, **options: str | None) -> "Cell":
        """Of its own, even if it was shared."""
        kept: dict[str, str | None] = {**self.formula_options, **options}
        if kept.get("t") == "shared":
            kept |= {"t": None, "si": None, "ref": None}
        return Cell(self.attributes, element("f", escape(text), **kept) + _FORMULA.sub("", self.body))

    def with_result(self, result: "Cell") -> "Cell":
        """The same formula and style, with what `result` stores."""
        body = _FORMULA.sub("", result.body)
        return Cell(_retyped(self.attributes, result.type), self.formula_xml + body)

    def frozen(self) -> "Cell":
        return Cell(_retyped(self.attributes, self.type, cm=None), _FORMULA.sub("", self.body))


@lru_cache(maxsize=4096)
def _restyled(text: str, style: int) -> str:
    return with_attributes(text, s=style or None)


@lru_cache(maxsize=4096)
def _retyped(text: str, kind: str, **others: None) -> str:
    return with_attributes(text, t=None if kind == "n" else kind, vm=None, **others)


class Sheet:
    def __init__(self, xml: str) -> None:
        start, end = xml.find("<sheetData"), xml.rfind("</sheetData>")
        if start < 0:
            raise ValueError("a sheet has no cells")
        inner = xml.index(">", start) + 1
        if end < 0 and xml[inner - 2] != "/":
            raise ValueError("a sheet is cut short")
        self.frame = Node(xml[:start] + _DATA + xml[inner if end < 0 else end + len("</sheetData>") :])
        self.rows: dict[int, str] = {}  # the XML of their cells
        self.row_attributes: dict[int, str] = {}
        self.edited: set[Place] = set()  # where what formulas see has changed
        self.changed = self.formulas_moved = False
        self._last: tuple[str, dict[int, Cell]] = ("", {})
        self._split(_addressed(xml[inner:end]) if end > 0 else "")

    def _split(self, data: str) -> None:
        for count, row in enumerate(_ROW.finditer(data)):
            if not count % 4096:
                check_stop()
            number, options = int(row[1]), row[2]
            self.row_attributes[number] = options.removesuffix("/")
            body = "" if options.endswith("/") else data[row.end() : data.index("</row>", row.end())]
            self.rows[number] = self.rows.get(number, "") + body

    def xml(self, rows: dict[int, str] | None = None, frame: str = "") -> str:
        rows = self.rows if rows is None else rows
        options = self.row_attributes
        data = "".join(f'<row r="{n}"{options.get(n, "")}>{rows[n]}</row>' for n in sorted(rows))
        return (frame or str(self.frame)).replace(_DATA, f"<sheetData>{data}</sheetData>", 1)

    def cells(self, row: int) -> dict[int, Cell]:
        check_stop()
        found = _CELL.findall(self.rows.get(row, ""))
        return {column_of(name): Cell(options, body) for name, options, body in found}

    def cell(self, row: int, column: int) -> Cell:
        if self._last[0] is not (xml := self.rows.get(row, "")):  # the cells of a row are often asked in turn
            self._last = xml, self.cells(row)
        return self._last[1].get(column, Cell())

    def put(self, row: int, new: dict[int, Cell], *, edit: bool = True) -> None:
        """Replace some cells of a row. With `edit`, formulas that use them will be calculated again."""
        old = self.cells(row)
        if not (new := {column: cell for column, cell in new.items() if cell != old.get(column, Cell())}):
            return
        for column, cell in new.items():
            was = old.get(column, Cell())
            if was.formula_options.get("ref") and was.formula_xml != cell.formula_xml:
                self.unshare()  # other cells may take their formula from this one
                old = self.cells(row)
            self.formulas_moved |= was.has_formula != cell.has_formula
            if edit and (was.body, was.type) != (cell.body, cell.type):
                self.edited.add((row, column))
        self.rows[row] = row_xml(row, old | new)
        if not old.keys() >= new.keys() and "spans" in self.row_attributes.get(row, ""):
            self.row_attributes[row] = with_attributes(self.row_attributes[row], spans=None)
        self.changed = True

    def set(self, name: str, elements: list[str]) -> None:
        self.frame.put(name, elements, ORDER)
        self.changed = True

    def formula(self, row: int, column: int, cell: Cell) -> str:
        """Without its "=". Empty if the cell has none."""
        if "<f" not in cell.body or not (found := _FORMULA.search(cell.body)):
            return ""
        if found[2]:
            return unescape(found[2])
        options = cell.formula_options
        if master := self.masters.get(options.get("si", "")):
            return copied(master[2], row - master[0], column - master[1])
        return f"TABLE({options.get('r1', '')},{options.get('r2', '')})" if "r1" in options else ""

    def formulas(self, having: str = "<f") -> Iterator[tuple[int, int, Cell]]:
        for row, xml in [(row, xml) for row, xml in self.rows.items() if having in xml]:
            check_stop()
            for name, options, body in _FORMULA_CELL.findall(xml):
                yield row, column_of(name), Cell(options, body)

    @cached_property
    def masters(self) -> dict[str, tuple[int, int, str]]:
        """The row, column and text of the cell that spells out each shared formula."""
        return {
            cell.formula_options["si"]: (row, column, self.formula(row, column, cell))
            for row, column, cell in self.formulas("ref=")
            if "si" in cell.formula_options and "ref" in cell.formula_options and "</f>" in cell.body
            if "></f>" not in cell.body
        }

    def unshare(self) -> None:
        """Give each cell of a shared formula its own, so that they can part ways."""
        for row in [row for row, xml in self.rows.items() if "shared" in xml] if self.masters else ():
            cells = self.cells(row)
            for column, cell in cells.items():
                if cell.formula_options.get("t") == "shared":
                    cells[column] = cell.with_formula(self.formula(row, column, cell))
            self.rows[row] = row_xml(row, cells)
            self.changed = True
        self.masters = {}

    def merged(self) -> list[Area]:
        return [area(attributes(xml)["ref"]) for xml in self.frame.inner("mergeCells")]

    def fit_dimension(self) -> None:
        """Some readers stop at the size that a sheet declares."""
        if (declared := self.frame.first("dimension")) and self.rows:
            old = area(attributes(declared)["ref"])
            right = max(old.columns[1], max((column for _, column in self.edited), default=1))
            top, bottom = min(old.rows[0], min(self.rows)), max(self.rows)
            left = min(old.columns[0], min((column for _, column in self.edited), default=right))
            if (top, bottom, left, right) != (*old.rows, *old.columns):
                self.set(
                    "dimension", [element("dimension", ref=f"{address(top, left)}:{address(bottom, right)}")]
                )


def row_xml(row: int, cells: dict[int, Cell]) -> str:
    return "".join(
        f'<c r="{letters(column)}{row}"{options}>{body}</c>'
        if body
        else f'<c r="{letters(column)}{row}"{options}/>'
        for column, (options, body) in sorted(cells.items())
        if body or options
    )


def _addressed(data: str) -> str:
    """The format lets rows and cells leave out their address, or give it late."""
    if not re.search(r'<(?:row(?! r="[0-9])|c(?! r="[A-Z]))[\s/>]', data):
        return data
    row = column = 0

    def placed(tag: re.Match[str]) -> str:
        nonlocal row, column
        check_stop()
        given = attributes(tag[2] or "").get("r")
        if tag[1] == "row":
            row, column = int(given) if given else row + 1, 0
        else:
            column = area(given).first.column if given else column + 1
        place = row if tag[1] == "row" else address(row, column)
        return f'<{tag[1]} r="{place}"{with_attributes(tag[2] or "", r=None)}{tag[3]}>'

    return _ANY_START.sub(placed, data)
