"""A task, and whether an answer to it is right."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

_NUMBER = re.compile(r"(?<![\d.])-?\d+(?:,\d{3}(?!\d))*(?:\.\d+)?")
_UNQUOTED = str.maketrans("", "", "\"'")
_LONGEST_UNTAGGED = 600  # a dump of the whole table would hold any answer


@dataclass(frozen=True)
class Task:
    id: str
    prompts: Sequence[str]  # the turns of one conversation; the last answer is judged
    files: Mapping[str, bytes]
    answers: Mapping[str, str] = field(default_factory=dict)
    absent: Sequence[str] = ()  # words that a right answer does not hold
    table: tuple[str, Sequence[Sequence[object]]] | None = None  # a CSV to be written, header first
    level: str = ""

    def is_right(self, answer: str, workspace: Path) -> bool:
        return (
            all(states(answer, name, value) for name, value in self.answers.items())
            and not self._scatters(answer)
            and not any(_has_words(answer, words) for words in self.absent)
            and (self.table is None or _holds(workspace / self.table[0], self.table[1]))
        )

    def _scatters(self, answer: str) -> bool:
        """Among enough other figures, the expected one may be there by chance."""
        if not self.answers or all(f"@{name}[" in answer for name in self.answers):
            return False
        asked = set(_NUMBER.findall(" ".join(self.prompts)))
        others = [
            found
            for found in set(_NUMBER.findall(answer)) - asked
            if not any(states(found, name, value) for name, value in self.answers.items())
        ]
        # A whole number is more often context, as in "150 of 200 orders".
        return sum(2 if "." in found else 1 for found in others) > 2 * len(self.answers)


def states(answer: str, name: str, value: str) -> bool:
    """An answer that tags the value, as `@name[value]`, is held to the tag."""
    if tagged := re.search(rf"@{re.escape(name)}\[([^\]]*)\]", answer):
        answer = tagged[1]
    elif len(answer) > _LONGEST_UNTAGGED:
        return False
    if not _NUMBER.fullmatch(value):
        return _has_words(answer.translate(_UNQUOTED), value.translate(_UNQUOTED))
    slack = 0.500001 * 10.0 ** -len(value.partition(".")[2]) if "." in value else 0
    return any(abs(_number(found) - _number(value)) <= slack for found in _NUMBER.findall(answer))


def _number(text: str) -> float:
    return float(text.replace(",", ""))


def _has_words(text: str, words: str) -> bool:
    """Or their regular plural."""
    words = words.lower()
    forms = "|".join(map(re.escape, [words, f"{words}s", f"{words}es", re.sub("f$", "ves", words)]))
    return re.search(rf"(?<![a-z])(?:{forms})(?![a-z])", text.lower()) is not None


def _holds(path: Path, expected: Sequence[Sequence[object]]) -> bool:
    if not path.is_file():
        return False
    rows = list(csv.reader(io.StringIO(path.read_text(encoding="utf-8-sig", errors="replace"))))
    return [list(map(_cell, row)) for row in rows] == [[_cell(str(one)) for one in row] for row in expected]


def _cell(text: str) -> float | str:
    return round(_number(text), 2) if _NUMBER.fullmatch(text) and not re.match(r"0\d", text) else text
