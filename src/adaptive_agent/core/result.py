"""What a run produced."""

from __future__ import annotations

from typing import Any, Literal

from msgspec import Struct

from .changes import Change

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


class Result(Struct, frozen=True, kw_only=True):
    text: str = ""
    verdict: Verdict = "unchecked"
    checks: tuple[Check, ...] = ()
    changes: tuple[Change, ...] = ()  # only what was really applied
    usage: Usage = Usage()
    attention: tuple[Attention, ...] = ()
    output: Any = None  # the value that `output_schema` asked for
