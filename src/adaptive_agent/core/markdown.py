"""An answer read as Markdown, for any front end. Pure. Styling must not hide or alter any of the answer."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from markdown_it import MarkdownIt
from markdown_it.token import Token

_LANGUAGE = re.compile(r"[A-Za-z][\w+#-]*")


def parse(text: str, *, also: Sequence[str] = ()) -> list[Token]:
    """`also` names more of markdown-it's rules, for what this front end can show without loss."""
    # HTML would swallow whatever looks like a tag. References and images would hide their addresses, and
    # escapes and entities would rewrite a path, a pattern or a value from a file.
    parser = MarkdownIt("commonmark", {"html": False}).disable(["reference", "image", "escape", "entity"])
    tokens = parser.enable(["table", *also]).parse(text)
    for token in tokens:
        if token.children:
            token.children = list(_literal(token.children))
    return tokens


def hides(text: str, tokens: list[Token], shown: str) -> bool:
    """Whether a letter or digit was lost, as in a cell past the last column. A code's language may go."""
    languages = "".join(t.info for t in tokens if t.type == "fence" and _LANGUAGE.fullmatch(t.info.strip()))
    return not shown.strip() or any(map(str.isalnum, Counter(text) - Counter(shown + languages)))


def _literal(tokens: list[Token]) -> Iterator[Token]:
    """Keeps line breaks, and the marks of 2*3*4, 1~~2~~3, data/*.csv and __init__.py."""
    kept: list[bool] = []
    for index, token in enumerate(tokens):
        if token.type == "softbreak":
            token = Token("hardbreak", "br", 0)
        elif token.type in ("em_open", "strong_open", "s_open"):
            before = tokens[index - 1].content[-1:] if index else ""
            after = (tokens[index + 1].markup or tokens[index + 1].content)[:1]
            kept.append(not _emphasises(before, token.markup, after))
            if kept[-1]:
                token = Token("text", "", 0, content=token.markup)
        elif token.type in ("em_close", "strong_close", "s_close") and kept.pop():
            token = Token("text", "", 0, content=token.markup)
        yield token


def _emphasises(before: str, marks: str, after: str) -> bool:
    starts_a_word = not before.isascii() or before in ("", " ", "(", "[", '"', "'")
    return "_" not in marks and starts_a_word and after not in (".", "_", "/")
