"""Carry an edit that was made with openpyxl over to the original package.

openpyxl drops what it does not know and respells the rest. So the original is put through it once more,
with no edit. Whatever differs between that baseline and the tool's file is what the tool meant, and only
that is applied to the original.
"""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator

from ..pairing import in_order, pair
from . import book as books
from .book import Book, Name, Tab
from .grafting import graft_frame
from .markup import attributes, with_attributes
from .matching import created, match_tabs
from .moving import rename_tab, restructure
from .references import BROKEN, Moves, shape
from .sheet import Cell, Sheet

_WORKBOOK_SETTINGS = ("workbookProtection", "bookViews")


def is_by_openpyxl(data: bytes) -> bool:
    """It always writes its parts in this order, whatever their content says."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        names = archive.namelist()
    return names[:2] == ["docProps/app.xml", "docProps/core.xml"] and names[-1] == "[Content_Types].xml"


def carried(original: bytes, edited: Book) -> Book | None:
    """None if `edited` was not made from `original`, or if some of the edit cannot be carried."""
    book = Book(original)
    dated = "docProps/core.xml" in book.package and created(book)  # openpyxl looks nowhere else
    if dated and dated != created(edited):
        return None
    base = Book(_resaved(original, macros="macroEnabled" in edited.package.content_type(edited.part)))
    styles = range(len(base.styles.lists["cellXfs"]))
    alike = dated or all(base.styles.look(s) == edited.styles.look(s) for s in styles)
    tabs = match_tabs(base, edited)
    if not alike or not any(was and now for was, now in tabs) or base.epoch != edited.epoch:
        return None
    for follow in (True, False):
        known = _broken(book := Book(original))
        _Merge(book, base, edited, follow=follow).apply(tabs)
        # A reference to a removed row is left as it is, for a person to judge, rather than made an error.
        if _broken(book) <= known:
            break
    return book


def _resaved(data: bytes, *, macros: bool) -> bytes:
    import openpyxl  # type: ignore[import-untyped,unused-ignore]

    with warnings.catch_warnings(action="ignore"):
        openpyxl.load_workbook(io.BytesIO(data), keep_vba=macros).save(buffer := io.BytesIO())
    return buffer.getvalue()


def _broken(book: Book) -> int:
    return sum(
        BROKEN in cell.formula_xml for _, sheet in book.sheets() for *_, cell in sheet.formulas(BROKEN)
    )


class _Merge:
    def __init__(self, book: Book, base: Book, edited: Book, *, follow: bool) -> None:
        self._book, self._base, self._edited, self._follow = book, base, edited, follow
        self._styles: dict[int, int] = {}

    def apply(self, tabs: list[tuple[Tab | None, Tab | None]]) -> None:
        book = self._book
        own = {was: book.tab(was.name) for was, _ in tabs if was}
        unseen = [one for one in book.tabs if one not in own.values()]  # of a kind that openpyxl skips
        kept = {now: (was, mine) for was, now in tabs if was and now and (mine := own[was])}
        rows = {now: self._moves(was, now) for now, (was, _) in kept.items()}
        for now, (_, moved) in kept.items():
            restructure(book, moved, rows[now], Moves())
        for old, new in reversed(tabs):
            if old and (renamed := own[old]) and (not new or new.name != old.name):
                rename_tab(book, renamed, new.name if new else None)
        order: list[Tab] = []
        for now in self._edited.tabs:
            was, tab = kept[now] if now in kept else (None, self._added(now))
            if now.state != (was.state if was else "visible"):
                tab.xml = with_attributes(tab.xml, state=now.state)
            if now.has_cells:
                self._merge_cells(tab, was, now, rows.get(now) or Moves())
                graft_frame((book, tab), (self._base, was), (self._edited, now), self._style)
            order.append(tab)
        book.tabs = order + unseen
        self._merge_names(dict(zip(self._edited.tabs, order, strict=True)), own)
        self._merge_settings()

    def _added(self, now: Tab) -> Tab:
        link = None if now.has_cells else self._book.package.adopt(self._edited.package, now.link)
        return self._book.add_tab(now.name, link)

    def _moves(self, was: Tab, now: Tab) -> Moves:
        """Rows that were removed, or inserted. Anything less plain is carried cell by cell."""
        before, after = _keys(self._base, was), _keys(self._edited, now)
        if not self._follow or len(before) == len(after):
            return Moves()
        pairs = pair(before, after)
        steady = in_order(pairs)
        removed, inserted, last = list[int](), list[int](), (-1, -1)
        for j, i in steady:
            surplus = (i - last[1]) - (j - last[0])
            removed += range(i - surplus + 1, i + 1)
            inserted += [i] * -surplus
            last = j, i
        return Moves() if len(steady) < len(pairs) or (removed and inserted) else Moves(removed, inserted)

    def _merge_cells(self, tab: Tab, was: Tab | None, now: Tab, moves: Moves) -> None:
        sheet, edited = self._book.sheet(tab), self._edited.sheet(now)
        base = self._base.sheet(was) if was else Sheet("<worksheet><sheetData/></worksheet>")
        came = {moved: row for row in base.rows if (moved := moves.at(row))}
        for row in sorted(came.keys() | edited.rows.keys()):
            before, after = base.cells(came.get(row, 0)), edited.cells(row)
            present, changes = sheet.cells(row), {}
            for column in before.keys() | after.keys():
                old, new = before.get(column, Cell()), after.get(column, Cell())
                cell = present.get(column, Cell())
                if _content(self._base, old) != _content(self._edited, new):
                    cell = self._imported(new, edited.formula(row, column, new)).styled(cell.style)
                if self._base.styles.look(old.style) != self._edited.styles.look(new.style):
                    cell = cell.styled(self._style(new.style))
                changes[column] = cell
            sheet.put(row, changes)
            # openpyxl leaves heights where they were when it moves rows.
            options = attributes(edited.row_attributes.get(row, ""))
            if options != attributes(base.row_attributes.get(row, "")):
                options |= {"s": str(self._style(int(options["s"])))} if "s" in options else {}
                sheet.rows.setdefault(row, "")
                sheet.row_attributes[row], sheet.changed = with_attributes("", **options), True

    def _imported(self, cell: Cell, formula: str) -> Cell:
        if cell.has_formula:
            return (
                Cell(body=cell.formula_xml).with_formula(formula)
                if "r1" not in cell.formula_options
                else cell
            )
        if cell.type == "s" and cell.stored:
            return Cell(' t="inlineStr"', f"<is>{self._edited.strings[int(cell.stored)]}</is>")
        return Cell().with_result(cell) if cell.body else Cell()

    def _style(self, style: int) -> int:
        """The original's own, where it has one, since openpyxl does not know every setting of a style."""
        if style not in self._styles:
            look, base = self._edited.styles.look(style), self._base.styles
            known = range(min(len(base.lists["cellXfs"]), len(self._book.styles.lists["cellXfs"])))
            own = next((s for s in (style, *known) if s in known and base.look(s) == look), None)
            self._styles[style] = self._book.styles.add(look) if own is None else own
        return self._styles[style]

    def _merge_names(self, tabs: dict[Tab, Tab], own: dict[Tab, Tab | None]) -> None:
        before = {(name.name, name.tab and own[name.tab]): name.formula for name in self._base.names}
        after = {(name.name, name.tab and tabs[name.tab]): name for name in self._edited.names}
        differing = {
            key for key in before | after if key not in after or before.get(key) != after[key].formula
        }
        self._book.names = [name for name in self._book.names if (name.name, name.tab) not in differing]
        for (name, tab), new in after.items():
            if (name, tab) in differing:
                self._book.names.append(Name(name, new.formula, tab, new.options))
                for _, sheet in self._book.sheets():
                    sheet.edited.update((row, column) for row, column, _ in sheet.formulas(name))

    def _merge_settings(self) -> None:
        book, base, edited = self._book, self._base, self._edited
        for name in _WORKBOOK_SETTINGS:
            if base.node.all(name) != edited.node.all(name):
                book.node.put(name, edited.node.all(name), books.ORDER)
        formats = book.styles.lists["dxfs"]
        if len(edited.styles.lists["dxfs"]) > len(base.styles.lists["dxfs"]):
            formats += edited.styles.lists["dxfs"][len(formats) :]
        before, after = (_properties(one) for one in (base, edited))
        for part in book.package.targets("", "core-properties") if before != after else ():
            book.package.write(part, edited.package.read("docProps/core.xml"))


def _properties(book: Book) -> str:
    return re.sub(r"(?<=>)[0-9TZ:-]{19,20}(?=<)", "", book.package.text("docProps/core.xml"))


def _content(book: Book, cell: Cell) -> object:
    if cell.type == "s" and cell.stored:
        return book.strings[int(cell.stored)]
    return cell.body and (cell.type, cell.body)


def _keys(book: Book, tab: Tab) -> list[tuple[str, ...]]:
    def keys(row: int) -> Iterator[str]:
        cells = {column: cell for column, cell in sheet.cells(row).items() if cell.body}
        for cell in (cells.get(column, Cell()) for column in range(1, max(cells, default=0) + 1)):
            yield shape(cell.formula_xml) or book.text(cell)

    sheet = book.sheet(tab)
    last = max((row for row, xml in sheet.rows.items() if "</c>" in xml), default=0)
    return [tuple(keys(row)) for row in range(1, last + 1)]
