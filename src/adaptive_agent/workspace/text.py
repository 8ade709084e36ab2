"""Tell text from binary, and name its encoding and line ends, from the beginning of a file."""

import codecs
import io
from typing import NamedTuple

from .tree import Tree

_SAMPLE_BYTES = 1 << 16
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32", "UTF-32"),
    (codecs.BOM_UTF32_BE, "utf-32", "UTF-32 big-endian"),
    (codecs.BOM_UTF8, "utf-8-sig", "UTF-8 with a byte-order mark"),
    (codecs.BOM_UTF16_LE, "utf-16", "UTF-16"),
    (codecs.BOM_UTF16_BE, "utf-16", "UTF-16 big-endian"),
)
_LEGACY = {"cp1252": "cp1252", "cp949": "cp949", "gb18030": "GBK", "cp932": "Shift-JIS", "cp1251": "cp1251"}
_CONTROLS = bytes([*range(1, 7), *range(14, 27), *range(28, 32)])


class Text(NamedTuple):
    """One version of a text file."""

    tree: Tree
    path: str
    codec: str
    encoding: str  # its name for people
    sample: str

    @property
    def is_wide(self) -> bool:
        return self.codec in ("utf-16", "utf-32")

    @property
    def line_ends(self) -> str | None:
        # A long sample may end in half a CRLF.
        text = self.sample.removesuffix("\r") if len(self.sample) > 1000 else self.sample
        both = text.count("\r\n")
        counts = {"CRLF": both, "LF": text.count("\n") - both, "CR": text.count("\r") - both}
        return " and ".join(name for name, count in counts.items() if count) or None

    def open(self, offset: int = 0) -> io.TextIOWrapper:
        """Every line end reads as LF."""
        file = self.tree.open(self.path)
        file.seek(offset)
        return io.TextIOWrapper(file, self.codec, errors="backslashreplace")


def sniff(tree: Tree, path: str, other: Text | None = None) -> Text | None:
    """None for a binary. `other`, another version of the file, settles a doubtful encoding."""
    with tree.open(path) as file:
        data = file.read(_SAMPLE_BYTES)
    for mark, codec, name in _MARKS:
        if data.startswith(mark):
            sample = _decode(data, codec)
            return None if sample is None else Text(tree, path, codec, name, sample)
    if b"\0" in data or data.startswith(b"%PDF-"):
        return None
    if (sample := _decode(data, "utf-8")) is not None:
        return Text(tree, path, "utf-8", "UTF-8", sample)
    if len(data) - len(data.translate(None, _CONTROLS)) > len(data) // 50:
        return None
    readings = {codec: text for codec in _LEGACY if (text := _decode(data, codec)) is not None}
    if not readings:
        return Text(tree, path, "utf-8", "an unknown encoding", data.decode(errors="backslashreplace"))
    codec = _likeliest(data, readings, other)
    return Text(tree, path, codec, _LEGACY[codec], readings[codec])


def _decode(data: bytes, codec: str) -> str | None:
    try:
        return codecs.getincrementaldecoder(codec)().decode(data, final=len(data) < _SAMPLE_BYTES)
    except UnicodeError:
        return None


def _likeliest(data: bytes, readings: dict[str, str], other: Text | None) -> str:
    known = {char for char in set(other.sample) if not char.isascii()} if other else set()
    shared = {codec: len(known.intersection(text)) for codec, text in readings.items()}
    best = max(shared, key=shared.__getitem__)
    if shared[best] or len(readings) == 1:
        return best
    from ..tables.read.charsets import guess

    return codec if (codec := guess(data)) in readings else best


def form_notes(old: Text, new: Text) -> list[str]:
    """What a diff of the decoded lines cannot show."""
    notes = []
    # Plain ASCII is as much cp1252 or cp949 as it is UTF-8.
    plain = any(text.codec == "utf-8" and text.sample.isascii() for text in (old, new))
    legacy = old.codec in _LEGACY or new.codec in _LEGACY
    if old.encoding != new.encoding and not (plain and legacy):
        notes.append(f"The encoding changes from {old.encoding} to {new.encoding}.")
    if old.line_ends and new.line_ends and old.line_ends != new.line_ends:
        notes.append(f"The line ends change from {old.line_ends} to {new.line_ends}.")
    return notes
