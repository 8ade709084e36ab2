"""Write rows as an Excel workbook of one sheet."""

import io
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from itertools import chain
from typing import Any

from .limits import MAX_COLUMNS
from .notes import Notes, TableError, show
from .read import dates
from .read.delimited import Quoted
from .read.files import make_folder
from .read.rows import Source
from .read.sheets import Workbook
from .read.stored import Stored
from .spelling import Speller, plain_text, plain_value

_MAX_ROWS = 1_048_576
_MAX_TEXT = 32_767
_CLOCK = re.compile(r"(0[0-9]|0|[1-9][0-9]{0,4}):([0-5][0-9]):([0-5][0-9](?:\.[0-9]{3}(?:000)?)?)")
_FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def write_sheet(
    path: str,
    names: list[Any],
    rows: Iterable[dict[Any, Any]],
    source: Source | None,
    notes: Notes,
    *,
    plain: bool,
) -> None:
    try:
        import openpyxl  # type: ignore[import-untyped,unused-ignore]
    except ImportError:
        raise TableError(
            "Writing .xlsx needs openpyxl, from the [data] extra (pip install openpyxl). Write .csv instead."
        ) from None
    _refuse_to_lose_sheets(path)
    book = openpyxl.Workbook()
    sheet = book.active
    sheet.title = (source and source.sheet) or "Sheet1"
    sheet.freeze_panes = "A2"
    speller = Speller(source if source and source.format == "excel" and not plain else None, names, notes)
    for number, line in enumerate(chain([speller.sheet_header()], map(speller.sheet_values, rows)), 1):
        values = list(map(_cell, line))
        if number > _MAX_ROWS or len(values) > MAX_COLUMNS:
            raise TableError(
                f"A sheet holds {_MAX_ROWS:,} rows of {MAX_COLUMNS:,} cells. Write .csv instead."
            )
        for place, value in enumerate(values, 1):
            if isinstance(value, str) and (len(value) > _MAX_TEXT or _FORBIDDEN.search(value)):
                raise TableError(f"Excel cannot hold {show(value)} (row {number:,}). Write .csv instead.")
            cell = sheet.cell(number, place, value)
            if isinstance(value, str):
                cell.data_type = "s"  # never a formula
            if number == 1:
                sheet.column_dimensions[cell.column_letter].width = min(40, max(19, len(str(value)) + 2))
    buffer = io.BytesIO()
    book.save(buffer)
    if source and source.path == os.path.abspath(path):
        notes.add("rebuilt", "Only the table's values are written: no formatting, formulas, title or total.")
    make_folder(path)
    with open(path, "wb") as file:
        file.write(buffer.getbuffer())


def _refuse_to_lose_sheets(path: str) -> None:
    sheets: list[str] = []
    with suppress(TableError):
        sheets = Workbook(path, Notes(path)).sheets if os.path.isfile(path) else []
    if len(sheets) > 1:
        raise TableError(
            f"{path} has {len(sheets)} sheets, and write_table would leave one. "
            "Write to a new file, or edit this one with openpyxl."
        )


def _cell(value: Any) -> Any:
    if type(value) is Stored:
        return value.value
    if type(value) is Quoted:
        return str(value) or None
    if isinstance(value, timedelta) or (isinstance(value, time) and not value.tzinfo):
        return value
    value = plain_value(value)
    if isinstance(value, dict | list) or (type(value) is int and abs(value) >= 10**15):
        return plain_text(value)  # a sheet keeps 15 digits of a number
    return _dated(value) if isinstance(value, str) else value


def _dated(text: str) -> Any:
    """The date, time or duration that `text` spells the way that reading does; else `text`."""
    if clock := _CLOCK.fullmatch(text):
        if len(clock[1]) == 2 and int(clock[1]) < 24:
            return time.fromisoformat(text)
        return timedelta(hours=int(clock[1]), minutes=int(clock[2]), seconds=float(clock[3]))
    if dates.ISO.fullmatch(text) and text >= "1900-03":
        with suppress(ValueError):
            moment = datetime.fromisoformat(text)
            if not moment.tzinfo:
                return date.fromisoformat(text) if len(text) == 10 else moment
    return text
