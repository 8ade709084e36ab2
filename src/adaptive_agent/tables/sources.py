"""Remember the tables that this process has read, to tell which one some rows came from."""

import os
from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any
from weakref import WeakKeyDictionary

from .read.rows import Source, origin_of

_recent: deque[Source] = deque(maxlen=4)
_stamps: WeakKeyDictionary[Source, object] = WeakKeyDictionary()
_options: dict[tuple[str, str | None], Any] = {}  # by path and sheet, for longer than the rows are kept
_names: dict[str, set[str]] = {}


def remember(source: Source) -> None:
    _recent.appendleft(source)
    _stamps[source] = _stamp(source.path)


def remember_options(source: Source) -> None:
    _options[source.path, source.sheet] = source.options
    if source.format == "csv" and not source.packed:
        _names[source.path] = set(source.names)


def likeliest_reading(names: Sequence[Any]) -> tuple[str, Any] | None:
    """The path and options of the text table read that shares the most of these columns."""
    best = max(reversed(_names), key=lambda path: len(_names[path].intersection(names)), default=None)
    return (best, options_for(best, None)) if best and _names[best].intersection(names) else None


def outdate(path: str) -> None:
    """Two writes may fall within one tick of the file system's clock."""
    for source in [source for source in _stamps if source.path == path]:
        _stamps[source] = None


def is_current(source: Source) -> bool:
    return _stamps.get(source) == _stamp(source.path)


def _stamp(path: str) -> object:
    try:
        info = os.stat(path)
    except OSError:
        return object()
    return info.st_mtime_ns, info.st_size


def options_for(path: str, sheet: object) -> Any:
    return _options.get((path, sheet if isinstance(sheet, str) else None))


def latest_reading(path: str) -> Source | None:
    return next((source for source in _recent if source.path == path), None)


def source_of(rows: Sequence[Mapping[Any, Any]], names: Sequence[Any], target: str) -> Source | None:
    """The file being overwritten if it was read; else the one that the rows name or most resemble."""
    own = next((origin.source for row in rows[:1000] if (origin := origin_of(row))), None)
    if own and own.path == target:
        return own
    if replaced := [source for source in _recent if source.path == target]:
        return max(replaced, key=lambda source: len(set(source.names).intersection(names)))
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
