"""What a column holds, judged from all its distinct cells, and the value of each cell. Pure."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import Any, Literal, NamedTuple

from . import dates, numerals
from .notes import Notes, show, show_some

Kind = Literal["number", "date", "bool", "text", "empty"]
# These mean "no value" only among numbers, dates or booleans: in text, NA is Namibia.
_MISSING = re.compile(
    r"n/?a|n\.a\.|nan|nat|null|none|nil|\\N|[-–—?.]|--|#(?:N/A|DIV/0!|VALUE!|REF!|NAME\?|NUM!|NULL!)",
    re.IGNORECASE,
)
_BOOLEANS = {"true": True, "false": False}
_DATE_NAME = re.compile(r"(?:\b|_)date|datum|fecha|날짜|일자|日付|日期", re.IGNORECASE)
_REMEMBERED = 20_000


class Hints(NamedTuple):
    decimal: str | None = None
    day_first: bool | None = None
    semicolons: bool = False  # the separator of places that write a decimal comma


def tidy(cell: str) -> str:
    if cell.isascii():
        return cell.strip().strip("\0")
    return unicodedata.normalize("NFC", cell).replace("\xa0", " ").strip().strip("\0\ufeff\u200b")


def is_missing(text: str) -> bool:
    return not text or _MISSING.fullmatch(text) is not None


class Column(dict[str, Any]):
    """Maps a cell as spelled to its value. Cells not seen before are read on demand."""

    def __init__(self, name: str, notes: Notes) -> None:
        self.name = name
        self.kind: Kind = "text"
        self.decimal = "."
        self.day_first: bool | None = None
        self.unit = ""
        self.sure = True  # of the decimal mark
        self.room = _REMEMBERED
        self._notes = notes

    def note(self, cause: str, text: str) -> None:
        self._notes.add(f"{cause}:{self.name}", f"Column {show(self.name)} {text}")

    def note_two_ways(self, text: str, numeral: numerals.Numeral) -> None:
        other = "," if self.decimal == "." else "."
        ours, theirs = numeral.readings[self.decimal], numeral.readings[other]
        self.note("mark", f"is ambiguous: {show(text)} is read as {ours}; decimal={other!r} gives {theirs}.")

    def __missing__(self, cell: str) -> Any:
        value: Any
        if self.kind == "number" and self.decimal == "." and numerals.PLAIN.fullmatch(cell):
            value = float(cell) if "." in cell else int(cell)
        else:
            value = self._read(tidy(cell))
        if self.room:
            self.room -= 1
            self[cell] = value
        return value

    def _read(self, text: str) -> Any:
        if not text or self.kind == "text":
            return text or None
        if _MISSING.fullmatch(text):
            self.note("missing", f"has {show(text)}, read as None.")
            return None
        value: Any
        if self.kind == "date":
            moment = dates.parse(text)
            value = moment and moment.value(self.day_first)
        else:
            value = _BOOLEANS.get(text.lower()) if self.kind == "bool" else self._number(text)
        if value is None and self.kind != "empty":
            self.note("stray", f"holds {self.kind}s, but also text such as {show(text)}, left as it is.")
        return text if value is None else value

    def _number(self, text: str) -> int | float | None:
        numeral = numerals.parse(text)
        if not numeral or numeral.unit not in ("", self.unit):
            return None
        value = numeral.value(self.decimal)
        if self.kind == "empty":
            self.note("late", f"is empty at first; later, {show(text)} is read as {value}.")
        elif numeral.mark not in (None, self.decimal):
            self.note("marks", f"mixes decimal points and commas; {show(text)} is read as {value}.")
        if numeral.ambiguous and not self.sure:
            self.note_two_ways(text, numeral)
        if numeral.bracketed:
            self.note("brackets", f"has {show(text)}, read as {value}.")
        if numeral.unit:
            self.note("unit", f"is in {numeral.unit}: {show(text)} is read as {value}.")
        return value


class _Survey:
    """The evidence in one column, before the other columns have had their say."""

    def __init__(self, cells: Iterable[str], *, only_dates: bool) -> None:
        self.cells = Counter(cells)
        texts = dict.fromkeys(map(str.strip, self.cells))
        texts.pop("", None)
        self.kind: Kind = "text" if texts or only_dates else "empty"
        self.numerals: dict[str, numerals.Numeral] = {}
        self.moments: dict[str, dates.Moment] = {}
        self.doubt = ""
        self.texts = [text for text in texts if len(text) > 7 or not _MISSING.fullmatch(text)]
        if self.texts and not self._as_dates():
            self._as_others()
        if only_dates and self.kind not in ("date", "text"):
            self.doubt = (
                f"holds {self.kind}s as text, such as {show(self.texts[0])}; convert them to compare."
            )
            self.kind = "text"

    def _mostly(self, found: Collection[str]) -> bool:
        """Whether what does not fit is a few slips, rather than a sign that this is text."""
        strays = len(self.texts) - len(found)
        if not strays or not found or strays > max(2, len(self.texts) // 10):
            return not strays
        rows = sum(count for cell, count in self.cells.items() if cell.strip() in found)
        others = set(self.texts).difference(found)
        return rows > sum(count for cell, count in self.cells.items() if cell.strip() in others)

    def _probe(self) -> Sequence[str]:
        return self.texts[:: len(self.texts) // 40 + 1]

    def _as_dates(self) -> bool:
        if sum(dates.parse(tidy(text)) is not None for text in self._probe()) * 3 < len(self._probe()):
            return False
        found = {text: moment for text in self.texts if (moment := dates.parse(tidy(text)))}
        if self._mostly(found):
            self.kind, self.moments = "date", found
        elif any(moment.day_first != text for text, moment in found.items()):
            self.doubt = (
                f"mixes dates such as {show(next(iter(found)))} with other text; all are left as text."
            )
        return True

    def _as_others(self) -> None:
        if all(text.lower() in _BOOLEANS for text in self.texts):
            self.kind = "bool"
        elif all(map(numerals.PLAIN.fullmatch, self.texts)):
            # Two cells carry all the evidence that plain numbers can give.
            pointed = [text for text in self.texts if "." in text]
            sure = next((text for text in pointed if not numerals.TWO_WAYS.fullmatch(text)), "")
            self.kind, self.numerals = "number", _numerals([sure, *pointed[:1]])
        elif _numerals(self._probe()) and not any(map(numerals.IDENTIFIER.fullmatch, self.texts)):
            self._as_numbers(_numerals(self.texts))
        elif all(re.match(r"[-+]?[0-9][0-9.,]* ?[^\W\d]{1,8}$", text) for text in self._probe()):
            self.doubt = f"is text, such as {show(self.texts[0])}; it does not sort or add as numbers."

    def _as_numbers(self, found: dict[str, numerals.Numeral]) -> None:
        units = sorted({numeral.unit for numeral in found.values()} - {""})
        if len(units) > 1:
            self.doubt = f"mixes the units {show_some(units)}, so it is left as text."
        elif self._mostly(found):
            self.kind, self.numerals = "number", found
        else:
            stray = next(text for text in self.texts if text not in found)
            self.doubt = f"is text: some cells are numbers, others like {show(stray)}."

    def marks(self) -> set[str]:
        return {numeral.mark for numeral in self.numerals.values() if numeral.mark}

    def orders(self) -> set[bool]:
        return {bool(m.day_first) for m in self.moments.values() if not (m.day_first and m.month_first)}


def _numerals(texts: Iterable[str]) -> dict[str, numerals.Numeral]:
    return {text: numeral for text in texts if (numeral := numerals.parse(text))}


def infer(
    names: Sequence[str], cells: Iterable[Iterable[str]], hints: Hints, notes: Notes, *, typed: bool = False
) -> list[Column]:
    """`cells` holds each column's cells. In a `typed` format, text is never read as a number."""
    surveys = [_Survey(column, only_dates=typed) for column in cells]
    marks = {mark for survey in surveys for mark in survey.marks()}
    orders = {order for survey in surveys for order in survey.orders()}
    columns = []
    for name, survey in zip(names, surveys, strict=True):
        column = Column(name, notes)
        column.kind = survey.kind
        column.room += len(survey.cells)
        if survey.doubt:
            column.note("doubt", survey.doubt)
        if survey.kind == "date":
            _settle_order(column, survey, hints, orders)
        elif survey.kind in ("number", "empty"):
            _settle_mark(column, survey, hints, marks)
            _note_day_counts(column, survey)
            _note_lost_digits(column, survey)
        columns.append(column)
    return columns


def _settle_mark(column: Column, survey: _Survey, hints: Hints, in_file: set[str]) -> None:
    column.unit = max((numeral.unit for numeral in survey.numerals.values()), default="")
    if column.unit == "%" and (bare := _bare_fraction(survey.numerals)):
        column.note("bare", f"mixes percentages with bare numbers: {show(bare)} is not multiplied by 100.")
    own = survey.marks()
    marks = {hints.decimal} if hints.decimal else own or in_file
    open_text = next((text for text, numeral in survey.numerals.items() if numeral.ambiguous), "")
    if len(marks) == 1:
        (column.decimal,) = marks
    elif hints.semicolons and "," in open_text:
        column.decimal = ","
    # A lone point is a decimal point unless something in the file suggests otherwise.
    usual = column.decimal == "." and "," not in open_text and not hints.semicolons and "," not in marks
    borrowed = not own and not hints.decimal and column.decimal == "," and "." in open_text
    column.sure = len(marks) == 1
    if open_text and (borrowed or not (column.sure or (usual and not _may_group_by_point(survey.texts)))):
        column.note_two_ways(open_text, survey.numerals[open_text])
    elif "," in own and not (hints.semicolons or hints.decimal):
        # Elsewhere 1,2 may be a list, and 192.168.100.200 an address.
        text = next(text for text, numeral in survey.numerals.items() if numeral.mark == ",")
        column.note("mark", f"is taken to have decimal commas: {show(text)} is read as {column[text]}.")


def _bare_fraction(found: dict[str, numerals.Numeral]) -> str | None:
    return next((text for text, one in found.items() if not one.unit and 0 < abs(one.value(".")) <= 1), None)


def _may_group_by_point(texts: list[str]) -> bool:
    """A program that writes twelve and a half as 12.500 would not write 900 bare."""
    return (
        any(text.endswith("0") and "." in text for text in texts)
        and any(text.isdigit() and text != "0" for text in texts)
        and not any(text.isdigit() and len(text) > 3 for text in texts)
    )


def _settle_order(column: Column, survey: _Survey, hints: Hints, in_file: set[bool]) -> None:
    unsure = {text: m for text, m in survey.moments.items() if m.day_first != m.month_first}
    own = survey.orders()
    orders = own or in_file
    if hints.day_first is not None:
        column.day_first = hints.day_first
    elif len(orders) == 1:
        (column.day_first,) = orders
    elif unsure and not own and all(moment.dotted for moment in unsure.values()):
        column.day_first = True
    elif unsure:
        column.kind = "text"
        cause = "mixes day-first and month-first dates" if own else "may be day-first or month-first"
        advice = "" if own else " Pass dayfirst=True or False to read_table."
        column.note("order", f"{cause} ({show(next(iter(unsure)))}), so it is left as text.{advice}")
        return
    if short := next((text for text, moment in survey.moments.items() if moment.short_year), None):
        column.note("year", f"has two-digit years: {show(short)} is read as {show(column[short])}.")
    elif unsure and not own and in_file and hints.day_first is None:
        text = next(iter(unsure))
        column.note("order", f"follows the file's other dates: {show(text)} is read as {show(column[text])}.")


def _note_day_counts(column: Column, survey: _Survey) -> None:
    serial = re.compile(r"[2-6][0-9]{4}(?:\.[0-9]+)?")
    if survey.texts and _DATE_NAME.search(column.name) and all(map(serial.fullmatch, survey.texts)):
        column.note(
            "serial", f"may hold spreadsheet dates: {survey.texts[0]} would be days since 1899-12-30."
        )


def _note_lost_digits(column: Column, survey: _Survey) -> None:
    texts = set(survey.texts)
    for text in survey.texts:
        if "E+1" in text and len(text) < 12:
            column.note("rounded", f"has {show(text)}: if that was an id, a spreadsheet has rounded it.")
        elif text.endswith(".10") and text[:-1] in texts:
            column.note("version", f"has both {show(text[:-1])} and {show(text)}, read as the same number.")
