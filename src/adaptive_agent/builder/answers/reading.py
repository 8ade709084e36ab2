"""Is each figure in an answer plainly one of the values: under its label, with its sign and scale? Pure.

Nothing here can dispute or confirm a value. It only finds reasons not to call an answer confirmed.
Its few word lists are English, so in other languages it goes by figures and labels alone.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from msgspec import Struct, field

from ...tables.stopping import check_stop
from ..verify.values import is_number
from .citations import Filled, Path
from .figures import Date, Figure, blanked, dates_in, figures_in, numbers_in
from .forms import called_a_rise, wrong_form
from .labels import Rivals, false_ranks, other_categories
from .leaves import Leaf, Mention, leaves_of
from .wording import Span, clause, folded, places, sentence, spans, words_of

_COUNTS = "zero one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
# A finding that is set out as a program would give it: `risk_level: high`.
_FIELD = re.compile(r"(?<![\w.])([a-z][a-z0-9]*(?:_[a-z0-9]+)+)[`*]*(?:[:=] ?| = |\[)[\"'`* ]*([^\W\d_]+)")
_CONVENTIONAL = re.compile(r"confiden|interval|signific|level|alpha|α|\bci\b|\bp\b")


class Given(Struct, frozen=True):
    """What an answer may say without a value for it."""

    asked: str = ""  # the user's words, and the documents that were read
    numbers: Sequence[float] = ()  # row counts, and thresholds that both programs use
    earlier: Sequence[float] = ()  # confirmed in earlier turns
    names: Sequence[str] = ()  # of files and columns
    categories: Sequence[Sequence[str]] = ()  # the labels in each small category of the inputs


class Reading(Struct):
    stated: set[str] = field(default_factory=set)  # the values that the answer rests on
    cautions: list[str] = []
    loose: list[Figure] = []  # the figures that are no value and were not given


def read_answer(answer: Filled, values: Mapping[str, Any], given: Given) -> Reading:
    return _Reader(answer, values, given).read()


class _Reader:
    def __init__(self, answer: Filled, values: Mapping[str, Any], given: Given) -> None:
        self._answer, self._values, self._given = answer, values, given
        self._leaves = [leaf for name, value in values.items() for leaf in leaves_of(value, (name,), (name,))]
        self._numbers = [leaf for leaf in self._leaves if is_number(leaf.item)]
        self._labels = {
            one for leaf in self._leaves for one in (*leaf.labels, leaf.item) if isinstance(one, str)
        }
        self._citations = [one for one in answer.citations if one.path[0] in values]
        self._found = Reading({str(citation.path[0]) for citation in self._citations})
        # A cited table or list was written by us, so there is nothing in it to read.
        self._own_words, paths = answer.text, {leaf.path for leaf in self._leaves}
        for citation in (one for one in self._citations if one.path not in paths):
            self._own_words = blanked(self._own_words, citation.start, citation.end)
        self._text = folded(self._own_words).replace("in total", "in all  ")  # which names no value

    def read(self) -> Reading:
        found, given, text = self._found, self._given, self._text
        figures = figures_in(self._without_names(self._without_dates()))
        mentions = [
            *self._texts(),
            *(Mention((one.start, one.end), self._matches(one), one) for one in figures),
        ]
        sizes = [len(value) for value in self._values.values() if isinstance(value, dict | list)]
        allowed = {
            *given.numbers,
            *sizes,
            *numbers_in(" ; ".join([given.asked, *self._labels, *given.names])),
        }
        rivals = Rivals(text, self._leaves, mentions)
        for mention in mentions:
            self._weigh(mention, rivals, allowed)
        known = folded(" ; ".join([given.asked, *self._labels]))
        found.cautions += [
            *self._unfounded(known, allowed),
            *self._typed_fields(),
            *self._unsaid(),
            *false_ranks(text, self._leaves),
        ]
        claims = " ".join(self._answer.text[slice(*sentence(text, one.at))] for one in mentions if one.leaves)
        found.cautions += other_categories(claims, known, given.categories)
        return found

    def _weigh(self, mention: Mention, rivals: Rivals, allowed: set[float]) -> None:
        figure, text = mention.figure, self._text
        context = " ".join([self._given.asked, *self._given.names])
        forms = {leaf: wrong_form(text, figure, leaf, context) if figure else "" for leaf in mention.leaves}
        if figure and (fall := called_a_rise(text, figure, mention.leaves, self._numbers)):
            forms = dict.fromkeys(forms, f"is {fall.labels[0]} with the other sign")
        labels = {leaf: rivals.wrong_label(mention.at, leaf) for leaf in forms if not forms[leaf]}
        plain = [leaf for leaf, fault in labels.items() if not fault]
        # Where one reading of it is mislabelled, another counts only with its own label beside it.
        named = [leaf for leaf in plain if rivals.is_beside(mention.at, leaf)]
        faults = list(filter(None, [*labels.values(), *forms.values()]))
        if stated := named or ([] if any(labels.values()) else plain):
            self._found.stated.add(str(stated[0].path[0]))
        elif not (figure and not self._cited(figure) and self._is_given(figure, allowed)):
            said = self._answer.text[slice(*mention.at)][:60]
            self._found.cautions.append(f"{said} {faults[0] if faults else 'is not one of the values'}.")
            self._found.loose += [figure] if figure and not faults else []

    def _without_dates(self) -> str:
        text = self._own_words
        known = [date for _, _, date in dates_in(" ; ".join([self._given.asked, *self._labels]))]
        dated = [
            (leaf, date)
            for leaf in self._leaves
            if isinstance(leaf.item, str)
            for *_, date in dates_in(leaf.item)
        ]
        for start, end, date in dates_in(text):
            if not any(_same_date(date, other) for other in known):
                self._found.cautions.append(f"{text[start:end]} is not one of the values.")
            self._found.stated.update(str(leaf.path[0]) for leaf, other in dated if _same_date(date, other))
            text = blanked(text, start, end)
        return text

    def _without_names(self, text: str) -> str:
        """The digits in a label are no figure."""
        for label in self._labels.union(self._given.names):
            if re.search(r"\d", label) and not re.fullmatch(r"-?[\d.,]+", label):
                for start, end in spans(folded(label), self._text):
                    text = blanked(text, start, end)
        return text

    def _texts(self) -> Iterator[Mention]:
        for leaf in self._leaves:
            if isinstance(leaf.item, str) and len(leaf.labels) == 1:
                yield from (Mention(at, [leaf]) for at in spans(folded(leaf.item), self._text)[:1])

    def _cited(self, figure: Figure) -> Path | None:
        return next(
            (one.path for one in self._citations if one.start < figure.end and figure.start < one.end), None
        )

    def _matches(self, figure: Figure) -> list[Leaf]:
        check_stop()
        cited, numbers = self._cited(figure), self._numbers
        if own := [leaf for leaf in numbers if leaf.path == cited]:
            return [*own, *(leaf for leaf in numbers if leaf.item == own[0].item and leaf is not own[0])][:50]
        return [leaf for low, high in figure.sizes for leaf in numbers if low <= abs(leaf.item) <= high][:50]

    def _is_given(self, figure: Figure, allowed: set[float]) -> bool:
        if _CONVENTIONAL.search(self._text, *sentence(self._text, (figure.start, figure.end))):
            allowed = allowed.union((1, 5, 10, 90, 95, 99) if figure.percent else (0.1, 0.05, 0.01, 0.001))
        exact = [abs(value) * figure.scale for value, _ in figure.readings]
        if figure.percent and (exact == [100] or any(number / 100 in allowed for number in exact)):
            return True
        return not allowed.isdisjoint(exact) or any(map(figure.means, self._given.earlier))

    def _unfounded(self, known: str, allowed: set[float]) -> Iterator[str]:
        """Claims with no digit in them: a citation of what no code found, and a count in words."""
        yield from (f"{one} is not one of the values." for one in self._answer.broken)
        for one in self._answer.citations:
            said = self._text[one.start : one.end]
            if one.path[0] not in self._values and not re.search(r"\d", said) and not spans(said, known):
                yield f"{said[:60]} was not computed in this turn."
        counts = {leaf.item for leaf in self._numbers} | allowed
        for count, word in enumerate(_COUNTS[2:], 2):
            for at in () if spans(word, known) else spans(word, self._text):
                beside = self._counts_beside(at)
                # "Two", and "all four", are as often a manner of speaking.
                is_claim = count > 2 and not self._text[: at[0]].endswith(("all ", "the "))
                if count not in beside and (beside or (is_claim and count not in counts)):
                    yield f"{word} is not one of the values."

    def _typed_fields(self) -> Iterator[str]:
        names = {*self._labels, *self._given.names}
        words = folded(" ; ".join(str(leaf.item) for leaf in self._leaves if not is_number(leaf.item)))
        for name, word in _FIELD.findall(self._own_words):
            if name not in names and not spans(folded(word), words):
                yield f"{name} was not computed in this turn."

    def _counts_beside(self, at: Span) -> list[int]:
        """The small whole numbers that are named in this clause, and stated nowhere."""
        return [
            value
            for name, value in self._values.items()
            if is_number(value) and value in range(len(_COUNTS)) and name not in self._found.stated
            if any(places(word, self._text, clause(self._text, at)) for word in words_of(name))
        ]

    def _unsaid(self) -> Iterator[str]:
        """A name that the code found and the answer leaves out, or a yes where it found a no."""
        truths = {value for value in self._values.values() if isinstance(value, bool)}
        opening = re.match(r"\W*(yes|no)\b[* ]*[.,:!—–-]", self._text)
        if opening and truths == {opening[1] == "no"}:
            yield f"The answer says {opening[1]}, and the value says otherwise."
        for name, value in self._values.items():
            if isinstance(value, bool) or not value:
                self._found.stated.add(name)
            elif not any(one.path == (name,) for one in self._citations):
                items = value if isinstance(value, list) else [value]
                texts = [item for item in items[:50] if isinstance(item, str) and not dates_in(item)]
                absent = [item for item in texts if not spans(folded(item), self._text)]
                if absent and (len(items) == 1 or len(absent) < len(texts) <= 10):
                    yield f"The answer does not name {absent[0][:60]}, which is the value of {name}."


def _same_date(said: Date, known: Date) -> bool:
    return all(part is None or part == other for part, other in zip(said, known, strict=True))
