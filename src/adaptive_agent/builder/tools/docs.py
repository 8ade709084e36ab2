"""searchDocs: the passages of the documents at hand that share the most telling words with a query."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from ... import tables
from ...workspace import Stage, WorkspaceError
from ..named_files import some_files
from .table import SearchDocs

_MAX_FILES = 500
_MAX_FILE_CHARS = 1 << 20
_PASSAGE_CHARS = 800
_PROSE = (".md", ".txt", ".rst", ".pdf", ".docx", ".html")


def search_docs(asked: SearchDocs, folder: Path | None, stage: Stage) -> dict[str, Any]:
    from ...skills.words import rank

    own = ((path, stage.locate(path)) for path in some_files(stage) if is_prose(path))
    found = [*documents(folder), *_texts(own)]
    passages = [(name, passage) for name, text in found for passage in _passages(text)]
    ranked = rank(asked.query, [f"{Path(name).stem} {passage}" for name, passage in passages])
    return {
        "results": [
            {"docId": name, "title": Path(name).stem, "snippet": passage, "score": round(score, 2)}
            for index, score in ranked[: asked.limit]
            for name, passage in [passages[index]]
        ]
    }


def is_prose(path: str) -> bool:
    return path.lower().endswith(_PROSE)


def documents(folder: Path | None) -> Iterator[tuple[str, str]]:
    """Each text's name and content, in the host's folder of docs."""
    return _texts(_files(folder) if folder else ())


def _texts(files: Iterable[tuple[str, Path]]) -> Iterator[tuple[str, str]]:
    from ...tables.stopping import check_stop

    with suppress(WorkspaceError):
        for name, file in islice(files, _MAX_FILES):
            check_stop()
            with suppress(OSError, tables.TableError):
                yield name, tables.text_of(file, name, limit=_MAX_FILE_CHARS)


def _files(folder: Path) -> Iterator[tuple[str, Path]]:
    """Hidden files may be secrets, and links may lead anywhere."""
    for above, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for path in (Path(above, name) for name in sorted(names) if not name.startswith(".")):
            if path.is_file() and not path.is_symlink():
                yield path.relative_to(folder).as_posix(), path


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
