"""Bytes to text: the one place where the encoding of a user's file is decided."""

import codecs
from contextlib import suppress
from typing import NamedTuple

# What people's programs save. A table has few words, so each rarer encoding would win some files by chance.
_ENCODINGS = (
    "utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 utf-32-le utf-32-be "
    "cp1252 cp1250 cp1251 cp1253 cp1254 cp1255 cp1256 cp949 gb18030 big5hkscs cp932 euc_jp"
)


class Decoded(NamedTuple):
    text: str  # without the byte-order mark
    encoding: str  # a codec's name; that of UTF-16 or UTF-32 gives the byte order
    bom: bool


def decode(data: bytes) -> Decoded | None:
    """None if the data is binary. It may be the start of a file, cut inside a character."""
    # Loading chardet takes longer than reading most files, and UTF-8 needs no guess.
    if b"\0" not in data and not data.startswith(b"%PDF-"):
        with suppress(UnicodeError):
            found = _as(data, "utf-8", "strict")
            if data.isascii() or found.bom or not found.text.isascii():
                return found
    import chardet

    name = chardet.detect(data, include_encodings=_ENCODINGS.split(), compat_names=False)["encoding"]
    if name in ("utf-16", "utf-32"):
        name += "-le" if data.startswith(b"\xff") else "-be"
    return _as(data, codecs.lookup(name.removesuffix("-sig")).name, "replace") if name else None


def _as(data: bytes, encoding: str, errors: str) -> Decoded:
    text = codecs.getincrementaldecoder(encoding)(errors).decode(data)
    return Decoded(text.removeprefix("\ufeff"), encoding, text.startswith("\ufeff"))
