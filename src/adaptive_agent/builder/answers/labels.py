"""Does an answer put each value under its own label, and rank the labels as the values do? Pure."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence

from ..verify.values import is_number
from .leaves import Leaf, Mention
from .wording import Span, clause, distance, heading, places, sentence, spans, words_of

_RANKS = re.compile(
    r"(?<!at )(?<!second.)(?<!third.)(?<!next.)"
    r"\b(?:(?P<top>most(?! of| recent)|highest|largest|biggest|leads|led)"
    r"|least|lowest|smallest|fewest|(?P<pair>(?P<over>higher|larger)|lower|smaller))\b"
)


def wrong_label(
    text: str, mention: Mention, leaf: Leaf, leaves: Sequence[Leaf], mentions: Sequence[Mention]
) -> str:
    around = f"{text[slice(*sentence(text, mention.at))]} {heading(text, mention.at[0])}"
    for rival in leaves:
        if (
            (len(rival.labels), len(rival.path)) != (len(leaf.labels), len(leaf.path))
            or rival.item == leaf.item
            or isinstance(rival.item, bool | None)
        ):
            continue
        pairs = [pair for pair in zip(leaf.labels, rival.labels, strict=True) if pair[0] != pair[1]]
        if len(pairs) == 1 and is_number(leaf.item) == is_number(rival.item):
            own, other = pairs[0]
            ours, theirs = words_of(own) - words_of(other), words_of(other) - words_of(own)
            if theirs and all(places(word, around) for word in theirs):
                twins = [one.at for one in mentions if rival in one.leaves and one is not mention]
                if _stands_beside(text, mention.at, ours, theirs, twins):
                    return f"belongs to {own}, but stands beside {other}"
    return ""


def is_beside(text: str, at: Span, leaf: Leaf) -> bool:
    around = f"{text[slice(*sentence(text, at))]} {heading(text, at[0])}"
    return any(places(word, around) for label in leaf.labels for word in words_of(label))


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
        whole, part = sentence(text, word.span()), clause(text, word.span())
        named = {label: found[0] for label in labels if (found := spans(label.lower(), text, whole))}
        before = [label for label in named if named[label][0] < word.start()]
        near = [label for label in named if spans(label.lower(), text, part)] or before
        if subjects := [label for label in near if label in before] or near:
            yield min(subjects, key=named.__getitem__), word, named


def false_ranks(text: str, leaves: Sequence[Leaf]) -> Iterator[str]:
    """A label is called the highest or the lowest, and in no value is it that, or not alone."""
    series: dict[tuple[str, ...], dict[str, float]] = {}
    for leaf in leaves:
        for at in range(len(leaf.labels) > 1, len(leaf.labels)) if is_number(leaf.item) else ():
            series.setdefault((str(at), *leaf.labels[:at], *leaf.labels[at + 1 :]), {})[leaf.labels[at]] = (
                leaf.item
            )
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
