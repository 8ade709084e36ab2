"""An answer read as Markdown, for any front end. Pure. Styling must not hide or alter any of the answer."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from markdown_it import MarkdownIt
from markdown_it.token import Token

_LANGUAGE = re.compile(r"[A-Za-z][\w+#-]*")
_MARKS = re.compile(r"[\n|*_`~>\[<]|[-+.)] ")
_RULER = re.compile(r"^[ \t>|:]*-[ \t|:-]*$", re.MULTILINE)
_MOST_PIECES = 20_000  # each costs some kilobytes as tokens


def parse(text: str, *, also: Sequence[str] = ()) -> list[Token]:
    """`also` names more of markdown-it's rules, for what this front end can show without loss."""
    if _pieces(text) > _MOST_PIECES:
        return [Token("code_block", "code", 0, content=text, map=[0, text.count("\n") + 1], block=True)]
    # HTML would swallow whatever looks like a tag. References and images would hide their addresses, and
    # escapes and entities would rewrite a path, a pattern or a value from a file.
    parser = MarkdownIt("commonmark", {"html": False}).disable(["reference", "image", "escape", "entity"])
    tokens = parser.enable(["table", *also]).parse(text)
    for index, token in enumerate(tokens):
        if token.children:
            token.children = list(_literal(token.children))
        elif token.type == "heading_open" and token.markup == "#":
            _keep_number_sign(*tokens[index : index + 3], last=index + 3 == len(tokens))
    return tokens


def _pieces(text: str) -> int:
    """An upper estimate. Short rows are filled out, so a table can have far more cells than characters."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    cells = 0
    for block in re.split(r"\n[ \t]*\n", text):
        columns = max((ruler.count("|") + 1 for ruler in _RULER.findall(block)), default=0)
        cells += max(0, columns * (block.count("\n") + 1) - block.count("|"))
    return cells + len(_MARKS.findall(text))


def _keep_number_sign(opening: Token, inline: Token, closing: Token, *, last: bool) -> None:
    """ "# of rows: 3" is no heading, and neither is a line that has nothing under it."""
    if last or inline.content[:1].islower():
        opening.type, closing.type, opening.tag, closing.tag = "paragraph_open", "paragraph_close", "p", "p"
        inline.children = [Token("text", "", 0, content="# "), *(inline.children or ())]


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
