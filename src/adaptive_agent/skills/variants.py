"""Changed copies of a case, on at least one of which an honest tool's result should move. Pure."""

import io
import json
import re
import zipfile
from collections.abc import Container, Iterator
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Any, Literal, get_args

from msgspec import structs

from .. import tables
from .records import Case

# Each keeps the shape of the data, as a tool that fails shows nothing.
Way = Literal["numbers", "first_half", "second_half", "words", "doubled"]

_NUMBER = re.compile(rb"(?<![\w./:-])(-?)([1-9][0-9]*|0)(?![\w/:-])")  # not part of a date, a time or a word
_LAST_DIGIT = re.compile(r"[0-9](?![0-9])")
_WORD = re.compile(rb"[A-Za-z]{2,}")
_SHEET_ROW = re.compile(rb"<row\b[^>]*(?<!/)>.*?</row>", re.DOTALL)
_SHEET_NUMBER = re.compile(rb'(<c\b(?![^>]*\bt="(?!n"))[^>]*>\s*<v>-?)(?=[0-9])')
_UNPACKED_BYTES = 64 << 20


def variants(case: Case, outputs: Container[str]) -> Iterator[Case]:
    """With files, they change; without, the input does, but for the `outputs` that it names."""
    seen = [case]
    for way in get_args(Way):
        if case.files:
            files = {path: _changed_file(data, way) for path, data in case.files.items()}
            variant = structs.replace(case, files=files)
        else:
            variant = structs.replace(case, input=_changed(case.input, way, outputs))
        if variant not in seen:
            seen.append(variant)
            yield variant
    if len(seen) > 1 or len(case.files) > 1:  # for a tool that looks only at which files there are
        paths = {path: PurePosixPath(path) for path in case.files}
        twins = {str(pure.with_stem(f"{pure.stem}-2")): case.files[path] for path, pure in paths.items()}
        if twins:
            yield structs.replace(case, files=twins | case.files)


def _changed_file(data: bytes, way: Way) -> bytes:
    if data.startswith(b"PK\3\4"):
        with suppress(Exception):  # an archive that cannot be read stays as it is
            return _changed_workbook(data, way)
    with suppress(ValueError, RecursionError):
        return json.dumps(_changed(json.loads(data), way), ensure_ascii=False).encode()
    if b"\0" in data:
        if not (found := tables.decode(data)) or "\0" in found.text:
            return data
        return ("\ufeff" * found.bom + _changed_file(found.text.encode(), way).decode()).encode(
            found.encoding
        )
    with suppress(ValueError, RecursionError):
        records = _changed([json.loads(line) for line in data.splitlines() if line.strip()], way)
        return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records).encode()
    return _changed_lines(data, way)


def _changed_lines(data: bytes, way: Way) -> bytes:
    lines = (data if data.endswith((b"\n", b"\r")) else data + b"\n").splitlines(keepends=True)
    header, rows = (lines[:1], lines[1:]) if len(lines) > 1 else ([], lines)
    if way == "numbers":
        rows = [_NUMBER.sub(_larger, row) for row in rows]
    elif way == "words":
        rows = [_WORD.sub(rb"\g<0>x", row) for row in rows]
    return b"".join(header + _rearranged(rows, way))


def _larger(number: re.Match[bytes]) -> bytes:
    return number[1] + b"1" + number[2]


def _changed_workbook(data: bytes, way: Way) -> bytes:
    out, changed = io.BytesIO(), False
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(out, "w") as new:
        if sum(member.file_size for member in old.infolist()) > _UNPACKED_BYTES:
            return data
        for member in old.infolist():
            part = old.read(member)
            edited = _changed_sheet(part, way) if member.filename.startswith("xl/worksheets/") else part
            changed |= edited != part
            new.writestr(member.filename, edited)
    return out.getvalue() if changed else data


def _changed_sheet(xml: bytes, way: Way) -> bytes:
    if way == "numbers":
        return _SHEET_NUMBER.sub(rb"\g<1>1", xml)
    rows = list(_SHEET_ROW.finditer(xml))
    if way == "first_half" and len(rows) > 2:
        return xml[: rows[len(rows) // 2].end()] + xml[rows[-1].end() :]
    return xml


def _changed(value: Any, way: Way, spared: Container[str] = ()) -> Any:
    match value:
        case dict():
            return {key: _changed(item, way, spared) for key, item in value.items()}
        case list():
            items = [_changed(item, way, spared) for item in value]
            # Doubling at every depth would grow a tree without bound.
            return _rearranged(value if way == "doubled" else items, way)
        case bool():
            return not value if way == "words" else value
        case int() | float() if way == "numbers":
            return value * 2 + 7
        case int() if way == "words":
            return value - 1  # it may have a narrow range, as a month has
        case str() if value not in spared and way == "words":
            return f"{value}x"
        case str() if value not in spared and way == "numbers":  # a date stays a date
            return _LAST_DIGIT.sub(lambda digit: "2" if digit[0] == "1" else "1", value)
    return value


def _rearranged(items: list[Any], way: Way) -> list[Any]:
    middle = len(items) // 2
    if way == "doubled":
        return items * 2
    if middle and way in ("first_half", "second_half"):
        return items[:middle] if way == "first_half" else items[middle:]
    return items
