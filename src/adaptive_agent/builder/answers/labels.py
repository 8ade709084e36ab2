"""Does an answer put each value under its own label, and rank the labels as the values do? Pure."""

from __future__ import annotations

import re
from collections.abc import Collection, Hashable, Iterator, Sequence
from functools import cache

from ...tables.stopping import check_stop
from ..verify.values import is_number
from .leaves import Leaf, Mention
from .wording import Span, clause, distance, heading, places, sentence, setting, spans, words_of

_RANKS = re.compile(
    r"(?<!at )(?<!second.)(?<!third.)(?<!next.)"
    r"\b(?:(?P<top>most(?! of| recent)|highest|largest|biggest|leads|led|best"
    r"|top(?![ -](?:\d|two|three|four|five|ten|of\b)))"
    r"|least|lowest|smallest|fewest|(?P<pair>(?P<over>higher|larger)|lower|smaller))\b"
)


class Rivals:
    """The leaves that differ in one label, found by a word of that label."""

    def __init__(self, text: str, leaves: Sequence[Leaf], mentions: Sequence[Mention]) -> None:
        self._text = text
        self._by_word: dict[Hashable, list[Leaf]] = {}
        self._mentions: dict[Leaf, list[Span]] = {}
        for leaf in (one for one in leaves if not isinstance(one.item, bool | None)):
            for at, label in enumerate(leaf.labels):
                for word in words_of(label):
                    self._by_word.setdefault((_series(leaf, at), word), []).append(leaf)
        for mention in mentions:
            for leaf in mention.leaves:
                self._mentions.setdefault(leaf, []).append(mention.at)
        words = {word for leaf in leaves for label in leaf.labels for word in words_of(label)}
        used = [word for word in words if places(word, text)]
        self._words_in = cache(lambda around: {word for word in used if places(word, around)})

    def wrong_label(self, at: Span, leaf: Leaf) -> str:
        check_stop()
        near = self._words_in(setting(self._text, at))
        for place, own in enumerate(leaf.labels):
            keys = ((_series(leaf, place), word) for word in sorted(near - words_of(own)))
            for rival in (one for key in keys for one in self._by_word.get(key, ()) if one.item != leaf.item):
                other = rival.labels[place]
                ours, theirs = words_of(own) - words_of(other), words_of(other) - words_of(own)
                twins = [twin for twin in self._mentions.get(rival, ()) if twin != at]
                if theirs <= near and _stands_beside(self._text, at, ours, theirs, twins):
                    return f"belongs to {own}, but stands beside {other}"
        return ""

    def is_beside(self, at: Span, leaf: Leaf) -> bool:
        near = self._words_in(setting(self._text, at))
        return any(near & words_of(label) for label in leaf.labels)


def _series(leaf: Leaf, at: int) -> Hashable:
    return at, len(leaf.path), is_number(leaf.item), leaf.labels[:at], leaf.labels[at + 1 :]


def _stands_beside(
    text: str, at: Span, ours: Collection[str], theirs: Collection[str], twins: list[Span]
) -> bool:
    """The rival's words are in the sentence. `twins` are the places at which the rival's own value stands."""
    whole, part, above = sentence(text, at), clause(text, at), heading(text, at[0])
    own, other = ([span for word in words for span in places(word, text, whole)] for words in (ours, theirs))
    if any(places(word, above) for word in ours):
        return False
    if not other:  # it is the column's heading
        return not own
    if twins := [twin for twin in twins if whole[0] <= twin[0] < whole[1]]:
        is_nearer = bool(own) and distance(text, at, other) < distance(text, at, own)
        return is_nearer and all(distance(text, twin, own) < distance(text, twin, other) for twin in twins)
    if any(places(word, text, part) for word in ours):
        return False
    beside = all(places(word, text, part) or places(word, above) for word in theirs)
    return beside or (not own and min(other)[0] < at[0])


def ranked_labels(text: str, labels: Collection[str]) -> Iterator[tuple[str, re.Match[str], Collection[str]]]:
    """Each label that is called the highest or the lowest, the word, and all the labels in that sentence."""
    for word in _RANKS.finditer(text):
        check_stop()
        whole, part = sentence(text, word.span()), clause(text, word.span())
        named = {label: found[0] for label in labels if (found := spans(label.lower(), text, whole))}
        before = [label for label in named if named[label][0] < word.start()]
        near = [label for label in named if spans(label.lower(), text, part)] or before
        if subjects := [label for label in near if label in before] or near:
            yield min(subjects, key=named.__getitem__), word, named


def false_ranks(text: str, leaves: Sequence[Leaf]) -> Iterator[str]:
    """A label is called the highest or the lowest, and in no value is it that, or not alone."""
    series: dict[Hashable, dict[str, float]] = {}
    for leaf in leaves:
        for at in range(len(leaf.labels) > 1, len(leaf.labels)) if is_number(leaf.item) else ():
            series.setdefault(_series(leaf, at), {})[leaf.labels[at]] = leaf.item
    winners = {leaf.item.lower() for leaf in leaves if isinstance(leaf.item, str) and len(leaf.labels) == 1}
    for subject, word, named in ranked_labels(
        text, {label: None for one in series.values() for label in one}
    ):
        among = [one for one in series.values() if subject in one and len(one) > 1]
        if word["pair"]:
            among = [two for one in among if len(two := {k: v for k, v in one.items() if k in named}) == 2]
        sign = 1 if word["top"] or word["over"] else -1
        if (
            among
            and subject.lower() not in winners
            and not any(_wins(subject, one, sign, named) for one in among)
        ):
            yield f"The values do not show {subject} alone to be the {'highest' if sign > 0 else 'lowest'}."


def _wins(label: str, series: dict[str, float], sign: int, named: Collection[str]) -> bool:
    """By value, or by size, as the largest fall is the lowest number. A tie must name both."""
    measures = [series, {key: abs(value) for key, value in series.items()}]
    measures += [{key: -value for key, value in series.items()}] * (series[label] < 0 < sign)
    for measure in measures:
        rivals = [
            key for key, value in measure.items() if sign * value >= sign * measure[label] and key != label
        ]
        if all(measure[key] == measure[label] and key in named for key in rivals):
            return True
    return False


def other_categories(answer: str, known: str, categories: Sequence[Sequence[str]]) -> Iterator[str]:
    """The request or a value is about one label, and the answer speaks of another in its place."""
    for labels in categories:
        meant = {label for label in labels if len(label) > 2 and spans(label.lower(), known)}
        said = {label for label in labels if len(label) > 2 and spans(label, answer)}
        if meant and said and not any(spans(label.lower(), answer.lower()) for label in meant):
            yield f"The answer speaks of {min(said)}, and the values of {min(meant)}."
