"""Values taken apart into single numbers, texts and truths, each under its labels. Pure."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from ..verify.values import is_table
from .citations import Path
from .figures import Figure
from .wording import Span

_MOST_LEAVES = 3000


class Leaf(Struct, frozen=True, eq=False):
    """Leaves that differ in one label are each other's rivals."""

    path: Path
    item: Any
    labels: tuple[str, ...]  # the value's name, then its keys, or its row's text and its column


class Mention(Struct, frozen=True, eq=False):
    """A place in an answer, and the leaves that it could stand for."""

    at: Span
    leaves: list[Leaf]
    figure: Figure | None = None


def leaves_of(value: Any, path: Path, labels: tuple[str, ...]) -> Iterator[Leaf]:
    if is_table(value):
        for at, row in enumerate(value[: _MOST_LEAVES // len(value[0] or [0]) + 1]):
            texts = [str(cell) for n, cell in enumerate(row.values()) if isinstance(cell, str) or not n]
            for column, cell in row.items():
                yield from leaves_of(cell, (*path, at, column), (*labels, " ".join(texts[:2]), column))
    elif isinstance(value, dict | list):
        for key, item in list(value.items() if isinstance(value, dict) else enumerate(value))[:_MOST_LEAVES]:
            yield from leaves_of(item, (*path, key), (*labels, key) if isinstance(key, str) else labels)
    else:
        yield Leaf(path, value, labels)
