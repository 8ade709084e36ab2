"""Tell text from binary, and name its encoding and line ends, from the beginning of a file."""

import io
from typing import NamedTuple

from .. import tables
from .tree import Tree

_SAMPLE_BYTES = 1 << 16
_NAMES = {
    "gb18030": "GBK",
    "cp932": "Shift-JIS",
    "big5hkscs": "Big5",
    "utf-8-sig": "UTF-8 with a byte-order mark",
}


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

    def open(self, offset: int = 0) -> io.TextIOWrapper:
        """Every line end reads as LF."""
        file = self.tree.open(self.path)
        file.seek(offset)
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
