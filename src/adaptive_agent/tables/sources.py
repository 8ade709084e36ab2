"""Remember the tables that this process has read, to tell which one some rows came from."""

from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any

from .read.rows import Source, origin_of

_recent: deque[Source] = deque(maxlen=4)


def remember(source: Source) -> None:
    _recent.appendleft(source)


def source_of(rows: Sequence[Mapping[Any, Any]], names: Sequence[Any], target: str) -> Source | None:
    """The file being overwritten if it was read; else the one that the rows name or most resemble."""
    own = next((origin.source for row in rows[:1000] if (origin := origin_of(row))), None)
    if own and own.path == target:
        return own
    if replaced := next((source for source in _recent if source.path == target), None):
        return replaced
    if own or not _recent:
        return own
    if not rows and not names:
        return _recent[0]
    best = max(_recent, key=lambda source: len(set(source.names).intersection(names)))
    if set(best.names).intersection(names):
        return best
    # Every column was renamed, but the rows may still hold the very objects that were read.
    held = {id(v) for row in rows[:20] for v in row.values() if type(v) is float or len(str(v)) > 3}
    held -= {id(None), id(True), id(False)}
    return next((s for s in _recent if any(id(v) in held for c in s.columns for v in c.values())), None)
