"""Open a file: what format it is in, and its text in bounded pieces."""

import codecs
import io
import os
import re
import stat
from collections.abc import Iterator
from itertools import chain
from typing import Literal, NamedTuple

from ..decoding import decode
from ..limits import MAX_LINE
from ..notes import Notes, TableError, show, show_some

StrPath = str | os.PathLike[str]
Format = Literal["csv", "json", "jsonl", "excel"]
_FORMATS: dict[str, Format] = {
    ".csv": "csv",
    ".tsv": "csv",
    ".tab": "csv",
    ".psv": "csv",
    ".json": "json",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".xlsx": "excel",
    ".xlsm": "excel",
    ".xls": "excel",
}
_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_PIECE = 1 << 16


def suffix(name: StrPath) -> str:
    return os.path.splitext(name)[1].lower()


def named_format(name: StrPath) -> Format | None:
    return _FORMATS.get(suffix(name))


def is_table_name(name: str) -> bool:
    """Whether a file of this name always holds a table. A `.json` file may hold anything."""
    return named_format(name) not in (None, "json")


def first_bytes(path: StrPath, count: int) -> bytes:
    try:
        mode = os.stat(path).st_mode
    except FileNotFoundError as error:
        raise FileNotFoundError(error.errno, _not_found(os.fspath(path)), os.fspath(path)) from None
    if not stat.S_ISREG(mode):
        raise TableError(f"{os.fspath(path)} is {'a folder, ' if stat.S_ISDIR(mode) else ''}not a file.")
    with open(path, "rb") as file:
        return file.read(count)


def _not_found(path: str) -> str:
    from difflib import get_close_matches

    folder, name = os.path.split(path)
    try:
        near = get_close_matches(name, os.listdir(folder or ".")[:2000])
    except OSError:
        near = []
    paths = show_some((os.path.join(folder, other) for other in near), width=200)
    return f"No such file (did you mean {paths}?)" if near else "No such file"


def format_of(path: StrPath, name: str) -> Format:
    """Exports are often misnamed, so the content has the last word."""
    named = named_format(name)
    start = first_bytes(path, 4)
    if start in _WORKBOOK_STARTS:
        return "excel"
    if start and named == "excel" and suffix(name) != ".xls":
        raise TableError(f"{name} is not an Excel workbook. If it is text, name it .csv.")
    return "csv" if named in (None, "excel") else named or "csv"


class TextFile(NamedTuple):
    path: StrPath
    name: str
    encoding: str
    bom: bool

    def pieces(self, *, whole_lines: bool = True) -> Iterator[str]:
        try:
            with open(self.path, encoding=self.encoding, newline="") as file:
                file.read(self.bom)
                while piece := file.read(_PIECE):
                    rest = file.readline(MAX_LINE) if whole_lines else ""
                    if len(rest) >= MAX_LINE:
                        raise TableError(f"{self.name} has a line of over {MAX_LINE:,} characters.")
                    yield piece + rest
        except UnicodeError:
            raise TableError(
                f"{self.name}: line {self._damaged_line():,} is not valid {self.encoding}. The file is "
                "damaged or mixes encodings; if you know its encoding, pass it, as in encoding='cp1252'."
            ) from None

    def lines(self) -> Iterator[str]:
        return chain.from_iterable(io.StringIO(piece, newline="") for piece in self.pieces())

    def head(self) -> str:
        return next(self.pieces(whole_lines=False), "")

    def _damaged_line(self) -> int:
        line = 1
        with open(self.path, encoding=self.encoding, errors="replace") as file:
            while piece := file.read(_PIECE):
                before, damage, _ = piece.partition("\ufffd")
                line += before.count("\n")
                if damage:
                    break
        return line


def open_text(path: StrPath, notes: Notes, encoding: str | None = None, *, quick: bool = False) -> TextFile:
    """With `quick`, only the start of a large file is searched for signs of its encoding."""
    head = first_bytes(path, 4096)
    sample = (
        head
        if b"\0" in head or head.startswith(codecs.BOM_UTF8)
        else _first_foreign(path, 64 if quick else 1 << 40)
    )
    found = decode(sample)
    if encoding and not (found and found.bom):
        return TextFile(path, notes.name, known_encoding(encoding), False)
    if not found or head.startswith(b"%PDF-"):
        raise TableError(f"{notes.name} is not a text file.")
    if not found.encoding.startswith("utf"):
        lines = [line for line in sample.splitlines() if not line.isascii()]
        if sum("\ufffd" not in line.decode(errors="replace") for line in lines) * 2 >= len(lines):
            return TextFile(path, notes.name, "utf-8", False)  # with damage, which reading reports by line
        word = re.search(r"\w{0,12}[^\x00-\x7f]\w{0,12}", found.text)
        example = f", which gives {show(word[0])}" if word else ""
        notes.add("encoding", f"Not UTF-8; read as {found.encoding}{example}.", "If garbled, pass encoding=.")
    return TextFile(path, notes.name, found.encoding, found.bom)


def known_encoding(encoding: str) -> str:
    try:
        "".encode(encoding)
    except LookupError:
        raise TableError(f"Unknown encoding {show(encoding)}. Leave it out to have it detected.") from None
    name = codecs.lookup(encoding).name
    return "utf-8" if name == "utf-8-sig" else name


def _first_foreign(path: StrPath, pieces: int) -> bytes:
    """The first stretch of the file that is not ASCII."""
    with open(path, "rb") as file:
        for _ in range(pieces):
            piece = file.read(_PIECE) + file.readline(_PIECE)
            if not piece or not piece.isascii():
                piece += file.read(_PIECE * 4)
                return piece + b"\n" if piece and not file.read(1) else piece  # no character is cut short
    return b""


def known_separator(separator: str) -> str:
    if len(separator) != 1 or separator in '"\r\n':
        raise TableError(f"The separator is one character, such as ';' or '\\t', not {show(separator)}.")
    return separator


def make_folder(path: str) -> None:
    folder = os.path.dirname(path)
    if folder and not os.path.isdir(folder):
        os.makedirs(folder, exist_ok=True)
