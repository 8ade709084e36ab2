"""searchDocs: the passages of the docs folder that share the most telling words with a query."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct

from .files import decoded

_MAX_FILES = 500
_MAX_FILE_BYTES = 1 << 20
_PASSAGE_CHARS = 800


class SearchDocs(Struct):
    query: str
    limit: Annotated[int, Meta(ge=1)] = 5

    def run(self, folder: Path | None) -> dict[str, Any]:
        from ...skills.words import rank

        passages = [(name, passage) for name, text in documents(folder) for passage in _passages(text)]
        ranked = rank(self.query, [f"{Path(name).stem} {passage}" for name, passage in passages])
        return {
            "results": [
                {"docId": name, "title": Path(name).stem, "snippet": passage, "score": round(score, 2)}
                for index, score in ranked[: self.limit]
                for name, passage in [passages[index]]
            ]
        }


def documents(folder: Path | None) -> Iterator[tuple[str, str]]:
    """Each text file's name and content. Hidden files may be secrets, and links may lead anywhere."""
    for path in islice(_files(folder), _MAX_FILES) if folder else ():
        try:
            with path.open("rb") as file:
                text = decoded(file.read(_MAX_FILE_BYTES))
        except OSError:
            continue
        if text and folder:
            yield path.relative_to(folder).as_posix(), text


def _files(folder: Path) -> Iterator[Path]:
    for above, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        paths = (Path(above, name) for name in sorted(names) if not name.startswith("."))
        yield from (path for path in paths if path.is_file() and not path.is_symlink())


def _passages(text: str) -> Iterator[str]:
    passage = ""
    for paragraph in re.split(r"\n\s*\n", text):
        for start in range(0, len(paragraph), _PASSAGE_CHARS):
            piece = paragraph[start : start + _PASSAGE_CHARS]
            if passage and len(passage) + len(piece) > _PASSAGE_CHARS:
                yield passage.strip()
                passage = ""
            passage += f"{piece}\n"
    if passage.strip():
        yield passage.strip()
