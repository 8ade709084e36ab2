"""What each column holds, judged from all its distinct cells and from the other columns. Pure."""

import re
from collections.abc import Collection, Iterable, Sequence
from string import digits
from typing import NamedTuple

from ..notes import Notes, show, show_some
from . import dates, numerals
from .columns import BOOLEANS, Column, Kind, is_missing, tidy

_DATE_NAME = re.compile(r"(?:\b|_)date|\bday\b|datum|fecha|날짜|일자|日付|日期", re.IGNORECASE)
_YEAR_AND_MONTH = re.compile(r"(?:19|20)[0-9]{2}\.(?:0[1-9]|1[0-2])")


class Hints(NamedTuple):
    decimal: str | None = None
    day_first: bool | None = None
    semicolons: bool = False  # the separator of places that write a decimal comma


class _Survey:
    """The evidence in one column, before the other columns have had their say."""

    def __init__(self, cells: Sequence[str], *, only_dates: bool) -> None:
        self.cells = cells
        self.distinct = list(dict.fromkeys(cells))
        stripped = list(map(str.strip, self.distinct))
        self.padded = stripped != self.distinct
        texts = list(filter(None, dict.fromkeys(stripped) if self.padded else stripped))
        self.kind: Kind = "text" if texts or only_dates else "empty"
        self.plain = False
        self.numerals: dict[str, numerals.Numeral] = {}
        self.moments: dict[str, dates.Moment] = {}
        self.doubt = ""
        self.texts = [text for text in texts if text[0] in digits or not is_missing(text)]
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
        others = set(self.texts).difference(found)
        cells = list(map(str.strip, self.cells))
        return sum(cell in found for cell in cells) > sum(cell in others for cell in cells)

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
        if all(text.lower() in BOOLEANS for text in self.texts):
            self.kind = "bool"
        elif all(map(numerals.PLAIN.fullmatch, self.texts)):
            # Two cells carry all the evidence that plain numbers can give.
            pointed = [text for text in self.texts if "." in text]
            sure = next((text for text in pointed if not numerals.TWO_WAYS.fullmatch(text)), "")
            self.kind, self.numerals, self.plain = "number", _numerals([sure, *pointed[:1]]), True
        elif _numerals(self._probe()) and not any(map(numerals.IDENTIFIER.fullmatch, self.texts)):
            self._as_numbers(_numerals(self.texts))
        elif all(re.match(r"[-+]?[0-9][0-9.,]* ?[^\W\d]{1,8}$", text) for text in self._probe()):
            self.doubt = f"is text, such as {show(self.texts[0])}; it does not sort or add as numbers."
        elif all(map(dates.resembles, self._probe())):
            self.doubt = f"is text, such as {show(self.texts[0])}; it does not sort as dates."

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
    names: Sequence[str], cells: Iterable[Sequence[str]], hints: Hints, notes: Notes, *, typed: bool = False
) -> list[Column]:
    """`cells` holds each column's cells. In a `typed` format, text is never read as a number."""
    surveys = [_Survey(column, only_dates=typed) for column in cells]
    marks = {mark for survey in surveys for mark in survey.marks()}
    orders = {order for survey in surveys for order in survey.orders()}
    columns = []
    for name, survey in zip(names, surveys, strict=True):
        column = Column(name, notes)
        column.kind, column.plain = survey.kind, survey.plain
        column.room += len(survey.distinct)
        if survey.doubt:
            column.note("doubt", survey.doubt)
        if survey.kind == "date":
            _settle_order(column, survey, hints, orders)
        elif survey.kind in ("number", "empty"):
            _settle_mark(column, survey, hints, marks)
            _note_day_counts(column, survey)
            _note_lost_digits(column, survey)
            if survey.plain and column.decimal == "." and not survey.padded:
                column.learn_plain(survey.distinct)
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
    suspects = [text for text in survey.texts if "E+1" in text or text.endswith(".10")]
    texts = set(survey.texts) if suspects else set()
    for text in suspects:
        if "E+1" in text:
            if len(text) < 12:
                column.note("rounded", f"has {show(text)}: if that was an id, a spreadsheet has rounded it.")
        elif text[:-1] in texts:
            column.note("version", f"has both {show(text[:-1])} and {show(text)}, read as the same number.")
    if suspects and all(map(_YEAR_AND_MONTH.fullmatch, survey.texts)):
        column.note("version", f"may hold months: {show(suspects[0])} is read as {float(suspects[0])}.")
