"""Write rows as text: delimited, JSON or Markdown. The file is opened only when all of it is ready."""

import codecs
import json
import math
import os
import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import IO, Any

from ..limits import MAX_WHOLE_BYTES
from ..notes import Notes, TableError, show
from ..read.delimited import NO_SEPARATOR, Dialect
from ..read.files import known_encoding, known_separator, make_folder, named_format, open_text, suffix
from ..read.reader import read
from ..read.rows import Origin, Source, origin_of
from ..sources import is_current, outdate
from . import json_edit
from .joining import join
from .revision import Cleaning, Columns, Fields
from .spelling import Speller, plain_text
from .target import Target
from .text_edit import TextEdit

SEPARATORS = {".csv": ",", ".txt": ",", ".tsv": "\t", ".tab": "\t", ".psv": "|"}
_JSON = ("json", "jsonl")


class TextWrite:
    def __init__(
        self,
        path: str,
        names: list[Any],
        source: Source | None,
        notes: Notes,
        cleaning: Cleaning,
        encoding: str | None,
        separator: str | None,
    ) -> None:
        """`source` is the file whose manner is to be kept, if it is of the same family."""
        self._path, self._names, self._notes, self._cleaning = path, names, notes, cleaning
        in_place = bool(source and source.path == os.path.abspath(path))
        family = "json" if named_format(path) in _JSON else "md" if suffix(path) == ".md" else "csv"
        self._source = source if source and (in_place or source.format.startswith(family)) else None
        self._fixed = bool(encoding)
        dialect = self._source.dialect if self._source and in_place else _dialect(self._source, suffix(path))
        if dialect.separator == NO_SEPARATOR and len(names) > 1:
            separator = separator or SEPARATORS.get(suffix(path), ",")
        if separator:
            dialect = dialect._replace(separator=known_separator(separator), sep_line=False)
        if encoding:
            marked = known_encoding(encoding) == "utf-8" and codecs.lookup(encoding).name == "utf-8-sig"
            dialect = dialect._replace(encoding=known_encoding(encoding), bom=marked)
        self._dialect, self._speller = dialect, self._speller_for(self._source)

    def _speller_for(self, source: Source | None) -> Speller:
        return Speller(source, self._names, self._notes, self._cleaning.columns, trim=self._cleaning.trim)

    def save(self, rows: Iterator[Fields], replaced: Source | None, origins: deque[Origin | None]) -> None:
        """`origins` gets one for each row as it comes, if they are made from a stream of `replaced`."""
        if replaced and replaced.format in _JSON:
            self._write(self._edited_json(rows, replaced))
        elif not replaced or not self._source:
            if replaced and (replaced.total_line or min(replaced.header_lines, default=1) > 1):
                self._notes.add(
                    "around", "With plain=True only the table is written, not what stood around it."
                )
            self._write(self._anew(rows))
        elif origins and is_current(replaced):
            columns = Columns(replaced, self._names, self._cleaning, as_read=False)
            edit = TextEdit(columns, self._speller, self._dialect, self._notes)
            again = read(replaced.path, Notes(""), replaced.options).rows
            lines = (origin.line for row in again if (origin := origin_of(row)))
            self._write(edit.streamed(((row, origins.popleft()) for row in rows), lines))
            Target.report(columns, self._notes, changed=edit.changed)
        else:
            self._edit(list(rows), Target.of(replaced))

    def _edit(self, rows: list[Fields], target: Target) -> None:
        revision = target.revise(self._names, rows, self._cleaning)
        changed = not revision.is_empty or self._dialect != target.source.dialect
        if changed:
            edit = TextEdit(revision.columns, self._speller, self._dialect, self._notes)
            self._write(edit.whole(revision))
        target.report(revision.columns, self._notes, changed=changed)

    def _anew(self, rows: Iterator[Fields]) -> Iterator[str]:
        speller, newline = self._speller, self._dialect.newline
        if suffix(self._path) == ".md":
            return _markdown(self._names, rows)
        if named_format(self._path) == "jsonl":
            return (speller.dumps(speller.record(row)) + newline for row in rows)
        if named_format(self._path) == "json":
            return iter(
                [(speller.dumps([speller.record(row) for row in rows], 2) + "\n").replace("\n", newline)]
            )
        return join(chain([speller.header()], map(speller.cells, rows)), self._dialect)

    def _edited_json(self, rows: Iterator[Fields], replaced: Source) -> Iterator[str]:
        speller, newline = self._speller, self._dialect.newline
        if os.path.getsize(self._path) > MAX_WHOLE_BYTES:
            if replaced.format == "json":
                raise TableError(f"{self._path} is too large to rewrite in place. Write a .jsonl file.")
            return (speller.dumps(speller.record(row)) + newline for row in rows)
        records = [speller.record(row) for row in rows]
        text = "".join(open_text(self._path, Notes(""), replaced.dialect.encoding).pieces(whole_lines=False))
        try:
            if replaced.format == "jsonl":
                return iter([json_edit.edited_lines(text, records, speller.dumps, newline)])
            return iter([json_edit.edited_document(text, replaced.keys, records, speller.dumps)])
        except (json.JSONDecodeError, IndexError, TypeError):
            raise TableError(f"{self._path} has changed since it was read. Read it again.") from None

    def _write(self, text: Iterator[str]) -> None:
        from tempfile import SpooledTemporaryFile

        path, encoding, bom = self._path, self._dialect.encoding, self._dialect.bom
        with SpooledTemporaryFile(16_000_000, "w+", encoding="utf-8", newline="") as spool:
            while pieces := list(islice(text, 1000)):
                piece = "".join(pieces)
                try:
                    piece.encode(encoding)
                except UnicodeEncodeError as error:
                    char = piece[error.start]
                    if self._fixed or "\ud800" <= char <= "\udfff":
                        raise TableError(f"Cannot write {show(char)} to {path} as {encoding}.") from None
                    self._notes.add("encoding", f"Written as UTF-8, because {encoding} has no {show(char)}.")
                    encoding, bom = "utf-8", named_format(path) == "csv"
                try:
                    spool.write(piece)
                except UnicodeEncodeError as error:
                    raise TableError(f"Cannot write {show(piece[error.start])} to {path}.") from None
            spool.seek(0)
            _copy(spool, path, encoding, bom)


def _dialect(source: Source | None, ending: str) -> Dialect:
    """For a new file, whose name may ask for another separator than its source has."""
    dialect = source.dialect._replace(escape=False) if source else Dialect()
    renamed = source and ending != suffix(source.path) and SEPARATORS.get(suffix(source.path), ",") != ","
    if not source or renamed or ending not in (".csv", ".txt") or dialect.separator == NO_SEPARATOR:
        return dialect._replace(separator=SEPARATORS.get(ending, ","), sep_line=False)
    return dialect


def _markdown(names: list[Any], rows: Iterator[Fields]) -> Iterator[str]:
    def line(values: Iterable[Any]) -> str:
        texts = (str(v) if isinstance(v, float) and math.isinf(v) else plain_text(v) for v in values)
        # Escaped so that a cell cannot end itself early, or become HTML or a link.
        cells = (re.sub(r"[\\|<`*]|\](?=\()", r"\\\g<0>", text) for text in texts)
        return "| " + " | ".join(re.sub(r"\r\n|\r|\n", "<br>", cell) for cell in cells) + " |\n"

    yield line(names)
    yield line(["---"] * len(names))
    for row in rows:
        yield line(dict.get(row, name) for name in names)


def _copy(spool: IO[str], path: str, encoding: str, bom: bool) -> None:
    make_folder(path)
    with open(path, "w", encoding=encoding, newline="") as file:
        file.write("\ufeff" * bom)
        while piece := spool.read(1 << 20):
            file.write(piece)
    outdate(os.path.abspath(path))
