"""`/export`: save the conversation as a script or a notebook."""

from __future__ import annotations

import os
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from ...analysis.export import ENDINGS, export
from ...core.sessions import Exchange
from ..exits import UsageError


def save_export(exchanges: Sequence[Exchange], typed: str) -> Path:
    """`typed` is a file's name, a format or nothing. No file is ever replaced."""
    name = typed.strip("\"'") or "script"
    for format, ending in ENDINGS.items():
        if name.lower() == format:
            names = (f"conversation{f'-{number}' * (number > 1)}{ending}" for number in count(1))
            name = next(name for name in names if not os.path.lexists(name))
        if name.lower().endswith(ending):
            return _write(Path(os.path.abspath(os.path.expanduser(name))), export(exchanges, format))
    raise UsageError("After /export, put script, notebook, or a file name that ends in .py or .ipynb.")


def _write(file: Path, text: str) -> Path:
    try:
        with file.open("x", encoding="utf-8") as output:
            output.write(text)
    except FileExistsError:
        raise UsageError(f"{file} exists, and is left as it is. Choose another name.") from None
    return file
