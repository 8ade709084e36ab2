"""What each column holds, judged from all its distinct cells and from the other columns. Pure.

A column gets a type only if no cell loses information by it. Otherwise it is text, and a note says why.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from datetime import date
from itertools import filterfalse

from ..notes import Notes, TableError, show, show_some
from ..stopping import check_stop
from . import dates, numerals
from .columns import BOOLEANS, MISSING, Column, folded, plain_numbers, tidy
from .options import EVERY, Options

_DATE_NAME = re.compile(r"(?:\b|_)date|\bday\b|datum|fecha|날짜|일자|日付|日期", re.IGNORECASE)
_PLAIN_LINES = re.compile(f"(?:{numerals.PLAIN.pattern}\n)*+")
_MAX_LABELS = 5000


class _Survey:
    """The evidence in one column, before the other columns have had their say."""

    def __init__(self, column: Column, declared: str | None, *, typed: bool) -> None:
        check_stop()
        self.column, self.typed = column, typed
        self.distinct = list(dict.fromkeys(column.cells))
        column.room += len(self.distinct)
        self.joined = "\n".join(self.distinct)
        simple = self.joined.isascii() and '="' not in self.joined and "\0" not in self.joined
        tidied = list(map(str.strip if simple else tidy, self.distinct))
        self.tidy = tidied == self.distinct
        every = (
            self.tidy and _PLAIN_LINES.fullmatch(self.joined + "\n") and self.joined.count("\n") < len(tidied)
        )
        self.plain = tidied if every else list(filter(numerals.PLAIN.fullmatch, tidied))
        rest = [] if len(self.plain) == len(tidied) else filterfalse(numerals.PLAIN.fullmatch, tidied)
        self.others = list(dict.fromkeys(filterfalse(MISSING.fullmatch, rest)))
        self.texts = self.others + self.plain
        self.numerals: dict[str, numerals.Numeral] = {}
        self.moments: dict[str, dates.Moment] = {}
        column.declared = bool(declared)
        if declared in ("number", "date"):
            self.numerals = self._numerals() if declared == "number" else {}
            self.moments = _moments(self.others) if declared == "date" else {}
        column.kind = ("text" if declared == "label" else declared) or self._kind()

    def _kind(self) -> str:
        if not self.texts:
            return "text" if self.typed else "empty"
        probe = self.texts[:: len(self.texts) // 40 + 1]
        if self.others and len(_moments(probe)) * 3 >= len(probe):
            return self._as_dates()
        kind = "text"
        if all(text.lower() in BOOLEANS for text in self.texts):
            kind = "bool"
        elif any(map(numerals.parse, probe)) and not any(map(numerals.IDENTIFIER.fullmatch, self.others)):
            kind = self._as_numbers()
        elif all(re.match(r"[-+]?[0-9][0-9.,]* ?[^\W\d]{1,8}$", text) for text in probe):
            self.column.note("text", "is text, such as {}; it does not sort or add as numbers.", probe[0])
        elif all(map(dates.resembles, probe)):
            self.column.note("text", "is text, such as {}; it does not sort as dates.", probe[0])
        if self.typed and kind != "text":
            return self.as_text("text", f"holds {kind}s as text, such as {{}}.", probe[0], kind, doubt=False)
        return kind

    def as_text(self, cause: str, why: str, cell: str, kind: str, *, doubt: bool = True) -> str:
        advice = self.column.retype(kind, "converts it, and 'text' accepts it")
        self.column.note(cause, why, cell, advice, doubt=doubt)
        return "text"

    def _mostly(self, strays: Collection[str]) -> bool:
        """Whether what does not fit is a few slips, rather than a sign that this is text."""
        return not strays or (len(strays) <= max(2, len(self.texts) // 10) and self._share(strays) < 0.5)

    def _share(self, texts: Collection[str]) -> float:
        counts = Counter(map(str.strip, self.column.cells))
        return sum(counts[text] for text in texts) / max(1, sum(counts[text] for text in self.texts))

    def _as_dates(self) -> str:
        if dates.all_iso(self.texts):
            return "date"
        self.moments = _moments(self.others)
        strays = [text for text in self.texts if text not in self.moments]
        if self._mostly(strays):
            return "date"
        return self.as_text("mixed", "mixes dates with cells such as {}, so it is text.", strays[0], "date")

    def _numerals(self) -> dict[str, numerals.Numeral]:
        # Two cells carry all the evidence that plain numbers can give.
        pointed = [text for text in self.plain if "." in text] if "." in self.joined else []
        texts = [next(filterfalse(numerals.TWO_WAYS.fullmatch, pointed), ""), *pointed[:1], *self.others]
        return {text: numeral for text in texts if (numeral := numerals.parse(text))}

    def _as_numbers(self) -> str:
        found = self._numerals()
        strays = [text for text in self.others if text not in found]
        units = sorted({numeral.unit for numeral in found.values()} - {""})
        if len(units) > 1:
            other = next(text for text, numeral in found.items() if numeral.unit == units[1])
            return self.as_text(
                "units", f"is text, as in {{}}: it mixes the units {show_some(units)}.", other, "number"
            )
        if all(map(numerals.GROUPED_CODE.fullmatch, self.texts)):
            why = "may hold telephone numbers or addresses, such as {}, so it is text."
            return self.as_text("code", why, self.texts[0], "number", doubt=False)
        if not self._mostly(strays):
            why = "is text: some cells are numbers, others like {}."
            return (
                self.as_text("mixed", why, strays[0], "number", doubt=False)
                if self._share(strays) < 0.7
                else "text"
            )
        if ".10" in self.joined and (version := _version(self.plain)):
            why = "may hold months or versions, so it is text: as a number, {} would lose its zero."
            return self.as_text("version", why, version, "number")
        self.numerals = found
        return "number"

    def marks(self) -> set[str]:
        return {numeral.mark for numeral in self.numerals.values() if numeral.mark}

    def orders(self) -> set[str]:
        """Those in which every cell is a real date."""
        return {"dmy", "mdy", "ymd"}.intersection(
            *(m.days for m in self.moments.values() if "" not in m.days)
        )


def _moments(texts: Iterable[str]) -> dict[str, dates.Moment]:
    return {text: moment for text in texts if (moment := dates.parse(text))}


def _version(texts: list[str]) -> str | None:
    """A cell whose '.10' counts on from '.9', or is a month, where an amount's would be a tenth."""
    tens = [text for text in texts if text.endswith(".10")]
    if tens and all(re.fullmatch(r"(?:19|20)[0-9]{2}\.(?:0[1-9]|1[0-2])", text) for text in texts):
        return tens[0]
    if any(re.search(r"^-|\.0[0-9]|\.[4-9]0$", text) for text in texts):
        return None
    known = set(texts)
    return next((text for text in tens if {text[:-1], text[:-2] + "9"} & known), None)


def infer(
    columns: Sequence[Column], options: Options, notes: Notes, *, separator: str = "", typed: bool = False
) -> None:
    """Settle each column from its `cells`. In a `typed` format, text is never read as a number."""
    names = [column.name for column in columns]
    for name in {*options.types, *options.dates} - {EVERY, *names}:
        raise TableError(
            f"{notes.name} has no column {show(name)}. Its columns: {show_some(names, 20, 200)}."
        )
    surveys = [_Survey(c, options.types.get(c.name, options.types.get(EVERY)), typed=typed) for c in columns]
    marks = {mark for survey in surveys for mark in survey.marks()}
    proved = [survey.orders() - {"ymd"} for survey in surveys if survey.column.kind == "date"]
    orders = {order for own in proved if len(own) == 1 for order in own}
    for column, survey in zip(columns, surveys, strict=True):
        check_stop()
        if column.kind == "date":
            _settle_dates(column, survey, options, orders)
        elif column.kind in ("number", "empty"):
            _settle_mark(column, survey, options.decimal, separator, marks)
            _note_look_alikes(column, survey)
        elif column.kind == "text":
            _settle_labels(column, survey, options.types.get(column.name, options.types.get(EVERY)))
        if '="' in survey.joined and (cell := next((c for c in survey.distinct if c.startswith('="')), "")):
            column.note("wrapped", "has cells such as {}, read without the wrapping.", cell)
        _learn(column, survey)


def _learn(column: Column, survey: _Survey) -> None:
    """Read many cells at once, which is faster than on demand."""
    if not survey.tidy or column.utc or column.spellings:
        return
    if (
        column.kind == "number"
        and column.decimal == "."
        and len(survey.plain) == len(column.cells) > 5000
        and "." not in survey.joined
    ):
        column.room = len(
            column
        )  # no cell comes twice, as in a column of ids, so there is nothing to look up
        column.surveyed = column.cells
    elif column.kind == "number" and column.decimal == ".":
        column.update(zip(survey.plain, plain_numbers(survey.plain), strict=True))
    elif column.kind == "text" or (column.kind == "date" and not survey.moments and not column.declared):
        column.update(zip(survey.others, survey.others, strict=True))
    column.room -= len(column)


def _settle_mark(
    column: Column, survey: _Survey, given: str | None, separator: str, in_file: set[str]
) -> None:
    found = survey.numerals
    column.unit = max((numeral.unit for numeral in found.values()), default="")
    bare = (text for text, one in found.items() if not one.unit and 0 < abs(one.value(".")) <= 1)
    if column.unit == "%" and not column.declared and (text := next(bare, None)):
        why = "mixes percentages with bare numbers: {} is not multiplied by 100."
        column.note("bare", why, text, column.retype("number", "accepts that"), doubt=True)
    own = survey.marks()
    marks = {given} if given else own or in_file
    unsure = next((text for text, numeral in found.items() if numeral.ambiguous), "")
    if len(marks) == 1:
        (column.decimal,) = marks
    elif separator == ";" and "," in unsure:
        column.decimal = ","
    # A lone point is a decimal point unless something in the file suggests otherwise.
    usual = column.decimal == "." and "," not in unsure and separator != ";" and "," not in marks
    borrowed = not own and not given and column.decimal == "," and "." in unsure
    column.sure = len(marks) == 1
    if unsure and (borrowed or not (column.sure or (usual and not _may_group_by_point(survey.texts)))):
        # Where commas part the cells, or amounts are in dollars, a comma groups thousands.
        grouping = "," in unsure and "," not in marks and (separator == "," or column.unit in ("$", "£"))
        column.note_two_ways(
            unsure, found[unsure], doubt=not grouping and not (borrowed and separator == ";")
        )
        column.sure = column.sure or grouping
    elif "," in own and not (separator == ";" or given):
        text = next(text for text, numeral in found.items() if numeral.mark == ",")
        lists = separator == "," and all(re.fullmatch(r"[0-9](?:,[1-9])?", text) for text in survey.texts)
        why = f"is taken to have decimal commas: {{}} is read as {column[text]}."
        column.note(
            "mark", why, text, column.retype("text", "keeps the cells; decimal=',' accepts it"), doubt=lists
        )


def _may_group_by_point(texts: list[str]) -> bool:
    """A program that writes twelve and a half as 12.500 would not write 900 bare."""
    return (
        any(text.endswith("0") and "." in text for text in texts)
        and any(text.isdigit() and text != "0" for text in texts)
        and not any(text.isdigit() and len(text) > 3 for text in texts)
    )


def _note_look_alikes(column: Column, survey: _Survey) -> None:
    if column.declared or not survey.texts:
        return
    if _DATE_NAME.search(column.name) and all(
        re.fullmatch(r"[2-6][0-9]{4}(?:\.[0-9]+)?", t) for t in survey.texts
    ):
        why = "may hold spreadsheet dates: {} would be days since 1899-12-30."
        column.note("serial", why, survey.texts[0], column.retype("date", "converts them"), doubt=True)
    if rounded := next((text for text in survey.others if "E+1" in text and len(text) < 12), None):
        why = "has {}: if that was an id, a spreadsheet has rounded it."
        column.note("rounded", why, rounded, column.retype("number", "accepts it"), doubt=True)


def _settle_dates(column: Column, survey: _Survey, options: Options, in_file: set[str]) -> None:
    column.order = options.dates.get(column.name) or options.dates.get(EVERY) or _order(survey, in_file)
    if column.kind != "date":
        return
    days = {text: moment.day(column.order) for text, moment in survey.moments.items()}
    if short := {text: day[0] for text, day in days.items() if day and day[0] < 100}:
        column.century = options.century or dates.century_of(set(short.values()))
        # Next year's date is no surprise. Beyond it, a year may be past or future.
        unsure = [text for text, year in short.items() if date.today().year + 1 < 2000 + year < 2069]
        text = (unsure or list(short))[0]
        if not options.century:
            advice = "century=1900 or 2000 settles it." * bool(unsure)
            value = survey.moments[text].value(column.order, column.century)
            why = f"has two-digit years: {{}} is read as {value}."
            column.note("year", why, text, advice, doubt=bool(unsure))
    times = "\n".join([moment.time for moment in survey.moments.values()] or survey.texts)
    if len({zone.replace(":", "").replace("Z", "+0000") for zone in dates.ZONE.findall(times)}) > 1:
        written = {t: m.value(column.order, column.century) or "" for t, m in _moments(survey.texts).items()}
        moved = [text for text, value in written.items() if dates.in_utc(value)[:10] != value[:10]]
        column.utc, text = True, (moved or list(written))[0]
        advice = column.retype("text", "keeps local times, and 'date' accepts UTC")
        why = f"mixes UTC offsets, so all are given in UTC: {{}} is {column[text]}."
        column.note("offsets", why, text, advice, doubt=bool(moved) and not column.declared)


def _order(survey: _Survey, in_file: set[str]) -> str:
    column, own = survey.column, survey.orders()
    open_ = {text: moment for text, moment in survey.moments.items() if "" not in moment.days}
    if not open_:
        return ""
    if len(own) > 1 and not ("ymd" in own and _may_be_year_first(open_.values(), own - {"ymd"})):
        own.discard("ymd")
    if len(own) == 1:
        return own.pop()
    text = next((text for text, moment in open_.items() if "ymd" in own or not moment.day("")), "")
    if not text:
        return ""
    if own == {"dmy", "mdy"} and len(in_file) == 1:
        (order,) = in_file
        column.note(
            "order",
            f"follows the file's other dates: {{}} is read as {open_[text].value(order, 1969)}.",
            text,
        )
        return order
    if own == {"dmy", "mdy"} and all(moment.dotted for moment in open_.values()):
        return "dmy"
    words = {"dmy": "day-first", "mdy": "month-first", "ymd": "year-first"}
    why = (
        "may be " + " or ".join(map(words.__getitem__, sorted(own)))
        if own
        else "mixes day-first and month-first dates"
    )
    advice = f"Pass dates={' or '.join(map(repr, sorted(own or ('dmy', 'mdy'))))}."
    column.kind = "text"
    column.note("order", why + ", as in {}, so it is left as text.", text, advice, doubt=True)
    return ""


def _may_be_year_first(moments: Collection[dates.Moment], others: set[str]) -> bool:
    """Most short dates can be read so. It is likely only if that gives recent years, and fewer of them."""
    years = {order: {moment.days[order][0] for moment in moments} for order in ("ymd", *others)}
    recent = all(-15 <= 2000 + year - date.today().year <= 1 for year in years["ymd"])
    return recent and all(len(years["ymd"]) < len(years[order]) for order in others)


def _settle_labels(column: Column, survey: _Survey, declared: str | None) -> None:
    if declared == "label":
        counts = Counter(map(tidy, column.cells))
        column.spellings = {folded(label): label for label, _ in reversed(counts.most_common())}
    if declared or len(survey.others) > _MAX_LABELS:
        return
    # A typed format's text is not trimmed, so there the padding counts.
    labels = [cell for cell in survey.distinct if cell.strip()] if survey.typed else survey.others
    groups: dict[str, list[str]] = {}
    for label in labels:
        groups.setdefault(folded(label), []).append(label)
    # In free text, where little repeats, two spellings are no sign of one label.
    if len(groups) < len(labels) and len(groups) * 4 <= sum(map(bool, column.cells)) * 3:
        first, second, *more = next(group for group in groups.values() if len(group) > 1)
        why = f"has labels that differ only by case or spaces: {{}} and {show_some([first, *more])}."
        column.note(
            "label_variants",
            why,
            second,
            column.retype("label", "merges them, and 'text' keeps them apart"),
            doubt=True,
        )
