"""From checks and compared values to a verdict, and the words that say what it covers. Pure."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from ...core.driver import Outcome
from ...core.result import Check, Value, Verdict
from ..history import excerpt

_SHOWN_DIFFERENCES = 8
_SHOWN_GAPS = 4


class Objection(Struct, frozen=True):
    """The answer goes back to the model with this text."""

    check: str
    text: str


class Judgement(Struct, frozen=True):
    outcome: Outcome
    figures: Sequence[float] = ()  # all that the turn has shown
    confirmed: Sequence[float] = ()

    @property
    def doubts(self) -> str:
        return "\n".join(check.detail for check in self.outcome.checks if not check.passed)

    @property
    def sole_dispute(self) -> tuple[Value, ...]:
        """The disputed values, unless another check failed too."""
        if any(not check.passed and check.name != "second_opinion" for check in self.outcome.checks):
            return ()
        return tuple(value for value in self.outcome.values if value.status == "disputed")


def second_opinion(compared: Sequence[Value]) -> Check | None:
    """None if nothing could be compared."""
    if disputed := [value for value in compared if value.status == "disputed"]:
        return Check("second_opinion", False, "\n".join(["Two programs disagree.", *differences(disputed)]))
    if agreed := [value.name for value in compared if value.status == "confirmed"]:
        return Check(
            "second_opinion",
            True,
            f"A second, independent program agrees on {excerpt(', '.join(agreed), 200)}.",
        )
    return None


def differences(disputed: Sequence[Value]) -> list[str]:
    lines = [
        f"{', '.join(dict.fromkeys(filter(None, [value.name, one.where])))}: "
        f"{_side(one.first)} by the first, {_side(one.second)} by the second"
        for value in disputed
        for one in value.differences
    ]
    more = len(lines) - _SHOWN_DIFFERENCES
    return lines[:_SHOWN_DIFFERENCES] + [f"and {more:,} more"] * (more > 0)


def _side(value: Any) -> str:
    return (
        "nothing" if value is None else excerpt(json.dumps(value, ensure_ascii=False), 200).replace("\n", " ")
    )


def verdict_of(
    checks: Sequence[Check], rests_on: Sequence[Value], gaps: Sequence[str], *, has_evidence: bool
) -> tuple[Verdict, tuple[Check, ...]]:
    """`rests_on` are the values that the answer states and its files. `gaps` is what else is unconfirmed."""
    if not all(check.passed for check in checks):
        return "disputed", tuple(checks)
    if not has_evidence:
        return "unchecked", ()
    unconfirmed: dict[str, list[str]] = {}
    for value in rests_on:
        if value.status != "confirmed":
            unconfirmed.setdefault(value.note, []).append(value.name)
    if rests_on and not (unconfirmed or gaps):
        return "confirmed", tuple(checks)
    reasons = [
        *(f"{excerpt(', '.join(names), 150)}. {why}" for why, names in unconfirmed.items() if why),
        *gaps,
    ]
    if not rests_on and any(check.name == "second_opinion" for check in checks):
        reasons.append("The answer states none of the values.")
    lines = [f"Not confirmed: {reason}" for reason in dict.fromkeys(reasons)]
    more = [f"And {len(lines) - _SHOWN_GAPS} more."] * (len(lines) > _SHOWN_GAPS)
    return "checked", (
        *checks,
        *[Check("coverage", True, "\n".join(lines[:_SHOWN_GAPS] + more))] * bool(lines),
    )
