"""The text of a file, for reading and searching."""

import gzip
import os

from .decoding import decode
from .limits import MAX_TEXT
from .notes import TableError
from .read import papers
from .read.files import StrPath, first_bytes, suffix
from .read.sheets import Guard


def text_of(path: StrPath, name: str | None = None, *, limit: int = MAX_TEXT) -> str:
    """At most `limit` characters of a text, .gz, PDF or Word file. Raises TableError for any other."""
    name = name or os.path.basename(path)
    start = first_bytes(path, 5)
    with (gzip.open if start.startswith(b"\x1f\x8b") else open)(path, "rb") as file, Guard(name, "text"):
        if start == b"%PDF-" or suffix(name) == ".docx":
            text = ""
            for part in papers.parts(file, "pdf" if start == b"%PDF-" else "word", name):  # type: ignore[arg-type]
                text += f"[page {part.page}]\n" * bool(part.page) + part.text + "\n"
                if len(text) >= limit:
                    break
            return text[:limit]
        if found := decode(file.read(limit * 4)):
            return found.text[:limit]
    raise TableError(f"{name} is not a text file.")
