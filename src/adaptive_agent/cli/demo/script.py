"""A stand-in for a model. Its moves are fixed, but its figures are quoted from what the tools returned."""

from __future__ import annotations

import json
import re
import string
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

from msgspec import Struct

from ...models.protocol import Message, ModelError
from ..exits import Exit

Language = Literal["en", "ko"]


class Words(NamedTuple):
    en: str
    ko: str

    def of(self, language: Language) -> str:
        return self.ko if language == "ko" else self.en


class Respond(Struct, frozen=True):
    """Each {name} is filled from the latest tool result that has them all."""

    text: Words


class Ask(Struct, frozen=True):
    text: Words


class RunPython(Struct, frozen=True):
    """`code` is filled as the text of `Respond` is."""

    code: str


Move = dict[str, Any] | Respond | Ask | RunPython


class Example(Struct, frozen=True, kw_only=True):
    name: str
    title: str
    typed: tuple[Words, ...]  # the user's requests and answers, in order
    moves: tuple[Move, ...]
    second_opinions: tuple[str, ...] = ()
    follows: str | None = None  # the example whose folder, and so whose saved tool, it needs
    ends: Exit = Exit.DONE


class Script:
    """A reply for `ScriptedModel` or `ScriptedServer`, to be used for every request of one example."""

    def __init__(self, example: Example, language: Language) -> None:
        self.moves = deque(example.moves)
        self._second_opinions = deque(example.second_opinions)
        self._language = language
        self._loop_prompt: str | None = None

    def __call__(self, messages: list[Message]) -> str | dict[str, Any]:
        self._loop_prompt = self._loop_prompt or messages[0].content
        in_loop = messages[0].content == self._loop_prompt
        if not (self.moves if in_loop else self._second_opinions):
            raise ModelError("provider", f"The script has no reply to: {messages[-1].content[:300]}")
        if not in_loop:
            return f"```python\n{self._second_opinions.popleft()}```"
        match move := self.moves.popleft():
            case Respond():
                template = move.text.of(self._language)
                values = {name: _worded(value) for name, value in _result(template, messages).items()}
                return {"action": "respond", "text": template.format_map(values)}
            case Ask():
                return {"action": "ask_user", "question": move.text.of(self._language)}
            case RunPython():
                code = move.code.format_map(_result(move.code, messages))
                return {"action": "call_tool", "name": "runPython", "input": {"code": code}}
        return move


def _result(template: str, messages: Sequence[Message]) -> dict[str, Any]:
    names = {name for _, name, _, _ in string.Formatter().parse(template) if name}
    if not names:
        return {}
    for message in reversed(messages):
        for found in _objects(message.content) if message.role == "user" else ():
            if names <= found.keys():
                return found
    raise ModelError("provider", f"The script expected a tool's result, not: {messages[-1].content[:300]}")


def _objects(text: str) -> Iterator[dict[str, Any]]:
    for opening in re.finditer(r"\{", text):
        try:
            yield json.JSONDecoder().raw_decode(text, opening.start())[0]
        except ValueError:
            continue


def _worded(value: object) -> object:
    return ", ".join(map(str, value)) if isinstance(value, list) else value
