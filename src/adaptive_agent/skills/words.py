"""Text as search terms, with no dictionary: English stems, and character pairs for Korean and Chinese."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache

from .spec import WORD_BREAK

_HAN = "\u3040-\u30ff\u3400-\u9fff"
# Wide classes take milliseconds to compile, so these wait until some text needs them.
_RUN = f"[가-힣]+|[{_HAN}]+|[^\\W_가-힣{_HAN}]+"
_IS_HAN = f"[{_HAN}]"
_ASCII_RUN = re.compile("[a-z0-9]+")

_ENGLISH_GRAMMAR = """
    a about all also an and any are as at be been but by can could did do does each every
    for from give given had has have how i if in into is it its just like me my no not of on or our out
    per please s should so some tell than that the their them then there these they this those to up us
    use using want was we were what when where which who whose will with would you your"""
_KOREAN_GRAMMAR = """이 그 저 것 수 등 및 좀 줘 해 한 할 을 를 은 는 가 의 에 로 와 과 도 에서 으로
    해줘 주세요 해주세요 있는 대한 모든 모두 각 주어진 알려줘 알려 그리고 하는 합니다"""
_GRAMMAR = frozenset((_ENGLISH_GRAMMAR + " " + _KOREAN_GRAMMAR).split())
_KOREAN_ENDING = re.compile(
    "(?<=..)(?:해주세요|해줘|합니다|됩니다|하세요|한다|하고|하여|해서|하는|하기|되는|된|한|할|해|별로|별|들)$"
    "|(?<=.)(?:들?(?:에서|으로|에게|부터|까지|을|를|은|는)|주세요|줘)$"
    "|(?<=..)들?[이가의에로와과도만]$"
)
_CHINESE_GRAMMAR = re.compile("帮我|一下|一个|所有|每个|这个|那个|什么|[的了吗呢把请我你是在从与及或并]")
_ENGLISH_ENDING = re.compile(r"(?<=...)(?:ation|ing|ed|es|(?<!s)s)$")
_ENGLISH_TAIL = re.compile(r"(?<=...)(?:ate?|e|y|i)$|(?<=([bdgmnpt]))\1$")


def fold(text: str) -> str:
    """Text in the form that its terms are cut from: each term is a substring of it."""
    return unicodedata.normalize("NFKC", text).casefold()


def terms(text: str) -> list[str]:
    """The search terms of `text`, in order and with repeats. Words of mere grammar are left out."""
    folded = fold(WORD_BREAK.sub(" ", text))
    runs = _ASCII_RUN.findall(folded) if folded.isascii() else re.findall(_RUN, folded)
    return [term for run in runs for term in _cut(run)]


def rank(query: str, texts: Sequence[str]) -> list[tuple[int, float]]:
    """The index and BM25 score of each text that shares a term with the query, best first."""
    wanted = set(terms(query))
    counts = [Counter(terms(text)) for text in texts]
    mean_length = sum(count.total() for count in counts) / max(len(counts), 1)
    holders = Counter(term for count in counts for term in wanted if term in count)
    scored = []
    for index, count in enumerate(counts):
        if shared := sorted(wanted & count.keys()):
            damping = 1.2 * (0.25 + 0.75 * count.total() / mean_length)
            score = sum(
                rarity(holders[t], len(texts)) * 2.2 * count[t] / (count[t] + damping) for t in shared
            )
            scored.append((index, score))
    return sorted(scored, key=lambda pair: -pair[1])


def rarity(holders: int, total: int) -> float:
    return math.log(1 + (total - holders + 0.5) / (holders + 0.5))


@lru_cache(maxsize=1 << 15)
def _cut(run: str) -> tuple[str, ...]:
    if run in _GRAMMAR:
        return ()
    if "가" <= run[0] <= "힣":
        return tuple(_pairs(_KOREAN_ENDING.sub("", run)))
    if not run.isascii() and re.match(_IS_HAN, run):
        return tuple(pair for part in _CHINESE_GRAMMAR.split(run) if part for pair in _pairs(part))
    return (_ENGLISH_TAIL.sub("", _ENGLISH_ENDING.sub("", run)),)


def _pairs(word: str) -> Iterator[str]:
    return (word[start : start + 2] for start in range(max(len(word) - 1, 1)))
