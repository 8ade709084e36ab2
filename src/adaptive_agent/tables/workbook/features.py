"""What a workbook holds beside its cells, in the words that its owner would use."""

import re
from collections import Counter
from collections.abc import Iterator

from .book import Book, Tab
from .markup import Node, attributes, tags, unescape
from .moving import FORMULA_TEXT, PLACE_TEXT, parts_with_formulas
from .references import address

_PARTS = {
    "charts": r"/chart(?:Ex)?[0-9]*\.xml",
    "pictures": r"(?:^|/)media/",
    "pivot tables": r"/pivotTable[0-9]*\.xml",
    "macros": r"vbaProject\.bin|/macrosheets/",
    "Power Pivot data model": r"(?:^|/)model/",
    "slicers and timelines": r"/(?:slicers|timelines)/",
    "threaded comments": r"/threadedComments/",
    "queries and data connections": r"connections\.xml|/queryTables/",
    "Power Query or other custom data": r"^customXml/item[0-9]",
    "links to other workbooks": r"/externalLinks/",
    "buttons and form controls": r"/(?:ctrlProps|activeX)/",
    "embedded files": r"/embeddings/",
    "pictures or linked data in cells": r"/richData/",
    "SmartArt": r"/diagrams/",
    "digital signature": r"^_xmlsignatures/",
    "sensitivity label": r"^docMetadata/",
}
# Parts that every library writes anew, or that come and go with the ones above.
_ROUTINE = re.compile(
    r"^docProps/|^customXml/|^\[|\.psmdcp$|(?:^|/)(?:workbook|styles|sharedStrings|calcChain|metadata|comments?|sheet)[0-9]*\.xml"
    r"|/(?:worksheets|chartsheets|theme|drawings|charts|tables|printerSettings|pivotCache|persons|\w+Caches)/",
    re.IGNORECASE,
)
_FRAGILE = {
    "text boxes and shapes": r"<(?:\w+:)?(?:sp|cxnSp)[\s>]",
    "sparklines": r"<\w+:sparklineGroup[\s>]",
}
# What an edit may well be meant to remove.
_ORDINARY = {
    "validation rules": r"<(?:\w+:)?dataValidation\s",
    "conditional formats": r"<(?:\w+:)?cfRule\s",
    "merged cells": r"<mergeCell\s",
    "hyperlinks": r"<hyperlink\s",
    "notes": r"<comment\s",
    "Excel tables": r"<tablePart\s",
    "filters": r"<autoFilter\s",
    "column widths": r'<col\s[^<>]*customWidth="(?:1|true)',
    "hidden columns": r'<col\s[^<>]*hidden="(?:1|true)',
    "frozen panes": r"<pane\s",
    "sheet protection": r"<sheetProtection\s",
}
_SETTINGS = {
    "cols": "column widths or hidden columns",
    "sheetViews": "frozen panes or the view",
    "mergeCells": "merged cells",
    "conditionalFormatting": "conditional formats",
    "dataValidations": "validation rules",
    "hyperlinks": "hyperlinks",
    "autoFilter": "the filter",
    "sheetProtection": "sheet protection",
    "headerFooter": "printing",
    "pageSetup": "printing",
    "drawing": "charts, pictures or shapes",
    "comments": "notes",
    "table": "Excel tables",
}
_PLACED = {
    "mergeCells": "merged cells",
    "dataValidations": "a validation rule",
    "hyperlinks": "a hyperlink",
    "conditionalFormatting": "a conditional format",
}


def lost(old: Book, new: Book, *, everything: bool) -> Iterator[str]:
    """Without `everything`, only what libraries drop of their own accord."""
    before, after = _parts(old), _parts(new)
    for what, parts in before.items():
        if len(parts) > len(after.get(what, ())):
            named = f" ({parts[0]})" if what not in ("charts", "pictures", "macros") else ""
            yield f"It loses {'some of ' * (what in after)}its {what}{named}."
    had, has = _marks(old, _FRAGILE | _ORDINARY), _marks(new, _FRAGILE | _ORDINARY)
    for what in had - has:
        if what in _FRAGILE or (everything and not has[what]):
            yield f"It loses {'some of ' * bool(has[what])}its {what}."


def _parts(book: Book) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for name in (name for name in book.package.names() if not name.endswith(".rels")):
        what = next((what for what, pattern in _PARTS.items() if re.search(pattern, name)), None)
        if what or not _ROUTINE.search(name):
            found.setdefault(what or "parts of an unknown kind", []).append(name)
    return found


def _marks(book: Book, patterns: dict[str, str]) -> Counter[str]:
    package, texts = book.package, []
    for tab, sheet in book.sheets():
        beside = package.targets(tab.link.target, "drawing") + package.targets(tab.link.target, "comments")
        texts += [str(sheet.frame), *map(package.text, beside)]
    return Counter(
        {what: sum(len(re.findall(pattern, t)) for t in texts) for what, pattern in patterns.items()}
    )


def settings(book: Book, tab: Tab) -> dict[str, list[object]]:
    """What surrounds a sheet's cells, in a form that compares between versions."""
    found: dict[str, list[object]] = {}
    sheet, package = book.sheet(tab), book.package
    for name, xml in sheet.frame.children:
        if name in _SETTINGS and name != "drawing":
            found.setdefault(_SETTINGS[name], []).append(xml)
    for link in package.links(tab.link.target):
        if link.kind in _SETTINGS and link.target in package:
            parts = [link.target, *package.reachable(link.target)]
            found.setdefault(_SETTINGS[link.kind], []).extend(map(package.read, parts))
    if hidden := sorted(
        row for row, options in sheet.row_attributes.items() if re.search('hidden="[1t]', options)
    ):
        found["hidden rows"] = [hidden]
    return found


def formulas(book: Book, having: str) -> Iterator[tuple[str, str]]:
    """Where each formula is, and its text. Cells in rows without the text `having` are passed over."""
    for tab, sheet in book.sheets():
        for row, column, cell in sheet.formulas(having):
            yield f"{tab.name}!{address(row, column)}", sheet.formula(row, column, cell)
    yield from ((what, formula) for what, _, formula in other_formulas(book))


def other_formulas(book: Book) -> Iterator[tuple[str, str, str]]:
    """Those outside cells: what each belongs to, its sheet or "", and its text."""
    yield from ((f"the name {name.name}", "", name.formula) for name in book.names)
    for tab, kind, part in parts_with_formulas(book):
        for _, text in FORMULA_TEXT.findall(book.package.text(part)) if kind == "chart" else ():
            yield f"a chart on {tab.name}", tab.name, unescape(text)
    for tab, sheet in book.sheets():
        for _, text in FORMULA_TEXT.findall(sheet.frame.first("dataValidations")):
            if ":" in text:
                yield f"a validation list on {tab.name}", tab.name, unescape(text)


def places(book: Book, tab: Tab) -> Iterator[tuple[str, str, str]]:
    """What is tied to cells of a sheet: its kind, its content and its area."""
    frame, package = book.sheet(tab).frame, book.package
    items = [
        (what, xml)
        for name, what in _PLACED.items()
        for xml in (frame.all(name) if name == "conditionalFormatting" else frame.inner(name))
    ]
    for part in package.targets(tab.link.target, "comments"):
        items += (("a note", xml) for xml in Node(package.text(part)).inner("commentList"))
    for what, xml in items:
        content = re.sub(r"<[^>]*>", "", xml) if what == "a note" else attributes(xml).get("r:id", "")
        yield from (
            (what, content, place) for found in PLACE_TEXT.findall(xml)[:1] for place in found[1].split()
        )
    for part in package.targets(tab.link.target, "table"):
        yield from (("an Excel table", "", tag["ref"]) for tag in tags(package.text(part), "table"))
