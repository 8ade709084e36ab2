"""The two ways to report a doubt: an error, or a note that reaches the model and the user."""

from collections.abc import Callable, Iterable

from .readings import Note, TableRead

_MAX_PENDING = 30
_MAX_READS = 200
_pending: dict[str, None] = {}
_reads: dict[object, Callable[[], TableRead]] = {}


class TableError(ValueError):
    """A file cannot be read or written as a table."""


def drain_notes() -> list[str]:
    """The notes that reads and writes have left since the last call, each as one line."""
    notes = list(_pending)
    _pending.clear()
    return notes


def record_read(key: object, report: Callable[[], TableRead]) -> None:
    """`report` is called late, as a stream finds out more while it is read. A read repeated counts once."""
    if key in _reads or len(_reads) < _MAX_READS or any(note.doubt for note in report().notes):
        _reads[key] = report


def drain_reads() -> list[TableRead]:
    """What `read_table`, `read_frame` and `sql` have read since the last call."""
    reads = [report() for report in _reads.values()]
    _reads.clear()
    return reads


def spell(note: Note) -> str:
    """For a reader who writes code: the remark and the way to overrule it."""
    return f"{note.text} {note.advice}".rstrip()


class Notes:
    """The notes on one file, one for each cause and column."""

    def __init__(self, name: str, *, publish: bool = False) -> None:
        self.name = name
        self.by_cause: dict[str, Note] = {}
        self.counts: dict[str, int] = {}  # how often each cause arose
        self._publish = publish

    def add(
        self,
        cause: str,
        text: str,
        advice: str = "",
        *,
        doubt: bool = False,
        columns: tuple[str, ...] = (),
        line: int | None = None,
    ) -> None:
        self.counts[cause] = self.counts.get(cause, 0) + 1
        if self.has(cause, *columns, doubt=doubt):
            return
        key = ":".join((cause, *columns))
        self.by_cause[key] = Note(cause.partition(":")[0], text, advice, doubt, columns, line)
        if self._publish:
            self._tell(self.by_cause[key])

    def publish(self) -> None:
        """Tell the notes so far, and those to come."""
        self._publish = True
        for note in self.by_cause.values():
            self._tell(note)

    def _tell(self, note: Note) -> None:
        full = len(_pending) >= _MAX_PENDING * (1 + note.doubt)
        _pending["More notes were left out." if full else f"{self.name}: {spell(note)}"] = None

    def has(self, cause: str, *columns: str, doubt: bool = False) -> bool:
        """Whether such a note would add nothing."""
        known = self.by_cause.get(":".join((cause, *columns)))
        return known is not None and (known.doubt or not doubt)

    def all(self) -> tuple[Note, ...]:
        """Doubts first."""
        return tuple(sorted(self.by_cause.values(), key=lambda note: not note.doubt))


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
