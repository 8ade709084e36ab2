"""Read, only for the notes and shapes, the tables that some code has read by its own means."""

import os
from typing import Any

from ..tables import is_table_name, sheet_names
from ..tables.notes import TableError, record_read
from ..tables.read.loading import published
from ..tables.read.options import Options
from ..tables.read.reader import ends_plainly
from ..tables.readings import Note, TableRead

_WHOLE_BYTES = 8_000_000  # for all the files together; of a larger one, only the start and the end are read
_MOST_SHEETS = 12


def survey(input: dict[str, Any]) -> None:
    """Of a workbook, the sheets that are among the code's `texts` are read, or with `any_sheet` all."""
    for path in input["paths"]:
        whole = os.path.getsize(path) * len(input["paths"]) < _WHOLE_BYTES
        try:
            chosen = [name for name in sheet_names(path) if input["any_sheet"] or name in input["texts"]]
            for sheet in chosen[:_MOST_SHEETS] if chosen else (None,):
                try:
                    _read(path, Options(sheet=sheet, whole=whole, quick=not whole))
                except TableError:
                    if len(chosen) < 2:  # one of several may be blank
                        raise
        except TableError as error:
            if is_table_name(path) and os.path.getsize(path):
                _note_refusal(path, str(error))


def _note_refusal(path: str, reason: str) -> None:
    record_read(path, lambda: TableRead(path, None, None, (), (Note("refused", reason, doubt=True),)))


def _read(path: str, options: Options) -> None:
    reading = published(path, options)
    source = reading.source
    if reading.estimate and source.format == "csv" and not source.packed and not ends_plainly(reading):
        source.notes.add("total", "Its last lines are unlike the rest, and may be a total or a footnote.")
