"""Remove and insert rows and columns, and rename sheets, so that everything that refers to them follows."""

import re
from collections.abc import Callable, Iterator
from itertools import count, groupby

from .book import Book, Tab
from .markup import Node, attributes, decoded, element, escape, unescape, with_attributes
from .references import (
    LAST_COLUMN,
    Area,
    Moves,
    Reordering,
    area,
    followed,
    letters,
    mentions,
    quoted,
    rewritten,
    with_sheet_renamed,
)
from .sheet import Sheet, row_xml

# Is given a formula, the name of the sheet that it stands on or "", and its row or 0.
Rewrite = Callable[[str, str, int], str]
FORMULA_TEXT = re.compile(
    r"(<(?:\w+:)?(?:f|formula[12]?|calculatedColumnFormula|totalsRowFormula)(?:\s[^<>]*)?(?<!/)>)([^<]+)"
)
# Elements that belong to some cells, and go when those do.
_PLACED = re.compile(
    r"<((?:\w+:)?(?:mergeCell|hyperlink|dataValidation|conditionalFormatting|sparkline|comment|threadedComment"
    r"|ignoredError|protectedRange|autoFilter|sortState))(?:\s[^<>]*?)?(?:/>|>.*?</\1>)",
    re.DOTALL,
)
PLACE_TEXT = re.compile(r'(\s(?:sq)?ref="|<\w+:sqref>)([^"<]+)')
_COUNTED = ("mergeCells", "hyperlinks", "dataValidations", "ignoredErrors", "protectedRanges")
_EMPTY_LIST = re.compile(r"<(\w+:(?:dataValidations|conditionalFormattings))(?:\s[^<>]*)?></\1>")
_ANCHOR = re.compile(r"(<(?:\w+:)?(row|col|Row|Column)>)([0-9]+)(?=<)")
_SOURCE = re.compile(r"<worksheetSource\b[^<>]*>")
_POSITIONAL = re.compile(r"ROW\(|COLUMN\(|CELL\(", re.IGNORECASE)


def restructure(book: Book, tab: Tab, rows: Moves, columns: Moves) -> None:
    if not rows and not columns:
        return
    sheet, package, name = book.sheet(tab), book.package, tab.name.lower()

    def follow(formula: str, home: str, row: int) -> str:
        def change(target: str, old: Area) -> Area | None:
            if (target or home).lower() != name:
                return old
            # A running total ends in its own row, which is not to say that it covers the table.
            running = home.lower() == name and row == old.last.row and not old.last.fixed_row
            return followed(old, rows, columns, grow=not running)

        return rewritten(formula, change)

    _rewrite_formulas(book, follow, tab)
    _move_cells(sheet, rows, columns)
    _move_frame(sheet, rows, columns)
    for link in package.links(tab.link.target):
        if link.target in package and (move := _MOVERS.get(link.kind)):
            old = package.text(link.target) if link.kind != "vmlDrawing" else None
            text = old or package.read(link.target).decode("latin-1")
            if (new := move(text, rows, columns)) != text:
                package.write(link.target, new if old else new.encode("latin-1"))


def rename_tab(book: Book, tab: Tab, new: str | None) -> None:
    """With None, the sheet is removed."""
    old = tab.name
    _rewrite_formulas(book, lambda formula, home, row: with_sheet_renamed(formula, old, new), tab)
    if new is None:
        book.remove_tab(tab)
    else:
        tab.name, tab.xml = new, with_attributes(tab.xml, name=new)


def parts_with_formulas(book: Book) -> Iterator[tuple[Tab, str, str]]:
    """Each chart and table: its sheet, its kind and its part."""
    for tab in book.tabs:
        yield from ((tab, "table", part) for part in book.package.targets(tab.link.target, "table"))
        for drawing in book.package.targets(tab.link.target, "drawing"):
            yield from ((tab, "chart", part) for part in book.package.targets(drawing, "chart"))


def _rewrite_formulas(book: Book, rewrite: Rewrite, about: Tab | None) -> None:
    """`about` is the only sheet whose references can change, if there is one."""

    def inside(xml: str, home: str) -> str:
        def replaced(found: re.Match[str]) -> str:
            new = rewrite(old := unescape(found[2]), home, 0)
            return found[0] if new == old else found[1] + escape(new)

        return FORMULA_TEXT.sub(replaced, xml)

    for tab, sheet in book.sheets():
        if about in (None, tab) or any("!" in xml for xml in sheet.rows.values()):
            _rewrite_cells(sheet, tab.name, rewrite)
        children = [(name, inside(xml, tab.name)) for name, xml in sheet.frame.children]
        sheet.changed |= children != sheet.frame.children
        sheet.frame.children = children
    for name in book.names:
        name.formula = rewrite(name.formula, "", 0)
    for tab, _, part in parts_with_formulas(book):
        if (new := inside(old := book.package.text(part), tab.name)) != old:
            book.package.write(part, new)
    for part in book.package.targets(book.part, "pivotCacheDefinition"):
        new = _SOURCE.sub(lambda found: _pivot_source(found[0], rewrite), old := book.package.text(part))
        if new != old:
            book.package.write(part, new)


def _pivot_source(xml: str, rewrite: Rewrite) -> str:
    given = attributes(xml)
    if "ref" in given and "sheet" in given:
        for sheet, place in mentions(rewrite(f"{quoted(given['sheet'])}!{given['ref']}", "", 0)):
            if isinstance(place, Area):
                return with_attributes(xml, sheet=sheet, ref=place)
    return xml


def _rewrite_cells(sheet: Sheet, home: str, rewrite: Rewrite) -> None:
    found = [(row, column, sheet.formula(row, column, cell)) for row, column, cell in sheet.formulas()]
    changed: dict[int, dict[int, str]] = {}
    for row, column, old in found:
        if (new := rewrite(old, home, row)) != old:
            changed.setdefault(row, {})[column] = new
            if _sizes(new) != _sizes(old):
                sheet.edited.add((row, column))
    if changed:
        sheet.unshare()
    for row, formulas in changed.items():
        cells = sheet.cells(row)
        sheet.rows[row] = row_xml(row, cells | {c: cells[c].with_formula(new) for c, new in formulas.items()})
        sheet.changed = True


def _sizes(formula: str) -> list[tuple[int, int]]:
    areas = (place for _, place in mentions(formula) if isinstance(place, Area))
    return [(one.rows[1] - one.rows[0], one.columns[1] - one.columns[0]) for one in areas]


def _move_cells(sheet: Sheet, rows: Moves, columns: Moves) -> None:
    reordered = isinstance(rows, Reordering) or isinstance(columns, Reordering)
    if not (rows.removed or rows.inserted or columns or reordered):
        return
    sheet.unshare()
    edited = {(rows.near(row), columns.near(column)) for row, column in sheet.edited}
    moved: dict[int, str] = {}
    for old, xml in sheet.rows.items():
        if (new := rows.at(old)) is None:
            edited.update((rows.near(old), columns.near(column)) for column in sheet.cells(old))
        elif columns or "ref=" in xml or _POSITIONAL.search(xml):
            cells = {}
            for column, cell in sheet.cells(old).items():
                if (place := columns.at(column)) is None or _POSITIONAL.search(cell.formula_xml):
                    edited.add((new, columns.near(column)))
                if place:
                    cells[place] = cell._replace(body=_placed(cell.body, rows, columns, grow=False))
            moved[new] = row_xml(new, cells)
        else:
            moved[new] = xml if new == old else re.sub(r'(<c r="[A-Z]+)[0-9]+', rf"\g<1>{new}", xml)
    sheet.rows, sheet.edited = moved, edited
    for row in moved if reordered else ():  # a lookup may now find something else first
        edited.update((row, c) for c in sheet.cells(row) if rows.near(row) != row or columns.near(c) != c)
    sheet.row_attributes = {
        new: with_attributes(options, spans=None) if columns else options
        for old, options in sheet.row_attributes.items()
        if (new := rows.at(old))
    }
    sheet.changed = sheet.formulas_moved = True


def _placed(xml: str, rows: Moves, columns: Moves, *, grow: bool = True) -> str:
    """With each `ref` and `sqref` followed. Empty if one of them has nothing left."""
    gone = False

    def replaced(found: re.Match[str]) -> str:
        nonlocal gone
        places = [
            followed(
                area(text), rows, columns, grow=grow, widen=xml.startswith(("<mergeCell", "<autoFilter"))
            )
            for text in found[2].split()
        ]
        gone |= not any(places)
        return found[1] + " ".join(str(place) for place in places if place)

    new = PLACE_TEXT.sub(replaced, xml)
    return "" if gone else new


def _move_places(xml: str, rows: Moves, columns: Moves) -> str:
    def moved(found: re.Match[str]) -> str:
        if found[1] != "mergeCell":
            return _placed(found[0], rows, columns)
        new = _placed(found[0], rows, columns, grow=False)
        return "" if re.search(r'"(\w+):\1"', new) else new

    return _PLACED.sub(moved, xml)


def _move_frame(sheet: Sheet, rows: Moves, columns: Moves) -> None:
    children = []
    for name, xml in sheet.frame.children:
        new = _move_widths(xml, columns) if name == "cols" else _move_places(xml, rows, columns)
        if new != xml and name in (*_COUNTED, "cols"):
            left = len(Node(new).children)
            new = "" if not left else with_attributes(new, count=left) if "count" in attributes(new) else new
        children.append((name, _move_anchors(_EMPTY_LIST.sub("", new), rows, columns)))
    sheet.changed |= children != sheet.frame.children
    sheet.frame.children = [child for child in children if child[1]]


def _move_widths(xml: str, columns: Moves) -> str:
    if not columns:
        return xml
    by_column = {
        new: one
        for _, one in Node(xml).children
        for old in range(int(attributes(one)["min"]), min(int(attributes(one)["max"]), LAST_COLUMN) + 1)
        if (new := columns.at(old)) and new <= LAST_COLUMN
    }
    runs = groupby(enumerate(sorted(by_column)), lambda item: (item[1] - item[0], by_column[item[1]]))
    spans = ((one, [column for _, column in run]) for (_, one), run in runs)
    return element("cols", "".join(with_attributes(one, min=run[0], max=run[-1]) for one, run in spans))


def _move_anchors(xml: str, rows: Moves, columns: Moves) -> str:
    def moved(found: re.Match[str]) -> str:
        moves = rows if found[2].lower() == "row" else columns
        return f"{found[1]}{moves.near(int(found[3]) + 1) - 1}"

    return _ANCHOR.sub(moved, xml)


def _move_note_boxes(xml: str, rows: Moves, columns: Moves) -> str:
    def kept(shape: re.Match[str]) -> str:
        at = {found[2]: int(found[3]) + 1 for found in _ANCHOR.finditer(shape[0])}
        gone = "Row" in at and not (rows.at(at["Row"]) and columns.at(at.get("Column", 1)))
        return "" if gone else _move_anchors(shape[0], rows, columns)

    return re.sub(r"<(\w+):shape\s.*?</\1:shape>", kept, xml, flags=re.DOTALL)


def _move_table(xml: str, rows: Moves, columns: Moves) -> str:
    node = Node(_move_places(xml, rows, columns))
    old = area(attributes(node.start)["ref"])
    if not (new := followed(old, rows, columns, widen=True)):
        raise ValueError("an Excel table would be left with no cells")
    if new.rows[0] == new.rows[1]:  # Excel insists on one row under the header
        new = new._replace(last=new.last._replace(row=new.rows[0] + 1))
    node.start = with_attributes(node.start, ref=new)
    if columns:
        places = {columns.at(n): one for n, one in enumerate(node.inner("tableColumns"), old.columns[0])}
        _set_columns(node, [places.get(n, "") for n in range(new.columns[0], new.columns[1] + 1)])
        node.children = [
            (name, re.sub(r"<filterColumn\b.*</filterColumn>", "", x)) for name, x in node.children
        ]
    return str(node)


def _set_columns(table: Node, columns: list[str]) -> None:
    """An empty one is new, and is named later."""
    ids = count(max(int(attributes(one).get("id", 0)) for one in columns) + 1)
    body = "".join(one or element("tableColumn", id=next(ids), name="") for one in columns)
    table.put("tableColumns", [element("tableColumns", body, count=len(columns))], ("tableColumns",))


def _move_pivot(xml: str, rows: Moves, columns: Moves) -> str:
    return re.sub(r"<location\s[^<>]*>", lambda at: _placed(at[0], rows, columns, grow=False) or at[0], xml)


_MOVERS: dict[str, Callable[[str, Moves, Moves], str]] = {
    "comments": _move_places,
    "threadedComment": _move_places,
    "drawing": _move_anchors,
    "vmlDrawing": _move_note_boxes,
    "table": _move_table,
    "pivotTable": _move_pivot,
}


def fit_tables(book: Book, tab: Tab, headed: set[int]) -> None:
    """Name the columns of Excel's tables after their header cells, and take in new ones at their right.

    `headed` are the columns whose header was written.
    """
    sheet = book.sheet(tab)
    for part in book.package.targets(tab.link.target, "table"):
        node = Node(old := book.package.text(part))
        given, columns = attributes(node.start), node.inner("tableColumns")
        if given.get("headerRowCount") == "0":
            continue
        place = area(given["ref"])
        header, (left, right) = sheet.cells(place.rows[0]), place.columns
        while left + len(columns) in headed.intersection(header):
            columns.append("")
        if not headed.intersection(range(left, left + len(columns))):
            continue
        _set_columns(node, columns)
        columns = node.inner("tableColumns")
        for index, xml in enumerate(columns):
            if left + index in headed.intersection(header):
                columns[index] = _renamed_column(book, given, xml, book.text(header[left + index]))
        _set_columns(node, columns)
        last = letters(left + len(columns) - 1)
        new = re.sub(rf'(\sref="{place.first}:){letters(right)}(?=[0-9])', rf"\g<1>{last}", str(node))
        if new != old:
            book.package.write(part, new)


def _renamed_column(book: Book, table: dict[str, str], xml: str, new: str) -> str:
    old = decoded(escape(attributes(xml)["name"]))
    if old and old != new:
        spelled, name = re.sub(r"[\[\]#']", r"'\g<0>", new), table.get("displayName", "")

        def rename(formula: str, home: str, row: int) -> str:
            return formula.replace(f"[{old}]", f"[{spelled}]") if f"{name}[" in formula else formula

        _rewrite_formulas(book, rename, None)
    return with_attributes(xml, name=new.replace("\n", "_x000a_"))
