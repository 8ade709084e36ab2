"""The numbers, dates and times that a sheet stores, as the text that the rest of reading works on. Pure."""

from datetime import datetime, time, timedelta

from .numerals import TWO_WAYS


class Stored(str):
    """A cell that is not text in its sheet. If it is left unchanged, `value` is written back."""

    __slots__ = ("value",)
    value: object


def stored(value: object) -> Stored:
    """A stored 1.234 is spelled 1.2340, which nothing can mistake for a thousand."""
    text = spell(value)
    cell = Stored(text + "0" if TWO_WAYS.fullmatch(text) else text)
    cell.value = value
    return cell


def as_shown(cell: str) -> str:
    """A cell where it is taken as text, so without the zero that `stored` adds."""
    return spell(cell.value) if type(cell) is Stored else cell


def spell(value: object) -> str:
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() and abs(value) < 1e18 else repr(value)
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    if isinstance(value, timedelta):
        seconds, milliseconds = divmod(abs(round(value.total_seconds() * 1000)), 1000)
        fraction = f".{milliseconds:03}" if milliseconds else ""
        return (
            f"{'-' * (value.days < 0)}{seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02}{fraction}"
        )
    return str(value)
