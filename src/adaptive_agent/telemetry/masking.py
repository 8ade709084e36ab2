"""Finds secrets in values and in text. Pure, and linear in the size of its input."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any
from urllib.parse import quote

REDACTED = "[REDACTED]"

_WORDS = "api[_ -]?key|authorization|credential|passw(?:or)?d|secret|token|private[_-]?key|비밀번호"
_SHORTEST_KNOWN = 4  # hiding a placeholder such as "x" would only garble the text
_SHORTEST_LEARNT = 6
_MOST_LEARNT = 64
_DEEPEST = 64

# A name, then the value given to it. Quotes may be escaped, since code travels inside JSON.
_ASSIGNED = rf"""
    (?P<name>(?:{_WORDS})[\w-]{{0,40}}+)
    (?P<link>\\{{0,7}}["']?\]?[ \t]{{0,8}}(?:=>|:=|[:=](?!=))[ \t]{{0,8}})
    (?: (?P<quote>\\{{0,7}}["'])(?P<quoted>(?:(?!(?P=quote))(?:\\.|.))*+)
      | (?P<bare>\[REDACTED\]|\[[^\]\n]*+\]?|\{{[^}}\n]*+\}}?
          |(?:(?:Bearer|Basic|Token)[ ])?(?:[^\s"'\\,;&)}}\]]|\\[^nrt"'\\])++) )
"""
# A key may follow an escaped line break, whose "n" hides the word boundary.
_KEY_SHAPES = r"""
    -----BEGIN[A-Z ]{0,40}PRIVATE[ ]KEY-----[\s\S]*?(?:-----END[A-Z ]{0,40}PRIVATE[ ]KEY-----|\Z)
  | (?:(?<![A-Za-z0-9])|(?<=\\[nrt]))
    (?: (?:sk|rk)[-_](?=[A-Za-z_-]{0,64}[0-9A-Z])[A-Za-z0-9_-]{16,}
      | (?:gh[pousr]_|github_pat_|glpat-|hf_|vck_|gsk_|npm_|xai-|xox[abeprs]-)
        (?=[a-z_-]{0,64}[0-9A-Z])[A-Za-z0-9_-]{20,}
      | (?:AKIA|ASIA)[A-Z0-9]{16}
      | AIza[A-Za-z0-9_-]{30,}
      | (?<![_-])eyJ[A-Za-z0-9_-]{8,}+\.[A-Za-z0-9_-]{8,}+\.[A-Za-z0-9_-]*+ )
  | (?<=[Bb]earer[ ])(?=[a-z]{0,64}[0-9A-Z._-])[A-Za-z0-9._~+/=-]{8,}
"""
_URL_PASSWORD = r"(://[^\s/:@]{0,256}+:)[^\s/]{1,256}(?=@)"


@cache
def _pattern(source: str, flags: int = 0) -> re.Pattern[str]:
    return re.compile(source, flags)


class Masker:
    """Hides the given `secrets`, values under secret-sounding names, and text shaped like a key.

    A value once seen under such a name is hidden wherever it turns up later.
    """

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        spellings = {
            spelling
            for secret in secrets
            if len(secret) >= _SHORTEST_KNOWN
            for spelling in (secret, json.dumps(secret)[1:-1], quote(secret, safe="", errors="replace"))
        }
        self._known = sorted(spellings, key=len, reverse=True)
        self._learnt: dict[str, None] = {}

    def text(self, text: str) -> str:
        for secret in (*self._known, *sorted(self._learnt, key=len, reverse=True)):
            text = text.replace(secret, REDACTED)
        text = _pattern(_KEY_SHAPES, re.VERBOSE).sub(REDACTED, text)
        if "://" in text:
            text = _pattern(_URL_PASSWORD).sub(rf"\1{REDACTED}", text)
        if _pattern(_WORDS).search(text.lower()):
            text = _pattern(_ASSIGNED, re.VERBOSE | re.IGNORECASE).sub(_without_value, text)
        return text

    def named(self, value: Any, depth: int = 0) -> Any:
        """A copy without the values under secret-sounding keys. Its strings still need `text`."""
        if depth > _DEEPEST:
            return "[nested too deeply]"
        if isinstance(value, Mapping):
            return {
                str(key): self._forget(item) if _is_secret(str(key), item) else self.named(item, depth + 1)
                for key, item in value.items()
            }
        if isinstance(value, list | tuple):
            return [self.named(item, depth + 1) for item in value]
        return value

    def _forget(self, secret: object) -> str:
        if isinstance(secret, str) and _SHORTEST_LEARNT <= len(secret) <= 4096 and secret not in REDACTED:
            self._learnt[secret] = None
            if len(self._learnt) > _MOST_LEARNT:
                del self._learnt[next(iter(self._learnt))]
        return REDACTED


def _is_secret(name: str, value: object) -> bool:
    name = name.lower()
    if not _pattern(_WORDS).search(name):
        return False
    is_number = value is None or isinstance(value, int | float)
    return not (is_number and _pattern("tokens|token[_ -]?(?:count|limit|threshold|usage)").search(name))


def _without_value(found: re.Match[str]) -> str:
    bare = found["bare"] or ""
    if bare.rstrip(".").isdecimal() and not _is_secret(found["name"], 0):
        return found[0]
    if found["quoted"] == "":
        return found[0]
    return f"{found['name']}{found['link']}{found['quote'] or ''}{REDACTED}"
