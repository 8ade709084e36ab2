"""The preview as plain lines. Pure, and safe to print: no name or content can drive the terminal."""

from __future__ import annotations

import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from ..core.changes import Change, Row, TableChange

Style = Literal["heading", "added", "removed", "context", "note", "warning"]
Line = tuple[Style, str]

_ESCAPES = {"\n": "\\n", "\r": "\\r", "\t": "\\t"}
_UNSEEN = ("Cc", "Cf", "Cs", "Zl", "Zp")
_JOINERS = "\u200c\u200d"  # Persian, Indic scripts and emoji are spelled with these
_WARNINGS = {
    "symlink": "This is a symlink.",
    "executable": "This file can be run as a program.",
    "vcs_hook": "Version control may run commands from this file.",
    "formula": "A spreadsheet would run some new cells as formulas.",
}


def visible(text: str, *, keep: str = "") -> str:
    """`text` with escapes, control and direction characters spelled out, but for those in `keep`.

    The result is one line; pass `keep="\\n\\t"` for running text.
    """
    if text.isprintable():
        return text
    shown = []
    for index, char in enumerate(text):
        joins = char in _JOINERS and index > 0 and text[index - 1] > "\x7f"
        unseen = char not in keep and not joins and unicodedata.category(char) in _UNSEEN
        shown.append(_spelled(char) if unseen else char)
    return "".join(shown)


def _spelled(char: str) -> str:
    code = ord(char)
    if 0xDC80 <= code <= 0xDCFF:  # how Python carries a byte that is not valid text
        code -= 0xDC00
    if code < 0x100:
        return _ESCAPES.get(char, f"\\x{code:02x}")
    return f"\\u{code:04x}" if code < 0x10000 else f"\\U{code:08x}"


def listed(paths: Sequence[str], most: int = 10) -> str:
    """The first `most` paths and a count of the rest, as in "a, b and 3 more"."""
    named = ", ".join(map(visible, paths[:most]))
    return f"{named} and {len(paths) - most:,} more" if len(paths) > most else named


def encodable(text: str) -> str:
    """`text` with only its lone surrogates spelled out, since JSON and UTF-8 cannot carry them."""
    if text.isprintable():
        return text
    return "".join(_spelled(char) if "\ud800" <= char <= "\udfff" else char for char in text)


def describe(changes: Sequence[Change]) -> list[Line]:
    """A style and a line of text for each line of the preview. Every path is named."""
    lines = [line for change in changes for line in _describe(change)]
    if len(changes) > 1:
        counts = Counter(change.kind for change in changes)
        lines.append(("heading", "In all: " + ", ".join(f"{n:,} {kind}" for kind, n in counts.items())))
    return lines


def _describe(change: Change) -> Iterator[Line]:
    name = visible(change.path) + ("/" if change.entry == "folder" else "")
    if change.old_path is not None:
        name = f"{visible(change.old_path)} -> {name}"
    yield "heading", f"{change.kind} {name}{_sizes(change)}"
    for loss in change.losses:
        yield "warning", f"  ! {visible(loss)}"
    for flag in change.flags:
        yield "warning", f"  ! {_WARNINGS.get(flag) or visible(flag)}"
    for note in change.notes:
        yield "note", f"  {visible(note)}"
    table = change.table
    if table:
        yield from _table(table, change)
        if not table.partial:
            return
    yield from _diff(change.diff or "")
    if change.truncated and change.diff:
        yield "note", "  ... not all of the change is shown"


def _sizes(change: Change) -> str:
    sizes = [_size(size) for size in (change.old_size, change.size) if size is not None]
    if change.old_size == change.size:
        sizes = sizes[:1]
    elif len(set(sizes)) < len(sizes):
        sizes = [f"{change.old_size:,} bytes", f"{change.size:,} bytes"]
    return f" ({' -> '.join(sizes)})" if sizes else ""


def _size(size: int) -> str:
    for unit, scale in (("GB", 10**9), ("MB", 10**6), ("kB", 10**3)):
        if size >= scale:
            return f"{size / scale:,.1f} {unit}"
    return _count(size, "byte")


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _diff(diff: str) -> Iterator[Line]:
    lines = diff.removesuffix("\n").split("\n") if diff else []
    styles: dict[str, Style] = {"+": "added", "-": "removed", " ": "context"}
    for line in lines[2:] if diff.startswith("--- ") else lines:
        yield styles.get(line[:1], "note"), "  " + visible(line, keep="\t")


def _table(table: TableChange, change: Change) -> Iterator[Line]:
    counts = {"added": table.added, "removed": table.removed, "changed": table.changed}
    summary = [f"{_count(number, 'row')} {what}" for what, number in counts.items() if number]
    if table.reordered:
        summary.append("rows reordered")
    yield (
        "note",
        "  " + (", ".join(summary) or ("No rows changed" if change.kind == "changed" else "No rows")),
    )
    if table.old_columns is None:
        yield "context", f"    {_row(table.columns)}"
    else:
        yield "removed", f"  - {_row(table.old_columns)}  (old header)"
        yield "added", f"  + {_row(table.columns)}  (new header)"
    for before, after in table.changed_rows:
        yield "removed", f"  - {_row(before)}"
        yield "added", f"  + {_row(after)}"
    yield from _more(table.changed - len(table.changed_rows), "changed")
    for row in table.removed_rows:
        yield "removed", f"  - {_row(row)}"
    yield from _more(table.removed - len(table.removed_rows), "removed")
    for row in table.added_rows:
        yield "added", f"  + {_row(row)}"
    yield from _more(table.added - len(table.added_rows), "added")


def _more(number: int, what: str) -> Iterator[Line]:
    if number > 0:
        yield "note", f"  ... and {number:,} more {what}"


def _row(row: Row) -> str:
    # Quotes show padding, and keep a bar inside a cell from passing for a separator.
    return " | ".join(visible(f'"{cell}"' if cell != cell.strip() or "|" in cell else cell) for cell in row)
