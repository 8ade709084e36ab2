"""The table that a file holds at the moment when rows are written over it."""

import os
from collections.abc import Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

from ..limits import MAX_WHOLE_BYTES
from ..notes import Notes
from ..read.options import Options
from ..read.reader import collector_paused, read
from ..read.rows import Source, origin_of
from ..sources import is_current, options_for
from .revision import FIRST_ROWS, Cleaning, Columns, Fields, Revision, same


class Target(NamedTuple):
    source: Source
    as_read: bool  # the tool's rows came from this very reading
    unmoved: bool = False  # or at least from the file as it is now

    @classmethod
    def of(cls, source: Source) -> "Target":
        current = is_current(source)
        if current and source.options.whole:
            return cls(source, True, True)
        return cls(_read(source.path, _options(source)), False, current)

    def revise(self, names: Sequence[Any], rows: Sequence[Fields], cleaning: Cleaning) -> Revision:
        with collector_paused():
            columns = Columns(self.source, names, cleaning, rows[:FIRST_ROWS], as_read=self.as_read)
            return Revision(columns, self.source.origins, rows, by_line=self.unmoved)

    @staticmethod
    def report(columns: Columns, notes: Notes, *, changed: bool) -> None:
        if kept := columns.explain_kept(changed=changed):
            notes.add("kept", kept)
        elif not changed:
            advice = "To write trimmed text, pass trim=True; for ISO dates or bare numbers, plain=[columns]."
            notes.add("unchanged", "The rows are as they were read, so the file is unchanged.", advice)


def read_again(path: str, sheet: str | int | None = None) -> Source:
    """With the options that the tool gave, if it has read this table."""
    return _read(path, (options_for(os.path.abspath(path), sheet) or Options())._replace(sheet=sheet))


def _read(path: str, options: Any) -> Source:
    with collector_paused():
        reading = read(path, Notes(path), options._replace(whole=os.path.getsize(path) <= MAX_WHOLE_BYTES))
        reading.source.origins = [origin for row in reading.rows if (origin := origin_of(row))]
    return reading.source


def holds(source: Source, rows: Sequence[Fields]) -> bool:
    """Whether these are the file's rows, in whatever format it is."""
    held = read(source.path, Notes(source.notes.name), _options(source)).rows
    pairs = zip_longest(rows, held, fillvalue={"": NotImplemented})
    return all(
        row.keys() == old.keys() and all(same(row[key], old[key]) for key in row) for row, old in pairs
    )


def _options(source: Source) -> Any:
    return source.options._replace(sheet=source.sheet or source.options.sheet)
