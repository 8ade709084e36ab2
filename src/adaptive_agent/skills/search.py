"""Which skills fit a request. A weak match is worse than none, since a small model will call it."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence

from .words import fold, rarity, terms

# Nearly every tool and request has some of these, so they say little about the job.
_COMMON_WORDS = """csv tsv json jsonl xlsx txt md file folder data table row column value path input output
    result tool read write save return make create get show list new name number"""
_COMMON_TERMS = """파일 데이 이터 결과 저장 입력 출력 도구 반환 행 열 값
    文件 数据 结果 保存 输入 输出 工具 返回 读取"""
_COMMONPLACE = frozenset([*terms(_COMMON_WORDS), *_COMMON_TERMS.split()])
_SLIGHT = 0.25
_LONG = 12.0  # past this weight, more words do not make a text harder to match
_ALIKE = 0.25


def best(query: str, skills: Sequence[tuple[str, str]]) -> list[int]:
    """The indexes of the (name, description) pairs that fit the query, best first."""
    wanted = set(terms(query))
    asked, folded = _weight(wanted), fold(query).strip()
    named = {word for word in re.findall(r"[a-z0-9-]+", folded) if "-" in word or word == folded}
    # A substring test is far cheaper than cutting terms, and rules out most of a large library.
    telling = (wanted - _COMMONPLACE) or wanted
    hint = re.compile("|".join(map(re.escape, telling | named)) or "(?!)")
    holders: Counter[str] = Counter()
    fits = []
    for index, (name, description) in enumerate(skills):
        if not hint.search(fold(f"{name} {description}")):
            continue
        in_name = set(terms(name))
        own = in_name.union(terms(description))
        shared = wanted & own
        holders.update(shared)
        if name in named or (shared & telling and _fits(shared, asked, own, in_name)):
            fits.append((index, name in named, shared, _weight(own), in_name))
    worth = {term: _weight([term]) * rarity(count, len(skills)) for term, count in holders.items()}
    order = [
        (not by_name, -math.fsum(worth[t] * (1.5 if t in in_name else 1) for t in shared), size, index)
        for index, by_name, shared, size, in_name in fits
    ]
    return [index for *_, index in sorted(order)]


def _fits(shared: set[str], asked: float, own: set[str], in_name: set[str]) -> bool:
    common = _weight(shared)
    if common > asked / 2:  # a few keywords, most of them here
        return True
    if common >= 1 and in_name <= shared and len(in_name) > 1:
        return True
    return common >= 1.5 and common >= _ALIKE * math.sqrt(min(asked, _LONG) * min(_weight(own), _LONG))


def _weight(some: Iterable[str]) -> float:
    return sum(_SLIGHT if term in _COMMONPLACE or term.isdigit() else 1.0 for term in some)
