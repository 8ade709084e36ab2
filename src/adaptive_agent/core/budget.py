"""Caps on what one run may spend. Pure."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, fields, replace

from msgspec import structs

from .errors import Unsupported
from .policy import Capabilities
from .result import Usage


@dataclass(frozen=True, kw_only=True, slots=True)
class Budget:
    """A run that passes a cap fails with the reason "budget". `steps` counts model calls.

    `price` gives the cost of a run's usage in dollars, for a driver that does not know it.
    """

    tokens: int | None = None
    cost_usd: float | None = None
    steps: int | None = None
    price: Callable[[Usage], float] | None = None

    def __post_init__(self) -> None:
        for name in ("tokens", "cost_usd", "steps"):
            cap = getattr(self, name)
            if cap is not None and not (type(cap) in (int, float) and 0 < cap < float("inf")):
                raise ValueError(f"Budget.{name} must be a number above zero, not {cap!r}.")

    def merged(self, other: Budget) -> Budget:
        """This budget, with each field that `other` sets taken from there."""
        given = {one.name: getattr(other, one.name) for one in fields(other)}
        return replace(self, **{name: value for name, value in given.items() if value is not None})

    def require_enforceable(self, can: Capabilities, driver: str) -> None:
        for kind, cap in (("tokens", self.tokens), ("steps", self.steps)):
            if cap is not None and kind not in can.caps:
                raise Unsupported(f"The {driver} driver does not report {kind} in time to cap them.")
        if self.cost_usd is not None and ("tokens" if self.price else "cost") not in can.caps:
            advice = " Give the budget a price." if "tokens" in can.caps else ""
            raise Unsupported(f"The {driver} driver does not report its cost in time to cap it.{advice}")

    def priced(self, usage: Usage) -> Usage:
        return usage if self.price is None else structs.replace(usage, cost_usd=self.price(usage))

    def passed_by(self, usage: Usage) -> str | None:
        """Which cap this usage is over, as a message."""
        if self.tokens is not None and usage.input_tokens + usage.output_tokens > self.tokens:
            return stopped_at(f"{self.tokens:,} tokens")
        if self.cost_usd is not None and (usage.cost_usd or 0) > self.cost_usd:
            return stopped_at(f"${self.cost_usd:g}")
        if self.steps is not None and usage.model_calls > self.steps:
            return stopped_at(f"{self.steps:,} model call{'s' * (self.steps != 1)}")
        return None


def stopped_at(cap: str) -> str:
    return f"The run passed its budget of {cap} and was stopped."
