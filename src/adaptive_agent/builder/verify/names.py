"""Does an answer name the items that its result names, each with its own figure? Pure."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from .compare import Finding, worst
from .facts import labelled, mentions, structured
from .figures import Figure, Known, stated_figures

Column = frozenset[str]  # the names in one column of a table, in lower case
_SENTENCE_END = re.compile(r"\n|(?<=[.!?。])\s")
_SHORT_RESULT = 2000
_FEW_NAMES = 10
_MAX_LABELS = 200


def wrong_name(answer: str, result: str, known: str, earlier: str, columns: Sequence[Column]) -> str | None:
    """A name of the data that stands where the result has another.

    Names in `known` (the request and the code) are no finding, and those in `earlier` results no fault.
    """
    for column in columns if len(result) <= _SHORT_RESULT else ():
        found = _named(result, column)
        if 0 < len(found := found - _named(known, found)) <= _FEW_NAMES:
            said = _named(answer, column)
            left_out, added = found - said, said - _named(f"{result}\n{known}\n{earlier}", said)
            if added and (left_out == found or len(left_out) == len(added)):
                return f"The answer names {min(added)}, but the result names {', '.join(sorted(left_out))}."
    return None


def compare_names(first: str, second: str, answer: str, request: str, columns: Sequence[Column]) -> Finding:
    """Names inside sentences, which a comparison of values cannot tell from the wording."""
    findings: list[Finding] = ["same"]
    for column in columns if max(len(first), len(second)) <= _SHORT_RESULT else ():
        ours = _named(first, column)
        said = _named(answer, ours) - _named(request, ours)
        theirs = _named(second, column) if said else said
        rivals = theirs - ours - _named(request, theirs)
        if not said <= theirs:
            findings.append("different" if rivals and not said & theirs else "unclear")
        elif rivals:
            findings.append("unclear")  # a whole ranking would agree with any pick of the first's
    return worst(findings)


def swapped(answer: str, results: Sequence[Any]) -> str | None:
    """Two labels that each stand beside another's figure. One alone may be a turn of phrase."""
    found = labelled([structured(result) for result in results])
    text = answer.casefold()
    numbers = {label: [one for one in facts if isinstance(one, float)] for label, facts in found.items()}
    labels = [label for label in numbers if numbers[label] and re.search(r"[^\d ]", label) and label in text]
    if not 1 < len(labels) <= _MAX_LABELS:
        return None
    own = {label: Known(numbers[label]) for label in sorted(labels, key=len, reverse=True)}
    pairs = [pair for sentence in _SENTENCE_END.split(text) for pair in _beside(sentence, own)]
    right = {label for label, figures in pairs if any(map(own[label].holds, figures))}
    wrong = {label: figures[0] for label, figures in pairs if label not in right}
    for label, figure in wrong.items():
        if any(own[other].holds(figure) for other in wrong):
            return f"The answer gives {figure.text} for {label}, but the result has {numbers[label][0]:.12g}."
    return None


def _beside(sentence: str, own: dict[str, Known]) -> Iterator[tuple[str, list[Figure]]]:
    """Each label with its figures, if the two take turns. Either may come first."""
    pattern = rf"(?<![a-z0-9])(?:{'|'.join(map(re.escape, own))})(?![a-z0-9])"
    marks: dict[int, Any] = {label.end(): label[0] for label in re.finditer(pattern, sentence)}
    for figure in stated_figures(sentence) if marks else ():
        if any(known.holds(figure) for known in own.values()):
            marks.setdefault(figure.end, figure)
    runs = [list(run) for _, run in groupby((marks[at] for at in sorted(marks)), type)]
    labels = [run for run in runs if isinstance(run[0], str)]
    figures = [run for run in runs if isinstance(run[0], Figure)]
    if len(labels) == len(figures) and all(len(run) == 1 for run in labels):
        yield from zip((run[0] for run in labels), figures, strict=True)


def _named(text: str, names: Column) -> Column:
    text = text.casefold()
    return frozenset(name for name in names if mentions(text, name))
