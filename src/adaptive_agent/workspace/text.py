"""Tell text from binary, and name its encoding and line ends, from the beginning of a file."""

import io
import os
from functools import cached_property
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

from .. import tables
from ..tables.stopping import check_stop
from .tree import CHUNK, Tree

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

_SAMPLE_BYTES = _STEP = 1 << 16
_NAMES = {
    "gb18030": "GBK",
    "cp932": "Shift-JIS",
    "big5hkscs": "Big5",
    "utf-8-sig": "UTF-8 with a byte-order mark",
}


class Stretch(NamedTuple):
    """The part of two versions outside which their bytes are equal. It begins and ends between lines."""

    offset: int = 0
    lines: int = 0  # before it
    tail: int = 0  # bytes after it
    between_records: bool = True  # quotes are paired before it, and after it


class _Cut(io.RawIOBase):
    def __init__(self, file: BinaryIO, stretch: Stretch) -> None:
        self._file, self._left = file, file.seek(0, os.SEEK_END) - stretch.tail - stretch.offset
        file.seek(stretch.offset)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        check_stop()
        view = memoryview(buffer)
        data = self._file.read(max(0, min(len(view), self._left)))
        view[: len(data)] = data
        self._left -= len(data)
        return len(data)

    def close(self) -> None:
        self._file.close()
        super().close()


class Text(NamedTuple):
    """One version of a text file."""

    tree: Tree
    path: str
    codec: str
    encoding: str  # its name for people
    sample: str

    @property
    def is_wide(self) -> bool:
        return self.codec.startswith(("utf-16", "utf-32"))

    @property
    def line_ends(self) -> str | None:
        # A long sample may end in half a CRLF.
        text = self.sample.removesuffix("\r") if len(self.sample) > 1000 else self.sample
        both = text.count("\r\n")
        counts = {"CRLF": both, "LF": text.count("\n") - both, "CR": text.count("\r") - both}
        return " and ".join(name for name, count in counts.items() if count) or None

    def open(self, stretch: Stretch) -> io.TextIOWrapper:
        """Every line end reads as LF."""
        file = io.BufferedReader(_Cut(self.tree.open(self.path), stretch))
        return io.TextIOWrapper(file, self.codec, errors="backslashreplace")


def sniff(tree: Tree, path: str, other: Text | None = None) -> Text | None:
    """None for a binary. `other`, another version of the file, settles a doubtful encoding."""
    with tree.open(path) as file:
        data = file.read(_SAMPLE_BYTES)
    if not (found := tables.decode(data)) or "\0" in found.text:
        return None
    codec, text = found.encoding, found.text
    if codec.startswith("utf"):
        name = codec.upper().removesuffix("-LE").replace("-BE", " big-endian")
        if found.bom:  # these codecs pass over the mark
            codec = "utf-8-sig" if codec == "utf-8" else codec[:6]
        return Text(tree, path, codec, _NAMES.get(codec, name), text)
    if other and not other.codec.startswith("utf"):
        theirs = data.decode(other.codec, "replace")
        if "\ufffd" not in theirs[:-1] and not "".join(set(theirs) & set(other.sample)).isascii():
            codec, text = other.codec, theirs
    return Text(tree, path, codec, _NAMES.get(codec, codec), text)


class Versions:
    """The old and the new version of a file, either of which may not exist."""

    def __init__(self, path: str, old: Tree | None, new: Tree | None) -> None:
        self.path, self.old, self.new = path, old, new
        after = sniff(new, path) if new else None
        before = sniff(old, path, after) if old else None
        if new and before and after and after.codec != before.codec:
            after = sniff(new, path, before)
        self.old_text, self.new_text = before, after
        self.is_text = bool(before) == bool(old) and bool(after) == bool(new)

    @cached_property
    def stretch(self) -> Stretch:
        old, new = self.old_text, self.new_text
        if not (old and new) or old.codec != new.codec or old.is_wide:
            return Stretch()
        with old.tree.open(self.path) as left, new.tree.open(self.path) as right:
            offset, lines, paired = _equal_end(left, right)
            room = min(left.seek(0, os.SEEK_END), right.seek(0, os.SEEK_END)) - offset
            tail, _, paired_after = _equal_end(left, right, room)
        return Stretch(offset, lines, tail, paired and paired_after)


def _equal_end(left: BinaryIO, right: BinaryIO, backwards: int | None = None) -> tuple[int, int, bool]:
    """Bytes and lines that are equal at the start, or within so many bytes of the end; and if quotes pair.

    The last equal chunk is not counted, so that it can give context.
    """
    found = (0, 0, True)
    done = lines = quotes = 0
    while backwards is None or done + _STEP <= backwards:
        check_stop()
        for file in (left, right) if backwards is not None else ():
            file.seek(-done - _STEP, os.SEEK_END)
        if len(chunk := left.read(_STEP)) < _STEP or chunk != right.read(_STEP):
            break
        cut = chunk.find(b"\n") + 1 if backwards is None else chunk.rfind(b"\n") + 1
        outer = chunk[:cut] if backwards is None else chunk[cut:]
        paired = (quotes + outer.count(b'"')) % 2 == 0
        if done and cut and (paired or not found[2] or done - found[0] > CHUNK):
            found = done + len(outer), lines + 1, paired
        done += _STEP
        lines += chunk.count(b"\n")
        quotes += chunk.count(b'"') if b'"' in chunk else 0
    return found


def form_notes(old: Text, new: Text) -> list[str]:
    """What a diff of the decoded lines cannot show."""
    notes = []
    # Plain ASCII is as much cp1252 or cp949 as it is UTF-8.
    plain = any(text.codec == "utf-8" and text.sample.isascii() for text in (old, new))
    legacy = not (old.codec.startswith("utf") and new.codec.startswith("utf"))
    if old.encoding != new.encoding and not (plain and legacy):
        notes.append(f"The encoding changes from {old.encoding} to {new.encoding}.")
    if old.line_ends and new.line_ends and old.line_ends != new.line_ends:
        notes.append(f"The line ends change from {old.line_ends} to {new.line_ends}.")
    return notes
