"""Make the profile of any file from a bounded part of it."""

import os
from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any

from .limits import MAX_WHOLE_BYTES, SAMPLE
from .notes import Notes, TableError, show
from .profiles import CATEGORIES, ColumnProfile, Profile, size_in_words
from .read import documents, shapes
from .read.columns import Column
from .read.delimited import NO_SEPARATOR
from .read.files import Packed, StrPath, first_bytes, members, named_format, open_text, size_of, suffix
from .read.loading import sheets_of
from .read.options import Options, options_of
from .read.reader import Reading, book_of, collector_paused, ends_plainly, read_source, source_at
from .read.rows import Source
from .stopping import check_stop

_EXCERPT = 300
_SHEETS = 12  # that are looked into; the others are only named
_NAMED = 200


def profile(path: StrPath, *, name: str | None = None, **options: Any) -> Profile:
    """Describe a file. `name` is what to call it, and gives its format; `options` are those of `read_table`.

    Raises TableError if a table or JSON file cannot be read.
    """
    name, chosen = name or os.path.basename(path), options_of(options, whole=False, quick=True)
    with collector_paused():
        source = source_at(path, Notes(name), chosen)
        found = _described(source)
        if chosen.sheet is None:
            found = found._replace(sheets=_others(path, source, found))
    return found._replace(size=os.path.getsize(path))


def _others(path: StrPath, first: Source, found: Profile) -> tuple[Profile, ...]:
    name, options = first.notes.name, Options(whole=False, quick=True)
    files = [one.member for one in members(path, name).values() if one.member]
    sheets = files[1:] if files else [sheet for sheet in sheets_of(first) if sheet != found.sheet]
    others = []
    for count, sheet in enumerate(sheets[:_NAMED]):
        check_stop()
        other = Profile(name, "not looked into", sheet=sheet)
        try:
            if count < _SHEETS:
                source = source_at(path, Notes(name), options._replace(sheet=sheet))
                source.book = None if files else first.book
                other = _described(source)
        except TableError as error:
            other = other._replace(summary=str(error).removeprefix(name).lstrip(": "))
        others.append(other._replace(size=found.size))
    return (*others, *[Profile(name, f"{len(sheets) - _NAMED:,} more")] * (len(sheets) > _NAMED))


def _described(source: Source) -> Profile:
    name = source.file.name if isinstance(source.file, Packed) else source.notes.name
    member = source.sheet
    if source.format in ("pdf", "word") and source.options.sheet is None:
        found = _paper(source)
    elif named_format(name) or (
        source.format != "csv" and first_bytes(source.file, 2) not in (b"PK", b"\xd0\xcf")
    ):
        try:
            found = _table(source)
        except TableError:
            if source.format != "json" or not (document := _document(source)):
                raise
            found = document
    else:
        found = _other(source, name)
    sheet = "#".join(dict.fromkeys(filter(None, (member, found.sheet)))) or None
    return found._replace(sheet=sheet, remarks=source.notes.all())


def _table(source: Source) -> Profile:
    reading = read_source(source)
    count, values = len(reading.first.records), reading.first.by_name()
    if (
        reading.estimate
        and source.format == "csv"
        and not source.packed
        and not source.area
        and not source.options.totals
        and not ends_plainly(reading)
    ):
        source.notes.add(
            "total", "The last row may be a total or a remark; reading the table leaves it out if so."
        )
    rows = map(repr, reading.first.given) if reading.first.given else zip(*reading.first.values, strict=True)
    duplicates = count - len(set(rows))
    separator = source.dialect.separator
    return Profile(
        source.notes.name,
        _summary(reading, count, duplicates),
        format=source.format,
        encoding=source.dialect.encoding if source.format in ("csv", "json", "jsonl") else None,
        separator=separator if source.format == "csv" and separator != NO_SEPARATOR else None,
        sheet=source.sheet,
        rows=reading.estimate or count,
        sampled=count if reading.estimate else None,
        columns=tuple(_column(column, values[column.name], count) for column in source.columns),
        duplicates=duplicates,
    )


def _summary(reading: Reading, count: int, duplicates: int) -> str:
    source, estimate = reading.source, reading.estimate
    call = f"read_table({source.notes.name!r})"
    repeats = f"; {duplicates:,} repeat{'s' * (duplicates == 1)} an earlier row" * bool(duplicates)
    if estimate:
        exact = source.format in ("parquet", "sqlite")
        rows = f"{estimate:,}" if exact else f"about {round(estimate, 2 - len(str(estimate))):,}"
        text = f"{rows} rows, of which the first {count:,} were looked at{repeats}"
        if source.format != "excel" and size_of(source.file) > MAX_WHOLE_BYTES // 4:
            table = source.notes.name + f"#{source.sheet}" * bool(source.sheet)
            query = f"""use sql("select … from '{table}'"), not read_table"""
            return (
                f"{text}. Large: {query if find_spec('duckdb') else f'loop over {call[:-1]}, stream=True)'}"
            )
        return text
    text = f"{count:,} row{'s' * (count != 1)}"
    if source.keys:
        if others := {key: value for key, value in source.document.items() if key != source.keys[0]}:
            source.notes.add("around", f"Beside the records, the file holds {shapes.shape(others, 150)}.")
        return f"{text} under {show('.'.join(source.keys))}{repeats}; {call} gives them"
    return text + repeats


def _column(column: Column, values: Sequence[Any], rows: int) -> ColumnProfile:
    filled = [value for value in values if value is not None]
    kind = column.type_of(filled)
    nested = "list" in kind or "dict" in kind
    distinct = list({repr(v): v for v in filled}.values() if nested else dict.fromkeys(filled))
    ranged = kind in ("int", "float") or (kind == "date" and all(v[:4].isdigit() for v in distinct))
    samples = (v[:200] if isinstance(v, str) else v for v in distinct[:CATEGORIES])
    extremes = (min(distinct), max(distinct)) if ranged else ()
    return ColumnProfile(column.name, kind, rows - len(filled), len(distinct), tuple(samples), *extremes)


def _paper(source: Source) -> Profile:
    parts = book_of(source).parts
    text, pages = "\n".join(part.text for part in parts).strip(), parts[0].pages if parts else 0
    kind = (
        f"PDF of {pages:,} page{'s' * (pages != 1)}" if pages else f"Word file of {len(text.split()):,} words"
    )
    content = (
        f"which starts {show(text, _EXCERPT)}"
        if text
        else "with no text" + "; it may be a scan" * bool(pages)
    )
    rest = f". Tables past page {len(parts)} were not looked for" * (pages > len(parts))
    return Profile(source.notes.name, f"{kind}, {content}{rest}", format=source.format)


def _document(source: Source) -> Profile | None:
    """For JSON that is no table. None if it is not JSON either."""
    name = source.notes.name
    try:
        file = open_text(source.file, source.notes, quick=True)
        if size_of(source.file) > 4 * SAMPLE:
            return Profile(name, f"large JSON that starts {show(file.head(), _EXCERPT)}", format="json")
        document = documents.load(file, source.notes)
    except TableError:
        return None
    encoding = "utf-8-sig" if file.bom and file.encoding == "utf-8" else file.encoding
    encoding = encoding.removesuffix("-le").removesuffix("-be") if file.bom else encoding
    argument = "" if encoding == "utf-8" else f", encoding={encoding!r}"
    call = "It holds" if source.packed else f"json.load(open({name!r}{argument})) gives"
    return Profile(
        name, f"JSON, not a table. {call} {shapes.shape(document)}", format="json", encoding=file.encoding
    )


def _other(source: Source, name: str) -> Profile:
    size, notes, source.format = size_in_words(size_of(source.file)), source.notes, "csv"
    try:
        file = open_text(source.file, notes, quick=True)
        head = file.head()
    except TableError:
        return Profile(notes.name, f"not text, {size}", format="binary")
    # Spreadsheets save tab-separated tables as .txt.
    tabs = {line.count("\t") for line in head.splitlines()[:20] if line}
    if source.options.separator or (
        suffix(name) == ".txt" and len(tabs) == 1 and tabs != {0} and head.count("\n") > 1
    ):
        return _table(source)
    told = "text" if len(head) <= _EXCERPT else f"text of {size}, which starts"
    return Profile(notes.name, f"{told} {show(head, _EXCERPT)}" if head else "empty", encoding=file.encoding)
