"""Where words stand in an answer: its sentences, its clauses and the columns of its tables. Pure."""

from __future__ import annotations

import re
from functools import lru_cache

from .figures import MONTHS

Span = tuple[int, int]
_SENTENCE_END = re.compile(r"(?<!\bvs)[.!?。]\**(?=\s)|\n")
_PAUSE = re.compile(r",(?!\d{3})|[;()—–]| - |\b(?:and|but|while|than|against|versus|vs|from|to)\b")
_CLAUSE_END = re.compile(f"{_SENTENCE_END.pattern}|{_PAUSE.pattern}")
_SYNONYMS = {"avg": "mean", "average": "mean", "max": "highest", "maximum": "highest", "largest": "highest"}
_SYNONYMS |= {
    "min": "lowest",
    "minimum": "lowest",
    "smallest": "lowest",
    "most": "highest",
    "least": "lowest",
}
_FILLERS = {"of", "by", "per", "the", "in", "is", "to", "n", "num", "count", "pct", "value", "result"}


def folded(text: str) -> str:
    """In lower case, with spaces for underscores, and of the same length."""
    return text.translate(str.maketrans("İ_", "i ")).lower()


@lru_cache(maxsize=64)
def sentence(text: str, at: Span, ends: re.Pattern[str] = _SENTENCE_END) -> Span:
    floor = max(at[0] - 600, 0)
    starts = (found.end() for found in ends.finditer(text, floor, at[0] + 1) if found.end() <= at[0])
    last = ends.search(text, at[1])
    return max(starts, default=floor), last.start() if last else len(text)


def clause(text: str, at: Span) -> Span:
    return sentence(text, at, _CLAUSE_END)


@lru_cache(maxsize=16)
def heading(text: str, at: int) -> str:
    """In a Markdown table, the heading of the cell's column."""
    *above, line = text[:at].split("\n")
    rows = (
        re.search(r"(?:^|\n)(\|.*)(?:\n\|.*)*\Z", "\n".join(above[-200:])) if line.startswith("|") else None
    )
    headings = rows[1].split("|") if rows else []
    return headings[line.count("|")] if line.count("|") < len(headings) else ""


def setting(text: str, at: Span) -> str:
    """The words that can label what stands here."""
    return f"{text[slice(*sentence(text, at))]} {heading(text, at[0])}"


def distance(text: str, at: Span, others: list[Span]) -> float:
    """In words, to the nearest of `others`. A pause counts as several, and a label tends to come first."""
    gaps = []
    for start, end in others:
        between = text[end : at[0]] if end <= at[0] else text[at[1] : start]
        gaps.append(
            len(re.findall(r"\w+", between)) + 4 * len(_PAUSE.findall(between)) + 0.5 * (start > at[0])
        )
    return min(gaps)


@lru_cache(maxsize=4096)
def words_of(label: str) -> frozenset[str]:
    """Those that tell a label from others."""
    if month := re.fullmatch(r"(\d{4})-(0[1-9]|1[0-2])(?:-01)?", label):
        return frozenset([month[1], MONTHS[int(month[2]) - 1]])
    words = re.findall(r"[^\W_]+", label.lower())
    return (
        frozenset(_SYNONYMS.get(word, word.removesuffix("s") if len(word) > 3 else word) for word in words)
        - _FILLERS
    )


def places(word: str, text: str, within: Span | None = None) -> list[Span]:
    """Where one of `words_of` stands, in any of its forms."""
    forms = [word, *(other for other, same in _SYNONYMS.items() if same == word)]
    forms += [word[:3], f"-{MONTHS.index(word) + 1:02}"] if word in MONTHS else [f"{word}s", f"{word}es"]
    return [span for form in forms for span in spans(form, text, within)]


def spans(phrase: str, text: str, within: Span | None = None) -> list[Span]:
    """Where the phrase stands whole. A Korean or Chinese word may run on into the next."""
    start, end = within or (0, len(text))
    if not phrase.strip() or text.find(phrase, start, end) < 0:
        return []
    before = "" if phrase[0] == "-" else r"(?<![A-Za-z0-9])(?<!\d[.,])"
    pattern = re.compile(rf"{before}{re.escape(phrase)}(?![A-Za-z0-9]|[.,]\d)")
    return [found.span() for found in pattern.finditer(text, start, end)]
