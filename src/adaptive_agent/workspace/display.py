"""The preview as plain lines. Pure, and safe to print: no name or content can drive the terminal."""

from __future__ import annotations

import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from ..core.changes import CellChange, Change, RowChange, TableChange

Style = Literal["heading", "added", "removed", "context", "note", "warning"]
Line = tuple[Style, str]

_ESCAPES = {"\n": "\\n", "\r": "\\r", "\t": "\\t"}
_UNSEEN = ("Cc", "Cf", "Cs", "Zl", "Zp")
_JOINERS = "\u200c\u200d"  # Persian, Indic scripts and emoji are spelled with these
_WARNINGS = {
    "symlink": "This is a symlink.",
    "executable": "This file can be run as a program.",
    "vcs_hook": "Version control may run commands from this file.",
    "not_covered": "Undo cannot take this back.",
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
    if text.isascii() or text.isprintable():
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
    tables = change.sheets or ((change.table,) if change.table else ())
    for table in tables:
        yield from _table(table)
    if tables and not tables[0].partial:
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
    return counted(size, "byte")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _diff(diff: str) -> Iterator[Line]:
    lines = diff.removesuffix("\n").split("\n") if diff else []
    return map(diff_line, lines[2:] if diff.startswith("--- ") else lines)


def diff_line(line: str) -> Line:
    styles: dict[str, Style] = {"+": "added", "-": "removed", " ": "context"}
    return styles.get(line[:1], "note"), "  " + visible(line, keep="\t")


def _table(table: TableChange) -> Iterator[Line]:
    # One that was stored before tables had summaries has only its counts.
    counts = {"added": table.added, "removed": table.removed, "changed": table.changed}
    summary = table.summary or ", ".join(f"{counted(n, 'row')} {what}" for what, n in counts.items() if n)
    summary = summary or ("No cells changed" if table.kind == "changed" else "No rows")
    if table.name is not None:
        fate = (
            f", was {table.old_name}"
            if table.old_name
            else ""
            if table.kind == "changed"
            else f", {table.kind}"
        )
        summary = f"[{table.name}{fate}] {summary}"
    yield "note", f"  {visible(summary)}"
    yield from map(row_line, table.rows)
    if table.total > len(table.rows):
        yield "note", f"  ... and {counted(table.total - len(table.rows), 'more row')}"


def row_line(row: RowChange) -> Line:
    if row.kind == "added":
        return "added", f"  + {row.number}: " + " | ".join(_value(c.new, c.new_formula) for c in row.cells)
    if row.kind == "removed":
        return "removed", f"  - {row.old_number}: " + " | ".join(
            _value(c.old, c.old_formula) for c in row.cells
        )
    place = f"{row.number}" if row.number == row.old_number else f"{row.number}, was {row.old_number}"
    return "context", f"  ~ {place} ({visible(row.label)}): " + ("; ".join(map(_cell, row.cells)) or "moved")


def _cell(cell: CellChange) -> str:
    if cell.old_formula == cell.new_formula:
        old, new = _value(cell.old, ""), _value(cell.new, cell.new_formula)
    else:
        old, new = _value(cell.old, cell.old_formula), _value(cell.new, cell.new_formula)
    name = "" if cell.address.rstrip("0123456789") == cell.column else visible(cell.column)
    return f"{f'{cell.address} {name}'.strip()}: {old or '(empty)'} -> {new or '(empty)'}"


def _value(text: str, formula: str) -> str:
    # Quotes show padding, and keep what is inside a cell from passing for a separator.
    shown = f'"{text}"' if text != text.strip() or any(mark in text for mark in ("|", "; ", "->")) else text
    return visible(f"{shown} ({formula})".lstrip() if formula else shown)
