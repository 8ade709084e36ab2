"""Markdown as terminal rows. It may restyle an answer, but must not hide or alter any of it."""

from __future__ import annotations

import io
import os
from collections.abc import Iterator
from typing import ClassVar

from markdown_it import MarkdownIt
from markdown_it.token import Token
from rich.color import ColorSystem
from rich.console import Console, ConsoleOptions, RenderResult
from rich.markdown import CodeBlock, Heading, Markdown, TableElement
from rich.segment import Segment
from rich.syntax import Syntax
from rich.table import Table
from rich.text import Text

from ...workspace.display import visible
from ..output import safe

# With HTML on, rich drops whatever looks like a tag. References and images would hide their addresses.
_PARSER = MarkdownIt("commonmark", {"html": False}).enable("table").disable(["reference", "image"])


class _WholeTable(TableElement):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for table in super().__rich_console__(console, options):
            if isinstance(table, Table):
                table.show_edge = False
                for column in table.columns:
                    column.overflow = "fold"  # the default cuts digits off
            yield table


class _LeftHeading(Heading):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield self.text


class _BareCode(CodeBlock):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield Syntax(str(self.text).rstrip(), self.lexer_name, theme=self.theme, word_wrap=True)


class _Answer(Markdown):
    elements: ClassVar = {
        **Markdown.elements,
        "table_open": _WholeTable,
        "heading_open": _LeftHeading,
        "fence": _BareCode,
        "code_block": _BareCode,
    }

    def __init__(self, text: str) -> None:
        super().__init__("", code_theme="ansi_dark", hyperlinks=False)
        self.parsed = _PARSER.parse(text)
        for token in self.parsed:
            if token.children:
                token.children = list(_literal(token.children))


def rows(text: str, columns: int) -> list[str]:
    """Safe to print, and none wider than `columns`."""
    console = Console(file=io.StringIO(), width=columns, force_terminal=True, legacy_windows=False)
    answer = _Answer(safe(text))
    rendered = console.render_lines(Text(safe(text)) if _renumbers(answer.parsed) else answer, pad=False)
    shown = [_styled(line) for line in rendered]
    while shown and not shown[0].strip():
        del shown[0]
    return shown


def _styled(line: list[Segment]) -> str:
    while line and not line[-1].text.strip():
        line = line[:-1]
    colours = None if os.environ.get("NO_COLOR") else ColorSystem.STANDARD
    # Made safe once more, as an entity such as &#x202e; has only now become a character.
    parts = ((visible(part.text), part.style) for part in line if not part.control)
    return "".join(
        style.render(text, color_system=colours) if style else text for text, style in parts
    ).rstrip()


def _literal(tokens: list[Token]) -> Iterator[Token]:
    """Keeps line breaks, and the stars of 2*3*4 and a**2 + b**2."""
    arithmetic: list[bool] = []
    for index, token in enumerate(tokens):
        if token.type == "softbreak":
            token = Token("hardbreak", "br", 0)
        elif token.type in ("em_open", "strong_open"):
            before = tokens[index - 1].content[-1:] if index else ""
            arithmetic.append(before.isascii() and (before.isalnum() or before == ")"))
            if arithmetic[-1]:
                token = Token("text", "", 0, content=token.markup)
        elif token.type in ("em_close", "strong_close") and arithmetic.pop():
            token = Token("text", "", 0, content=token.markup)
        yield token


def _renumbers(tokens: list[Token]) -> bool:
    """Markdown counts a list up from its first number, which would falsify "2019. x" then "2024. y"."""
    expected: list[int] = []
    for token in tokens:
        if token.type == "ordered_list_open":
            expected.append(int(token.attrs.get("start", 1)))
        elif token.type == "ordered_list_close":
            expected.pop()
        elif token.type == "list_item_open" and token.info:
            if int(token.info) != expected[-1]:
                return True
            expected[-1] += 1
    return False
