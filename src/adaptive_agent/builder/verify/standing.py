"""Which values a turn's runs leave standing, and which of them were typed instead of computed. Pure."""

from __future__ import annotations

import ast
import re
import warnings
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from msgspec import Struct

from ..ledger import Ran
from .values import Findings, findings_of, is_number


class Standing(Struct, frozen=True):
    findings: Findings
    latest: tuple[str, ...]  # the names that the last run to give any gave
    typed: dict[str, Any]  # may be cited, but was not found
    givers: dict[str, Ran]  # by name

    def is_latest(self, name: str) -> bool:
        """A name that only the comparison gave, such as a missing group's, is about the last run too."""
        return name in self.latest or name not in self.givers

    def giver(self, name: str) -> Ran | None:
        return self.givers.get(name) or next(map(self.givers.get, self.latest), None)


def standing(runs: Sequence[Ran]) -> Standing:
    """A later value replaces an earlier one. Once code has named any, what was only printed was a look."""
    found = [
        (ran, findings_of(ran.execution, ran.code, is_tool=bool(ran.spec))) for ran in runs if ran.execution
    ]
    named = any(findings.named for _, findings in found)
    values: dict[str, Any] = {}
    typed: dict[str, Any] = {}
    givers: dict[str, Ran] = {}
    latest: tuple[str, ...] = ()
    for ran, findings in (pair for pair in found if pair[1].named == named):
        own = {name: value for name, value in findings.values.items() if is_typed(name, value, ran)}
        computed = {name: value for name, value in findings.values.items() if name not in own}
        values, typed, latest = values | computed, typed | own, tuple(computed) or latest
        givers |= dict.fromkeys(computed, ran)
    code = "\n".join(ran.code for ran in runs if ran.written or ran in givers.values())
    return Standing(
        Findings(values, code, named, givers[latest[0]].text if latest else ""), latest, typed, givers
    )


def is_typed(name: str, value: Any, ran: Ran) -> bool:
    """Code that gives its own constant has found nothing."""
    if not (ran.is_new_code and ran.execution):
        return False
    if not ran.execution.read and is_number(value):
        return re.search(rf"(?<![\w.]){re.escape(str(value))}(?![\w.])", ran.code) is not None
    return name in _constants(ran.code)


def _constants(code: str) -> set[str]:
    """The names that `result` is given with a literal, or a variable that holds one, and no other way."""
    literal: set[str] = set()
    computed: set[str] = set()
    with suppress(SyntaxError, ValueError, RecursionError), warnings.catch_warnings(action="ignore"):
        nodes = list(ast.walk(ast.parse(code)))
        calls = (node for node in nodes if isinstance(node, ast.Call))
        stores = Counter(one.id for one in nodes if isinstance(one, ast.Name) and type(one.ctx) is ast.Store)
        plain = (one for one in nodes if isinstance(one, ast.Assign) and isinstance(one.value, ast.Constant))
        fixed = {name for one in plain if stores[name := getattr(one.targets[0], "id", "")] == 1}
        for keyword in (
            one for call in calls if getattr(call.func, "id", "") == "result" for one in call.keywords
        ):
            is_literal = all(one.id in fixed for one in ast.walk(keyword.value) if isinstance(one, ast.Name))
            (computed if not is_literal or keyword.arg in literal else literal).add(keyword.arg or "")
    return literal - computed
