"""The two ways to report a doubt: an error, or a note that reaches the model and the user."""

from collections.abc import Iterable

_MAX_PENDING = 30
_pending: dict[str, None] = {}


class TableError(ValueError):
    """A file cannot be read or written as a table."""


def drain_notes() -> list[str]:
    """The notes that reads and writes have left since the last call."""
    notes = list(_pending)
    _pending.clear()
    return notes


class Notes:
    """The notes on one file, one for each cause."""

    def __init__(self, name: str, *, publish: bool = False) -> None:
        self.name = name
        self.by_cause: dict[str, str] = {}
        self._publish = publish

    def add(self, cause: str, text: str) -> None:
        if cause in self.by_cause:
            return
        self.by_cause[cause] = text
        if self._publish:
            full = len(_pending) >= _MAX_PENDING
            _pending["More notes were left out." if full else f"{self.name}: {text}"] = None


def show(value: object, width: int = 40) -> str:
    """A value as Python spells it, so on one line and free of terminal codes, cut to `width`."""
    if isinstance(value, str):
        return repr(value if len(value) <= width else value[:width] + "…")
    text = repr(value)
    return text if len(text) <= width else text[:width] + "…"


def show_some(values: Iterable[object], most: int = 3, width: int = 40) -> str:
    listed = list(values)
    more = f" and {len(listed) - most:,} more" if len(listed) > most else ""
    return ", ".join(show(value, width) for value in listed[:most]) + more
