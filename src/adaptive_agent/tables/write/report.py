"""Fill an empty sheet with a table that is fit to be sent on."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from typing import Any, cast

from ..notes import TableError, show
from ..read import dates
from ..read.delimited import Quoted
from ..read.stored import Stored
from ..workbook.book import Book, Given, Tab, date_format
from ..workbook.markup import element
from ..workbook.references import LAST_COLUMN, LAST_ROW
from ..workbook.sheet import row_xml
from ..workbook.styles import HEADER
from .manner import denoised
from .spelling import plain_text, plain_value

_MAX_TEXT = 32_767
_WIDTHS = (9, 60)
_MEASURED_ROWS = 2000
_CLOCK = re.compile(r"(0[0-9]|0|[1-9][0-9]{0,4}):([0-5][0-9]):([0-5][0-9](?:\.[0-9]{3}(?:000)?)?)")
_FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_FROZEN = (
    '<sheetViews><sheetView workbookViewId="0">'
    '<pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/></sheetView></sheetViews>'
)


def fill(
    book: Book, tab: Tab, header: Sequence[str], rows: Iterable[Sequence[Any]], units: Sequence[str]
) -> None:
    titles = list(map(sheet_value, header))
    table = [list(map(sheet_value, row)) for row in rows]
    check_size(len(table) + 1, len(header))
    sheet, styles = book.sheet(tab), book.styles
    columns = [[row[index] for row in table[:_MEASURED_ROWS]] for index in range(len(header))]
    codes = list(map(_number_format, columns, units))
    numbers = [styles.with_format(0, code) if code else 0 for code in codes]
    # A date at midnight is read as a day, but should line up with the moments around it.
    moments = [any(isinstance(value, datetime) for value in column) for column in columns]
    right = HEADER._replace(layout=HEADER.layout.replace("<alignment", '<alignment horizontal="right"'))
    heads = [styles.add(right if _is_figures(column) else HEADER) for column in columns]
    sheet.rows = {1: row_xml(1, dict(enumerate(map(book.cell, titles, heads), 1)))}
    for number, row in enumerate(table, 2):
        cells = {}
        for index, value in enumerate(row):
            if moments[index] and type(value) is date:
                value = datetime.combine(value, time())
            cells[index + 1] = book.cell(value, numbers[index] if type(value) in (int, float) else 0)
        sheet.rows[number] = row_xml(number, cells)
    sheet.edited.update(
        (row, column) for row in sheet.rows if len(book.tabs) > 1 for column in range(1, len(header) + 1)
    )
    sheet.edited.add((1, len(header)))
    widths = map(fitting_width, titles, columns, codes)
    sheet.set("cols", [element("cols", "".join(column_xml(n, width) for n, width in enumerate(widths, 1)))])
    if book.node.first("bookViews"):
        sheet.set("sheetViews", [_FROZEN])


def check_size(rows: int, columns: int) -> None:
    if rows > LAST_ROW or columns > LAST_COLUMN:
        raise TableError(f"A sheet holds {LAST_ROW:,} rows of {LAST_COLUMN:,} cells. Write .csv instead.")


def column_xml(number: int, width: int) -> str:
    return element("col", min=number, max=number, width=width, customWidth=1)


def fitting_width(title: Any, values: Sequence[Given], code: str = "") -> int:
    def width(value: Any) -> int:
        if isinstance(value, date | time | timedelta):
            return len(date_format(value))
        if type(value) in (int, float):
            return len(f"{value:,.0f}") + len(code.lstrip("#,0")) if code else min(len(str(value)), 12)
        lines = str(value or "").splitlines() or [""]
        return max(sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in line[:100]) for line in lines)

    return min(max(_WIDTHS[0], width(title) + 4, max(map(width, values), default=0) + 2), _WIDTHS[1])


def _is_figures(values: Sequence[Given]) -> bool:
    filled = [value for value in values if value is not None]
    return bool(filled) and not any(isinstance(value, str | bool) for value in filled)


def _number_format(values: Sequence[Given], unit: str) -> str:
    numbers = [value for value in values if isinstance(value, int | float) and not isinstance(value, bool)]
    sizes = [abs(value) for value in numbers if value]
    if not sizes or min(sizes) < 0.001 or max(sizes) >= 1e15:
        return ""
    places = max(len(f"{value:.6f}".rstrip("0").partition(".")[2]) for value in numbers)
    if places:
        code = "#,##0." + "0" * (max(places, 2) if places <= 4 else 2 if min(sizes) >= 1 else 4)
    else:  # years, postcodes and other labels are all of one length
        code = "0" if len({len(str(int(size))) for size in sizes}) == 1 and not unit else "#,##0"
    return (
        code
        if not unit
        else f'"{unit}"{code}'
        if unit[-1] in "$£¥₩₹"
        else f'{code}"{" " * (unit != "%")}{unit}"'
    )


def sheet_value(value: Any) -> Given:
    """What a cell is to hold. `Stored` is as it was read, and `Quoted` is text whatever it spells."""
    if type(value) is Stored:
        return cast(Given, value.value)
    if isinstance(value, timedelta) or (isinstance(value, time) and not value.tzinfo):
        return value
    quoted = type(value) is Quoted
    value = plain_value(value)
    if isinstance(value, dict | list) or (type(value) is int and abs(value) >= 10**15):
        value, quoted = plain_text(value), True  # a sheet keeps 15 digits of a number
    if not isinstance(value, str):
        return cast(Given, denoised(value) if type(value) is float else value)
    if len(value) > _MAX_TEXT or _FORBIDDEN.search(value):
        raise TableError(f"Excel cannot hold {show(value)}. Write .csv instead.")
    return str(value) or None if quoted else _dated(value)


def _dated(text: str) -> Given:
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
