"""Open a file: what format it is in, and its text in bounded pieces."""

import codecs
import io
import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import IO, Any, NamedTuple

from ..decoding import decode
from ..limits import MAX_LINE, MAX_WHOLE_BYTES
from ..notes import Notes, TableError, show, show_some
from ..stopping import check_stop

StrPath = str | os.PathLike[str]
_ENDINGS = {
    "csv": ".csv .tsv .tab .psv",
    "json": ".json",
    "jsonl": ".jsonl .ndjson",
    "excel": ".xlsx .xlsm .xls",
    "parquet": ".parquet",
    "sqlite": ".db .sqlite .sqlite3",
    "pdf": ".pdf",
    "word": ".docx",
}
_FORMATS = {ending: form for form, endings in _ENDINGS.items() for ending in endings.split()}
_STARTS = {b"PK\x03\x04": "excel", b"\xd0\xcf\x11\xe0": "excel", b"PAR1\x15": "parquet"}
_STARTS |= {b"%PDF-": "pdf", b"SQLite format 3\0": "sqlite"}
_PIECE = 1 << 16


class Packed(NamedTuple):
    """A file inside a .gz or .zip file. It stands wherever a path does, and is never unpacked to disk."""

    path: str
    member: str | None  # None in a .gz file
    name: str
    size: int  # as declared

    def __fspath__(self) -> str:
        return self.path


@contextmanager
def guard(name: str, what: str = "a workbook") -> Iterator[None]:
    """Turns whatever a damaged file makes a library raise, a panic in Rust included, into a TableError."""
    try:
        yield
    except (TableError, MemoryError, PermissionError, FileNotFoundError, UnicodeError):
        raise
    except ImportError as error:
        raise TableError(f"Reading {name} needs {error.name}, from the [data] extra.") from None
    except BaseException as error:
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        check_stop()  # which a library may have reported as its own failure
        reason = show(str(error), 100)
        raise TableError(f"{name} is damaged, locked with a password, or not {what}: {reason}") from None


@contextmanager
def opened(path: StrPath) -> Iterator[IO[bytes]]:
    if not isinstance(path, Packed):
        with open(path, "rb") as file:
            yield file
        return
    import gzip
    import zipfile

    with guard(path.name, "a whole archive"):
        inner: Any = zipfile.ZipFile(path.path).open(path.member) if path.member else gzip.open(path.path)  # noqa: SIM115
        with inner:
            yield inner


def size_of(path: StrPath) -> int:
    return path.size if isinstance(path, Packed) else os.path.getsize(path)


def all_bytes(path: StrPath, name: str, most: int = MAX_WHOLE_BYTES) -> bytes:
    with opened(path) as file:
        data = b"".join(iter(lambda: file.read(_PIECE) if file.tell() <= most else b"", b""))
    if len(data) > most:
        raise TableError(f"{name} is over {most // 10**6} MB, too large to read in one piece.")
    return data


def members(path: StrPath, name: str) -> dict[str, Packed]:
    """The files in a .gz or .zip file, tables first; none in any other file."""
    start = first_bytes(path, 4)
    if start.startswith(b"\x1f\x8b"):
        with open(path, "rb") as file:
            size = file.seek(-4, os.SEEK_END) if len(start) == 4 else 0
            size = max(size, int.from_bytes(file.read(), "little"))
        inner = os.path.basename(name[:-3] if suffix(name) == ".gz" else name)
        return {inner: Packed(os.fspath(path), None, inner, size)}
    if suffix(name) != ".zip":
        return {}
    import zipfile

    with guard(name, "a zip file"), zipfile.ZipFile(path) as archive:
        files = [one for one in archive.infolist() if not re.search(r"/$|(^|/)(\.|__MACOSX)", one.filename)]
    if not files:
        raise TableError(f"{name} is empty.")
    files.sort(key=lambda one: not is_table_name(one.filename))
    return {f.filename: Packed(os.fspath(path), f.filename, f.filename, f.file_size) for f in files}


def suffix(name: StrPath) -> str:
    return os.path.splitext(name)[1].lower()


def named_format(name: StrPath) -> str | None:
    return _FORMATS.get(suffix(name))


def is_table_name(name: str) -> bool:
    """Whether a file of this name always holds a table. A `.json` file may hold anything."""
    return named_format(name) in ("csv", "jsonl", "excel", "parquet")


def first_bytes(path: StrPath, count: int) -> bytes:
    try:
        mode = os.stat(path).st_mode
    except FileNotFoundError as error:
        raise FileNotFoundError(error.errno, _not_found(os.fspath(path)), os.fspath(path)) from None
    if not stat.S_ISREG(mode):
        raise TableError(f"{os.fspath(path)} is {'a folder, ' if stat.S_ISDIR(mode) else ''}not a file.")
    with opened(path) as file:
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


def format_of(path: StrPath, name: str) -> str:
    """Exports are often misnamed, so the content has the last word."""
    named, start = named_format(name), first_bytes(path, 16)
    if found := next((form for mark, form in _STARTS.items() if start.startswith(mark)), None):
        return "word" if found == "excel" and named == "word" else found
    if named in (None, "csv", "json", "jsonl") or suffix(name) == ".xls" or not start:
        return named if named in ("json", "jsonl") else "csv"
    what = "an Excel workbook" if named == "excel" else f"a {suffix(name)} file"
    raise TableError(f"{name} is not {what}. If it is text, name it .csv.")


def chosen(names: list[str], wanted: str | int, name: str, what: str = "sheet") -> str:
    spelled = (
        one for one in sorted(names, key=lambda one: one != wanted) if one.lower() == str(wanted).lower()
    )
    if found := next(spelled, None) or next((one for n, one in enumerate(names) if n == wanted), None):
        return found
    raise TableError(f"{name} has no {what} {show(wanted)}. It has {show_some(names, 30, 200)}.")


def pick(names: list[str], wanted: str | int | None, notes: Notes, what: str) -> str:
    """One of the tables in a database or a document, or of the files in an archive."""
    if not names:
        raise TableError(f"{notes.name} has no {what}s.")
    if wanted is None and len(names) > 1:
        text = f"Only {show(names[0], 200)} is read, not {show_some(names[1:], 10)}."
        notes.add("sheets", text, f"Pass sheet= to choose a {what}.", doubt=True)
    return names[0] if wanted is None else chosen(names, wanted, notes.name, what)


def too_large(name: str, limit: str) -> TableError:
    return TableError(
        f"{name} is over {limit}, too large for a list. "
        f"Loop over read_table({name!r}, stream=True), or query it with sql()."
    )


class TextFile(NamedTuple):
    path: StrPath
    name: str
    encoding: str
    bom: bool
    whole: bool = False  # it will be held in memory, and an archive may have lied about its size

    def pieces(self, *, whole_lines: bool = True) -> Iterator[str]:
        try:
            with opened(self.path) as raw, io.TextIOWrapper(raw, self.encoding, newline="") as file:
                size = len(file.read(self.bom))
                while piece := file.read(_PIECE):
                    check_stop()
                    rest = file.readline(MAX_LINE) if whole_lines else ""
                    if len(rest) >= MAX_LINE:
                        raise TableError(f"{self.name} has a line of over {MAX_LINE:,} characters.")
                    if (size := size + len(piece) + len(rest)) > MAX_WHOLE_BYTES and self.whole:
                        raise too_large(self.name, f"{MAX_WHOLE_BYTES // 10**6} MB")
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
        with opened(self.path) as raw, io.TextIOWrapper(raw, self.encoding, "replace") as file:
            while piece := file.read(_PIECE):
                before, damage, _ = piece.partition("\ufffd")
                line += before.count("\n")
                if damage:
                    break
        return line


def open_text(path: StrPath, notes: Notes, encoding: str | None = None, *, quick: bool = False) -> TextFile:
    """With `quick`, only the start of a large file is searched for signs of its encoding."""
    head = first_bytes(path, 4096)
    pieces = 64 if quick else 1024 if isinstance(path, Packed) else 1 << 40
    sample = head if b"\0" in head or head.startswith(codecs.BOM_UTF8) else _first_foreign(path, pieces)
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
    with opened(path) as file:
        for _ in range(pieces):
            check_stop()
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
