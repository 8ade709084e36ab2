"""Settle what each column's survey leaves open, from the other columns and the options. Pure."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from datetime import date
from operator import itemgetter

from ..notes import Notes, TableError, show, show_some
from ..stopping import check_stop
from . import dates
from .columns import Column, folded, plain_numbers, tidy
from .options import EVERY, Options
from .survey import Survey, moments_of

_DATE_NAME = re.compile(r"(?:\b|_)date|(?-i:Date)|\bday\b|datum|fecha|날짜|일자|日付|日期", re.IGNORECASE)
_MAX_LABELS = 5000


def infer(
    columns: Sequence[Column], options: Options, notes: Notes, *, separator: str = "", typed: bool = False
) -> None:
    """Settle each column from its `cells`. In a `typed` format, text is never read as a number."""
    names = [column.name for column in columns]
    for name in {*options.types, *options.dates} - {EVERY, *names}:
        raise TableError(
            f"{notes.name} has no column {show(name)}. Its columns: {show_some(names, 20, 200)}."
        )
    surveys = [Survey(c, options.types.get(c.name, options.types.get(EVERY)), typed=typed) for c in columns]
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


def _learn(column: Column, survey: Survey) -> None:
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
    elif column.kind == "date":
        read = ((text, moment.value(column.order, column.century)) for text, moment in survey.moments.items())
        column.update(filter(itemgetter(1), read))
    column.room -= len(column)


def _settle_mark(
    column: Column, survey: Survey, given: str | None, separator: str, in_file: set[str]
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


def _note_look_alikes(column: Column, survey: Survey) -> None:
    if column.declared or not survey.texts:
        return
    if _DATE_NAME.search(column.name) and all(
        re.fullmatch(r"[2-6][0-9]{4}(?:\.[0-9]+)?", t) for t in survey.texts
    ):
        why = "may hold spreadsheet dates: {} would be days since 1899-12-30."
        column.note("serial", why, survey.texts[0], column.retype("date", "converts them"), doubt=True)
    if _DATE_NAME.search(column.name) and all(
        re.fullmatch(r"(?:19|20)[0-9]{2}[01][0-9][0-3][0-9]", t) for t in survey.texts
    ):
        column.note(
            "compact",
            "has numbers such as {}, which may be dates.",
            survey.texts[0],
            column.retype("date", "converts them"),
        )
    if rounded := next((text for text in survey.others if "E+1" in text and len(text) < 12), None):
        why = "has {}: if that was an id, a spreadsheet has rounded it."
        column.note("rounded", why, rounded, column.retype("number", "accepts it"), doubt=True)


def _settle_dates(column: Column, survey: Survey, options: Options, in_file: set[str]) -> None:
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
        written = {
            t: m.value(column.order, column.century) or "" for t, m in moments_of(survey.texts).items()
        }
        moved = [text for text, value in written.items() if dates.in_utc(value)[:10] != value[:10]]
        column.utc, text = True, (moved or list(written))[0]
        advice = column.retype("text", "keeps local times, and 'date' accepts UTC")
        why = f"mixes UTC offsets, so all are given in UTC: {{}} is {column[text]}."
        column.note("offsets", why, text, advice, doubt=bool(moved) and not column.declared)


def _order(survey: Survey, in_file: set[str]) -> str:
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


def _settle_labels(column: Column, survey: Survey, declared: str | None) -> None:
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
    repeats = len(groups) * 4 <= sum(map(bool, column.cells)) * 3
    found = (group for key, group in groups.items() if len(group) > 1 and (repeats or key.count(" ") < 3))
    if variants := next(found, None):
        first, second, *more = variants
        why = f"has labels that differ only by case or spaces: {{}} and {show_some([first, *more])}."
        column.note(
            "label_variants",
            why,
            second,
            column.retype("label", "merges them, and 'text' keeps them apart"),
            doubt=True,
        )
