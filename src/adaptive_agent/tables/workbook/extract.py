"""A copy of a workbook with only what some formulas need.

formualizer refuses a whole package for any markup that it has doubts about, however far from a formula.
"""

import re

from .book import ORDER, Book, Name, Tab, content_type, link_id
from .markup import attributes, element
from .package import OFFICE, Link
from .sheet import Cell, row_xml

_SHARED_PARTS = {"styles": "styles", "sharedStrings": "sharedStrings", "sheetMetadata": "metadata"}


def extract(
    book: Book, rows: dict[Tab, set[int]], instead: dict[tuple[Tab, int, int], Cell], formulas: str
) -> bytes:
    """It has the same sheets, these `rows`, and the names and tables that the text `formulas` mentions."""
    book.flush()
    copy, names = Book(), _names_used(book, formulas)
    text = " ".join([formulas, *(name.formula for name in names)]).lower()
    tabs = {tab: copy.add_tab(tab.name) for tab in book.tabs}
    copy.names = [Name(name.name, name.formula, name.tab and tabs[name.tab], {}) for name in names]
    copy.node.put("workbookPr", [element("workbookPr", date1904=int(book.epoch.year == 1904))], ORDER)
    for kind, name in _SHARED_PARTS.items():
        for part in book.package.targets(book.part, kind):
            own = copy.package.add(f"xl/{name}.xml", book.package.text(part), content_type(kind))
            copy.package.link(copy.part, Link("", f"{OFFICE}/{kind}", own))
    if re.search(r"\[[0-9]+\]", text):
        _link_workbooks(book, copy)
    changed: dict[Tab, dict[int, dict[int, Cell]]] = {}
    for (tab, row, column), cell in instead.items():
        changed.setdefault(tab, {}).setdefault(row, {})[column] = cell
    for tab, sheet in book.sheets():
        kept = {n: sheet.rows[n] for n in rows[tab]}
        kept |= {n: row_xml(n, sheet.cells(n) | new) for n, new in changed.get(tab, {}).items()}
        frame = f"{sheet.frame.start}<sheetData/>{_tables(book, tab, copy, tabs[tab], text)}</worksheet>"
        copy.package.write(tabs[tab].link.target, sheet.xml(kept, frame))
    copy.flush()
    return copy.package.packed(quickly=True)


def _names_used(book: Book, formulas: str) -> list[Name]:
    used: dict[int, Name] = {}
    text = formulas.lower()
    while more := [n for n in book.names if id(n) not in used and _mentions(text, n.name)]:
        used |= {id(name): name for name in more}
        text = " ".join(name.formula for name in more).lower()
    return list(used.values())


def _mentions(text: str, name: str) -> bool:
    return name.lower() in text or "indirect(" in text


def _linked(name: str, link: str) -> str:
    return element(name, **{"xmlns:r": OFFICE, "r:id": link})


def _link_workbooks(book: Book, copy: Book) -> None:
    links = {link.id: link for link in book.package.links(book.part)}
    used = (links[link_id(attributes(xml))] for xml in book.node.inner("externalReferences"))
    ids = [copy.package.link(copy.part, copy.package.adopt(book.package, link)) for link in used]
    body = "".join(_linked("externalReference", one) for one in ids)
    copy.node.put("externalReferences", [element("externalReferences", body)] * bool(body), ORDER)


def _tables(book: Book, tab: Tab, copy: Book, own: Tab, text: str) -> str:
    ids = []
    for xml in map(book.package.text, book.package.targets(tab.link.target, "table")):
        if _mentions(text, attributes(xml).get("displayName", "")):
            part = copy.package.add("xl/tables/table1.xml", xml, content_type("table"))
            ids.append(copy.package.link(own.link.target, Link("", f"{OFFICE}/table", part)))
    return element("tableParts", "".join(_linked("tablePart", one) for one in ids), count=len(ids)) * bool(
        ids
    )
