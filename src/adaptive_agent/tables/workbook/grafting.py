"""Carry over what an edit changed around a sheet's cells: widths, rules, links, notes, tables and charts."""

import re
from collections.abc import Callable
from itertools import count

from .book import Book, Tab
from .markup import Node, attributes, with_attributes
from .moving import fit_tables
from .package import OFFICE, Link, Package
from .references import area

Version = tuple[Book, Tab | None]
_LINK_ID = re.compile(r'(\sr:(?:id|embed|link)=")([^"]+)')
_OWN = ("sheetData", "dimension", "drawing")
_STYLE = re.compile(r'(?<= style=")[0-9]+')
_SHAPE_NAME = re.compile(r"<(?:\w+:)?cNvPr\s[^<>]*>")
_REWRITTEN = re.compile(r"<(?:\w+:)?pic[\s>]|drawingml/2006/chart\"")  # what openpyxl reads of a drawing


def graft_frame(
    target: tuple[Book, Tab], base: Version, edited: tuple[Book, Tab], style: Callable[[int], int]
) -> None:
    (book, tab), (source, now) = target, edited
    sheet, frame = book.sheet(tab), source.sheet(now).frame
    before, after = _settings(*base), _settings(*edited)
    for name in [name for name in before | after if before.get(name) != after.get(name)]:
        if name == "legacyDrawing":
            _graft_notes(book.package, tab.link.target, source.package, now.link.target)
        _unlink(book.package, tab.link.target, "".join(sheet.frame.all(name)))
        copies = [
            _copied(xml, source.package, now.link.target, book.package, tab.link.target)
            for xml in frame.all(name)
        ]
        if name == "cols":
            copies = [_STYLE.sub(lambda found: str(style(int(found[0]))), xml) for xml in copies]
        sheet.set(name, copies)
        if name == "tableParts":
            _number_tables(book, tab)
    _graft_drawing(target, base, edited)
    for part in book.package.targets(
        tab.link.target, "table"
    ):  # Excel insists that they agree with the cells
        top = area(attributes(book.package.text(part))["ref"])
        (left, right), row = top.columns, top.rows[0]
        fit_tables(book, tab, {c for c in range(left, right + 1) if (row, c) in sheet.edited})


def _settings(book: Book, tab: Tab | None) -> dict[str, list[object]]:
    found: dict[str, list[object]] = {}
    for name, xml in book.sheet(tab).frame.children if tab else ():
        if tab and name not in _OWN:
            if name == "cols":
                xml = _STYLE.sub(lambda style: str(book.styles.look(int(style[0]))), xml)
            found.setdefault(name, []).append(_resolved(xml, book.package, tab.link.target))
    for part in book.package.targets(tab.link.target, "comments") if tab else ():
        found.setdefault("legacyDrawing", []).append(book.package.read(part))
    return found


def _resolved(xml: str, package: Package, part: str) -> object:
    """An element with what it links to, in place of the ids by which it does so."""
    contents: list[object] = []
    links = {link.id: link for link in package.links(part)} if _LINK_ID.search(xml) else {}
    for link in (links[name] for _, name in _LINK_ID.findall(xml) if name in links):
        if link.external or link.target not in package:
            contents.append(link.target)
        else:
            data = [package.read(one) for one in (link.target, *package.reachable(link.target))]
            contents += [re.sub(rb' id="[0-9]+"', b"", data[0], count=1)] if link.kind == "table" else data
    return _SHAPE_NAME.sub("", _LINK_ID.sub("", xml)), contents


def _copied(xml: str, source: Package, source_part: str, package: Package, part: str) -> str:
    links = {link.id: link for link in source.links(source_part)}

    def relinked(found: re.Match[str]) -> str:
        return found[1] + package.link(part, package.adopt(source, links[found[2]])._replace(id=""))

    copy = _LINK_ID.sub(relinked, xml)
    return with_attributes(copy, **{"xmlns:r": OFFICE}) if _LINK_ID.search(xml) else copy


def _unlink(package: Package, part: str, xml: str) -> None:
    used = {name for _, name in _LINK_ID.findall(xml)}
    for link in package.links(part):
        if link.id in used:
            package.unlink(part, link)


def _graft_notes(package: Package, part: str, source: Package, source_part: str) -> None:
    """No element names the part that holds them."""
    for link in package.links(part, "comments"):
        package.unlink(part, link)
    for link in source.links(source_part, "comments"):
        package.link(part, package.adopt(source, link))


def _number_tables(book: Book, tab: Tab) -> None:
    package = book.package
    others = (
        part
        for other in book.tabs
        if other is not tab
        for part in package.targets(other.link.target, "table")
    )
    ids = count(max((int(attributes(package.text(part))["id"]) for part in others), default=0) + 1)
    for part in package.targets(tab.link.target, "table"):
        head, mark, rest = package.text(part).partition("<table")
        package.write(part, head + with_attributes(mark + rest, id=next(ids)))


def _anchors(book: Book, tab: Tab | None) -> tuple[str, list[tuple[str, object]]]:
    """A sheet's drawing, and each thing in it with what tells it from the others."""
    for part in book.package.targets(tab.link.target, "drawing") if tab else ():
        node = Node(book.package.text(part))
        return part, [(node.detached(xml), _resolved(xml, book.package, part)) for _, xml in node.children]
    return "", []


def _graft_drawing(target: tuple[Book, Tab], base: Version, edited: tuple[Book, Tab]) -> None:
    (book, tab), package, source = target, target[0].package, edited[0].package
    before = [mark for _, mark in _anchors(*base)[1]]
    source_part, after = _anchors(*edited)
    marks = [mark for _, mark in after]
    if before == marks:
        return None
    if not (part := _anchors(*target)[0]):
        link = package.adopt(source, Link("", f"{OFFICE}/drawing", source_part))
        xml = with_attributes(
            "<drawing/>", **{"xmlns:r": OFFICE, "r:id": package.link(tab.link.target, link)}
        )
        return book.sheet(tab).set("drawing", [xml])
    node = Node(package.text(part))
    if all(mark in marks for mark in before):
        after = [(xml, mark) for xml, mark in after if mark not in before]
    else:  # a chart or picture was changed, so openpyxl's version of them stands
        replaced = [
            child for child in node.children if _REWRITTEN.search(child[1]) and "grpSp>" not in child[1]
        ]
        node.children = [child for child in node.children if child not in replaced]
        still = {name for _, name in _LINK_ID.findall(str(node))}
        _unlink(
            package,
            part,
            "".join(xml for _, xml in replaced if not still & {n for _, n in _LINK_ID.findall(xml)}),
        )
    ids = count(
        max((int(attributes(tag).get("id", 0)) for tag in _SHAPE_NAME.findall(str(node))), default=0) + 1
    )
    for xml, _ in after:
        renumbered = _SHAPE_NAME.sub(lambda tag: with_attributes(tag[0], id=next(ids)), xml)
        node.children.append(("", _copied(renumbered, source, source_part, package, part)))
    return package.write(part, str(node))
