"""How two versions of a workbook relate."""

import re

from .book import Book, Tab


def match_tabs(old: Book, new: Book) -> list[tuple[Tab | None, Tab | None]]:
    """Each new sheet after the old one that it was, by name or else by content. Then those that are gone."""
    found = {tab: was for tab in new.tabs if (was := old.tab(tab.name)) and was.has_cells == tab.has_cells}
    left = {tab: _sample(old, tab) for tab in old.tabs if tab not in found.values()}
    for tab in (tab for tab in new.tabs if left and tab not in found):
        sample = _sample(new, tab)
        likeness = {was: len(sample & other) / len(sample | other) for was, other in left.items()}
        if likeness[best := max(likeness, key=likeness.__getitem__)] > 0.3:
            found[tab] = best
            del left[best]
    return [*((found.get(tab), tab) for tab in new.tabs), *((tab, None) for tab in left)]


def _sample(book: Book, tab: Tab) -> set[object]:
    sheet = book.sheet(tab)
    cells = (cell for row in sorted(sheet.rows)[:50] for cell in sheet.cells(row).values())
    return {book.value(cell) for cell in cells if cell.body and not cell.has_formula} or {tab.link.kind}


def is_rebuilt(old: Book, new: Book) -> bool:
    """Whether `new` was written from nothing. A library that edits a workbook keeps its date of creation."""
    return created(old) != created(new)


def created(book: Book) -> str:
    for part in book.package.targets("", "core-properties"):
        if found := re.search(r"<(?:\w+:)?created\b[^<>]*>([^<Z.+]+)", book.package.text(part)):
            return found[1]
    return ""
