"""What a program says that it found, and what it took for granted."""

from __future__ import annotations

import json
from collections.abc import Mapping

from .values import TooLarge, key_text, plain

MOST_CELLS = 100_000
_MOST_CHARACTERS = 4 << 20
_MOST_NAMES = 500
_MOST_ASSUMPTIONS = 50
_ASSUMPTION_CHARACTERS = 1000

values: dict[str, object] = {}
assumptions: list[str] = []
printing = True  # the sandbox hands both to the host instead
_sizes: dict[str, int] = {}


def result(*mappings: object, **named: object) -> None:
    """Name what was found, as in `result(total=346)`. A later call adds names and replaces earlier ones."""
    for given in *mappings, named:
        if not (isinstance(given, Mapping) or type(given).__name__ == "Series"):
            raise TypeError("result() needs a name for each value, as in result(total=total).")
        for name, value in given.items():  # type: ignore[attr-defined]
            _record(key_text(name), value)


def _record(name: str, value: object) -> None:
    advice = "Give result() the figures that answer the request, and write a long table to a file."
    if name not in values and len(values) >= _MOST_NAMES:
        raise TooLarge(f"result() takes at most {_MOST_NAMES} names. {advice}")
    try:
        value = plain(value, MOST_CELLS)
    except TooLarge:
        raise TooLarge(f"result({name}=...) has over {MOST_CELLS:,} cells. {advice}") from None
    except TypeError as error:
        raise TypeError(f"result({name}=...): {error}") from None
    text = json.dumps(value, ensure_ascii=False)
    if sum((_sizes | {name: len(text)}).values()) > _MOST_CHARACTERS:
        raise TooLarge(f"With {name}, the values are over {_MOST_CHARACTERS >> 20} MB. {advice}")
    values[name], _sizes[name] = value, len(text)
    if printing:
        print(f"{name}: {text}")


def forget() -> None:
    for kept in values, assumptions, _sizes:
        kept.clear()


def assume(text: str) -> None:
    """Declare a choice that the request left open, as in `assume("Refunds count as negative sales.")`."""
    if not isinstance(text, str) or not text.strip():
        raise TypeError('assume() takes a sentence, as in assume("Blank amounts count as zero.").')
    text = " ".join(text.split())[:_ASSUMPTION_CHARACTERS]
    if text in assumptions:
        return
    if len(assumptions) >= _MOST_ASSUMPTIONS:
        raise TooLarge(
            f"assume() takes at most {_MOST_ASSUMPTIONS} sentences. State a rule once, not by row."
        )
    assumptions.append(text)
    if printing:
        print(f"Assumed: {text}")
