"""Markdown as terminal rows. It may restyle an answer, but must not hide or alter any of it."""

from __future__ import annotations

import io
import os
from typing import ClassVar, Self

from markdown_it.token import Token
from rich.color import ColorSystem
from rich.console import Console, ConsoleOptions, RenderResult
from rich.markdown import CodeBlock, Heading, ListItem, Markdown, TableElement
from rich.segment import Segment
from rich.syntax import Syntax
from rich.table import Table
from rich.text import Text

from ...core.markdown import hides, parse
from ...workspace.display import visible
from ..output import safe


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


class _ItemAsWritten(ListItem):
    """What looks like a list may be a figure: "42.", "- 200" or the date "2026. 3. 2."."""

    marker = ""

    @classmethod
    def create(cls, markdown: Markdown, token: Token) -> Self:
        item = cls()
        item.marker = f"{token.info}{token.markup} "
        return item

    def render_bullet(self, console: Console, options: ConsoleOptions) -> RenderResult:
        inner = options.update(width=options.max_width - len(self.marker))
        for index, line in enumerate(console.render_lines(self.elements, inner, style=self.style) or [[]]):
            yield from (Segment(" " * len(self.marker) if index else self.marker), *line, Segment.line())

    def render_number(
        self, console: Console, options: ConsoleOptions, number: int, last_number: int
    ) -> RenderResult:
        return self.render_bullet(console, options)


class _Answer(Markdown):
    elements: ClassVar = {
        **Markdown.elements,
        "table_open": _WholeTable,
        "heading_open": _LeftHeading,
        "list_item_open": _ItemAsWritten,
        "fence": _BareCode,
        "code_block": _BareCode,
    }

    def __init__(self, text: str) -> None:
        super().__init__("", code_theme="ansi_dark", hyperlinks=False)
        self.parsed = parse(text)


def rows(text: str, columns: int) -> list[str]:
    """Safe to print, and none wider than `columns`."""
    console = Console(file=io.StringIO(), width=columns, force_terminal=True, legacy_windows=False)
    answer = _Answer(text := safe(text))
    rendered = console.render_lines(answer, pad=False)
    if hides(text, answer.parsed, "".join(part.text for line in rendered for part in line)):
        rendered = console.render_lines(Text(text), pad=False)
    shown = [_styled(line) for line in rendered]
    while shown and not shown[0].strip():
        del shown[0]
    return shown


def _styled(line: list[Segment]) -> str:
    while line and not line[-1].text.strip():
        line = line[:-1]
    colours = None if os.environ.get("NO_COLOR") else ColorSystem.STANDARD
    # Made safe once more, as a link's %E2%80%AE has only now become a character.
    parts = ((visible(part.text), part.style) for part in line if not part.control)
    return "".join(
        style.render(text, color_system=colours) if style else text for text, style in parts
    ).rstrip()
