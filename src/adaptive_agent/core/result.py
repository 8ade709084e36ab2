"""What a run produced."""

from __future__ import annotations

from typing import Any, Literal

from msgspec import Struct

from .changes import Change
from .content import Image

Verdict = Literal["confirmed", "checked", "disputed", "unchecked"]


class Usage(Struct, frozen=True, kw_only=True):
    """Cached tokens are counted in `input_tokens` too, and reasoning tokens in `output_tokens`."""

    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    reasoning_tokens: int = 0
    model_calls: int = 0
    cost_usd: float | None = None

    def __add__(self, other: Usage) -> Usage:
        costs = [cost for cost in (self.cost_usd, other.cost_usd) if cost is not None]
        return Usage(
            input_tokens=self.input_tokens + other.input_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            cached_tokens=self.cached_tokens + other.cached_tokens,
            reasoning_tokens=self.reasoning_tokens + other.reasoning_tokens,
            model_calls=self.model_calls + other.model_calls,
            cost_usd=sum(costs) if costs else None,
        )


class Check(Struct, frozen=True):
    """One of the reasons behind a verdict."""

    name: str
    passed: bool
    detail: str = ""


class Attention(Struct, frozen=True):
    """Something that the run left for a person to settle.

    `reason` is "denied", "unanswered_question", "out_of_workspace" or "disputed".
    """

    reason: str
    message: str


class Difference(Struct, frozen=True):
    """One place at which two programs differ. A side that has nothing there is None."""

    where: str  # a group, a row or a cell; empty for the value as a whole
    first: Any
    second: Any


class Value(Struct, frozen=True, omit_defaults=True):
    """One named finding, as JSON. A table is a list of objects, and a date is ISO 8601 text.

    A written file on which the programs differ is a disputed value too, named by its path.
    """

    name: str
    value: Any
    status: Literal["confirmed", "checked", "disputed"]
    second: Any = None  # the second program's, where it differs
    differences: tuple[Difference, ...] = ()
    note: str = ""  # why it is only checked


class Source(Struct, frozen=True):
    """A file that the answer rests on, as the runtime saw it read."""

    path: str
    sheet: str | None = None
    columns: tuple[str, ...] = ()
    rows: int | None = None


class Program(Struct, frozen=True, kw_only=True):
    """Code that an answer rests on. The first programs, run in order, give its values and files."""

    role: Literal["first", "second"]
    code: str
    language: Literal["python", "sql"] = "python"
    entrypoint: str | None = None  # called with `input`; None for a script
    input: Any = None


class Result(Struct, frozen=True, kw_only=True):
    text: str = ""
    verdict: Verdict = "unchecked"
    checks: tuple[Check, ...] = ()
    changes: tuple[Change, ...] = ()  # only what was really applied
    usage: Usage = Usage()
    attention: tuple[Attention, ...] = ()
    output: Any = None  # the value that `output_schema` asked for
    values: tuple[Value, ...] = ()
    sources: tuple[Source, ...] = ()
    assumptions: tuple[str, ...] = ()  # as the model declared them
    programs: tuple[Program, ...] = ()
    images: tuple[Image, ...] = ()  # charts that were shown or written, as they were then
