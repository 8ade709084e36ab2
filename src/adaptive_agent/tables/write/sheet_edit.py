"""Change the cells of a sheet that differ from the rows given, and nothing else."""

from typing import Any

from ..notes import Notes, show
from ..read.delimited import Quoted
from ..read.stored import Stored
from ..workbook.book import Book, Tab
from ..workbook.calculation import Gap, recalculate
from ..workbook.markup import attributes, element, with_attributes
from ..workbook.moving import fit_tables
from ..workbook.references import Area, address, copied, mentions
from ..workbook.sheet import Cell, Place
from .report import check_size, column_xml, fitting_width, sheet_value
from .revision import Revision
from .sheet_layout import SheetLayout
from .spelling import Speller, is_dressed


class SheetEdit:
    def __init__(self, book: Book, tab: Tab, revision: Revision, speller: Speller, notes: Notes) -> None:
        self._book, self._tab, self._revision, self._speller, self._notes = (
            book,
            tab,
            revision,
            speller,
            notes,
        )
        self._sheet, self._columns = book.sheet(tab), revision.columns
        # Values given for cells that have a formula, which may well come to the same.
        self._contested: dict[Place, Any] = {}
        self._overruled: dict[Place, Any] = {}

    def apply(self) -> Gap | None:
        revision, sheet = self._revision, self._sheet
        self._layout = layout = SheetLayout(self._book, self._tab, revision)
        check_size(max([0, *layout.rows, *sheet.rows]), max(layout.columns.values()))
        self._write_header()
        for j, changes in revision.changes.items():
            self._change(layout.rows[j], changes, j)
        model = layout.rows[next(iter(revision.pairs))] if revision.pairs else 0
        for j, number in enumerate(layout.rows) if len(revision.pairs) < len(layout.rows) else ():
            if j in revision.pairs:
                model = number
            else:
                self._add(number, revision.rows[j], model)
        if layout.total:
            revision.note_total(self._typed(layout.total), self._notes)
        if self._columns.cleaning.trim:
            self._trim()
        gap = recalculate(self._book)
        return recalculate(self._book) if self._settle() else gap

    def _write_header(self) -> None:
        layout, sheet = self._layout, self._sheet
        for name, index in self._columns.renamed():
            column = layout.columns[name]
            if index is None:
                self._dress_column(column, name)
            if layout.header:
                title = self._book.cell(sheet_value(Quoted(name)), sheet.cell(layout.header, column).style)
                sheet.put(layout.header, {column: title})
        fit_tables(self._book, self._tab, {layout.columns[name] for name, _ in self._columns.renamed()})

    def _dress_column(self, column: int, name: Any) -> None:
        """Like its neighbour, but for the format of numbers."""
        layout, sheet, styles = self._layout, self._sheet, self._book.styles
        for row in filter(None, (layout.header, *layout.rows, layout.total)):
            cells = sheet.cells(row)
            style = cells.get(column - 1, cells.get(column + 1, Cell())).style
            if style and column not in cells:
                sheet.put(row, {column: Cell().styled(styles.with_format(style, 0))})
        widths = sheet.frame.inner("cols")
        if not any(int(tag["min"]) <= column <= int(tag["max"]) for tag in map(attributes, widths)):
            values = [sheet_value(dict.get(row, name)) for row in self._revision.rows[:200]]
            widths.append(column_xml(column, fitting_width(name, values)))
            sheet.set(
                "cols",
                [element("cols", "".join(sorted(widths, key=lambda xml: int(attributes(xml)["min"]))))],
            )

    def _change(self, number: int, changes: dict[Any, Any], j: int) -> None:
        cells, new = self._sheet.cells(number), {}
        origin = self._revision.origins[self._revision.pairs[j]]
        for name, value in changes.items():
            column, index = self._layout.columns[name], self._columns.places.get(name)
            old = cells.get(column, Cell())
            if old.has_formula:
                self._contested[number, column] = value
            else:
                like = origin.cells[index] if index is not None else ""
                new[column] = self._book.cell(self._value(name, value, like), old.style)
        self._sheet.put(number, new)

    def _value(self, name: Any, value: Any, like: str) -> Any:
        """`like` is the cell that it replaces. Text such as "45%" or "007" is followed by text."""
        index = self._columns.places.get(name)
        self._speller.note_infinite(value)
        if index is None or name in self._columns.cleaning.columns or not like or type(like) is Stored:
            return sheet_value(value)
        column = self._columns.source.columns[index]
        if column.kind == "text" and isinstance(value, str):
            return sheet_value(Quoted(value))
        if (
            column.kind == "number"
            and type(value) in (int, float)
            and column.unit
            and is_dressed(like, value)
        ):
            return sheet_value(Quoted(self._speller.new(value, index)))
        return sheet_value(value)

    def _add(self, number: int, row: dict[Any, Any], model: int) -> None:
        """With the formats and formulas of the row `model`."""
        sheet, new = self._sheet, {}
        above, present = sheet.cells(model), sheet.cells(number)
        values = dict(zip(self._columns.names, self._speller.sheet_values(row), strict=True))
        for name, column in self._layout.columns.items():
            like = above.get(column) or present.get(column, Cell())
            formula = sheet.formula(model, column, like) if column in above else ""
            if "[" in formula or any(isinstance(what, Area) for _, what in mentions(formula)):
                array = (
                    {"t": "array", "ref": address(number, column)}
                    if like.formula_options.get("t") == "array"
                    else {}
                )
                new[column] = like.emptied().with_formula(copied(formula, number - model), **array)
                if dict.get(row, name) is not None:
                    self._overruled[number, column] = row[name]
            else:
                new[column] = self._book.cell(sheet_value(values[name]), like.style)
        if options := sheet.row_attributes.get(model):
            sheet.row_attributes.setdefault(number, with_attributes(options, hidden=None, spans=None))
        sheet.put(number, new)

    def _typed(self, number: int) -> list[str]:
        """A row's cells in the order in which they were read, but for formulas."""
        at = {index: self._layout.columns[name] for name, index in self._columns.places.items()}
        cells = (
            self._sheet.cell(number, at.get(index, 0)) for index in range(len(self._columns.source.names))
        )
        return ["" if cell.has_formula else self._book.text(cell) for cell in cells]

    def _trim(self) -> None:
        book, layout = self._book, self._layout
        for number in (layout.header, *layout.rows):
            cells = self._sheet.cells(number)
            texts = {
                c: book.value(cells[c])
                for c in layout.columns.values()
                if c in cells and not cells[c].has_formula
            }
            padded = {
                c: text.strip() for c, text in texts.items() if isinstance(text, str) and text != text.strip()
            }
            self._sheet.put(number, {c: book.cell(text, cells[c].style) for c, text in padded.items()})
        fit_tables(book, self._tab, set(layout.columns.values()))

    def _settle(self) -> bool:
        """Replace the formulas that do not come to what was given for them. Tells whether there are any."""
        for place, value in self._overruled.items():
            if not self._comes_to(place, value):
                self._notes.add(
                    "filled", f"{address(*place)} takes the formula of the row above, not {show(value)}."
                )
        differing = {
            place: value for place, value in self._contested.items() if not self._comes_to(place, value)
        }
        for (row, column), value in differing.items():
            self._sheet.put(
                row, {column: self._book.cell(sheet_value(value), self._sheet.cell(row, column).style)}
            )
            advice = "To keep a formula, leave its cell as it was read."
            self._notes.add(
                "formula", f"The formula in {address(row, column)} is replaced by {show(value)}.", advice
            )
        return bool(differing)

    def _comes_to(self, place: Place, given: Any) -> bool:
        book = self._book
        result, wanted = book.value(self._sheet.cell(*place)), book.value(book.cell(sheet_value(given)))
        if type(result) is float and type(wanted) is float:
            return abs(result - wanted) <= 1e-9 * abs(wanted) or round(result, 2) == wanted
        return (result or None) == (wanted or None)
