"""Read a written file again, to its end, and say what is wrong with it."""

import os
import re
import shutil
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from tempfile import NamedTemporaryFile

from .limits import MAX_WHOLE_BYTES
from .notes import Notes, TableError, show
from .read import documents
from .read.body import Body
from .read.files import StrPath, first_bytes, format_of, named_format, open_text, suffix
from .read.layout import Layout
from .read.options import Options
from .read.reader import grid
from .read.rows import Source
from .stopping import check_stop
from .texts import text_of

# What a reader forgives in someone's file is a fault in one that a tool has just written.
_FAULTS = ("quote", "short", "long", "constant", "repeat")
_HEAD_BYTES = 1 << 17
_ENVELOPES = {
    ".png": (b"\x89PNG\r\n\x1a\n", b"IEND"),
    ".jpg": (b"\xff\xd8", b"\xff\xd9"),
    ".jpeg": (b"\xff\xd8", b"\xff\xd9"),
    ".pdf": (b"%PDF-", b"%%EOF"),
}
_RULE = re.compile(r"\s*\|?(?:\s*:?-+:?\s*\|)+(?:\s*:?-+:?)?\s*")


def check_file(path: StrPath, *, name: str | None = None, original: StrPath | None = None) -> str | None:
    """None if the file parses as what its name says, else the reason why not.

    An edit of `original` is blamed only if it has more faults of some kind than that had.
    """
    name = name or os.path.basename(path)
    try:
        if original and named_format(name) == "csv" and _adds_sound_rows(path, original, name):
            return None
        faults = _faults(path, name)
    except TableError as error:
        return str(error)
    except OSError as error:
        return f"{name} cannot be read: {error.strerror}."
    if faults and original:
        with suppress(TableError, OSError):
            inherited = _faults(original, name)
            faults = {cause: one for cause, one in faults.items() if one[0] > inherited.get(cause, (0,))[0]}
    fault = next((text for _, text in faults.values()), None)
    return fault and f"{name} is malformed. {fault.partition('. ')[0].partition('; ')[0].rstrip('.')}."


def _faults(path: StrPath, name: str) -> dict[str, tuple[int, str]]:
    """For each cause, how many there are and the first. Raises TableError if it cannot be read."""
    if not first_bytes(path, 1) and named_format(name) != "jsonl":
        raise TableError(f"{name} is empty.")
    _check(path, notes := Notes(name))
    return {one: (notes.counts[one], notes.by_cause[one].text) for one in _FAULTS if one in notes.by_cause}


def _adds_sound_rows(path: StrPath, original: StrPath, name: str) -> bool:
    """Whether a long file only grew, by lines that parse when they are put after its first ones."""
    with open(path, "rb") as new, open(original, "rb") as old, NamedTemporaryFile() as trial:
        head = last = old.read(_HEAD_BYTES)
        if len(head) < _HEAD_BYTES or new.read(_HEAD_BYTES) != head:
            return False
        while piece := old.read(_HEAD_BYTES):
            check_stop()
            if new.read(len(last := piece)) != piece:
                return False
        trial.write(head[: head.rfind(b"\n") + 1])
        shutil.copyfileobj(new, trial)
        trial.flush()
        with suppress(TableError):
            return last.endswith(b"\n") and not _faults(trial.name, name)
    return False


def _check(path: StrPath, notes: Notes) -> None:
    form, ending = named_format(notes.name), suffix(notes.name)
    if form in ("json", "jsonl"):
        _check_json(path, notes, lines=form == "jsonl")
    elif form in ("csv", "excel"):
        _check_grid(Source(path, format_of(path, notes.name), notes, Options(whole=False)))
    elif form in ("parquet", "word") or ending in (".gz", ".zip"):
        text_of(path, notes.name, limit=1000)
    elif ending in _ENVELOPES:
        _check_envelope(path, notes.name, *_ENVELOPES[ending])
    elif ending in (".xml", ".svg"):
        _check_xml(path, notes.name)
    elif ending in (".md", ".txt", ".html"):
        file = open_text(path, notes)
        if not sum(len(piece.strip()) for piece in file.pieces(whole_lines=False)):
            raise TableError(f"{notes.name} is empty.")
        if ending == ".md":
            _check_markdown(file.head(), file.lines(), notes.name)


def _only(name: str, text: str, wanted: str) -> TableError:
    return TableError(f"{name} holds only {show(text)}, not {wanted}.")


def _check_json(path: StrPath, notes: Notes, *, lines: bool) -> None:
    file = open_text(path, notes)
    if lines or documents.is_lines(file):
        for count, (_, item) in enumerate(documents.line_items(file, notes), 1):
            if not isinstance(item, dict | list):
                raise TableError(f"{notes.name}: record {count:,} is {show(item)}, not an object.")
    elif os.path.getsize(path) > MAX_WHOLE_BYTES:
        deque(documents.list_items(file, notes), maxlen=0)
        if "rest" in notes.by_cause:
            raise TableError(f"{notes.name} is too large to check past its first list. Write JSON Lines.")
    elif isinstance(document := documents.load(file, notes), str):
        raise _only(notes.name, document, "JSON data")


def _check_grid(source: Source) -> None:
    notes = source.notes
    table = Layout(grid(source)(), source)
    rows = sum(map(len, Body(table, source)))
    deque(table.runs, maxlen=0)  # what follows a second table
    sheets = source.book.parse_all() if source.book else 1
    # A header alone is a fair empty result, but one word or a sentence is no header.
    if not rows and sheets == 1 and all(cell.startswith(" ") for cell in source.header[1:]):
        raise _only(notes.name, ",".join(source.header), "a table with a header and rows")
    if source.header[0].startswith(("{'", '{"', "[{", "[[", "[(")):
        raise TableError(f"{notes.name} holds printed Python or JSON, not a table. Use write_table.")


def _check_markdown(head: str, lines: Iterator[str], name: str) -> None:
    if re.fullmatch(r"[^\W\d]{1,40}", head.strip()):
        raise _only(name, head.strip(), "a table or a document")
    width, previous, fenced = 0, 0, False
    for number, line in enumerate(lines, 1):
        fenced ^= line.lstrip().startswith("```")
        bare = re.sub(r"\\.", "x", line).strip()
        cells = 0 if fenced or "|" not in bare else bare.removeprefix("|").removesuffix("|").count("|") + 1
        starts = not width and cells and previous and _RULE.fullmatch(line[:5000])
        width = previous if starts else width if cells else 0
        if width and cells != width:
            raise TableError(f"{name}: line {number:,} has {cells} cells, but its table has {width} columns.")
        previous = cells


def _check_envelope(path: StrPath, name: str, start: bytes, end: bytes) -> None:
    with open(path, "rb") as file:
        opened = file.read(len(start)) == start
        file.seek(max(0, os.path.getsize(path) - 1024))
        if not opened or end not in file.read():
            raise TableError(f"{name} is not a complete {suffix(name)} file.")


def _check_xml(path: StrPath, name: str) -> None:
    from xml.parsers import expat

    try:
        with open(path, "rb") as file:
            expat.ParserCreate().ParseFile(file)
    except (expat.ExpatError, ValueError, LookupError) as error:
        raise TableError(f"{name} is not well-formed XML: {error}.") from None
