"""Puts an answer through the fixed checks and the second program, and gives it its verdict."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import Any

from msgspec import Struct

from ...core.driver import Turn
from ...core.errors import DriverError
from ...core.result import Check
from ...core.schemas import typed_output
from ...workspace import Stage
from ...workspace.offload import offload
from ..answers.citations import Filled, fill
from ..history import History, excerpt
from ..ledger import Ledger
from ..reporter import Reporter
from .judging import draft_of, judgement_of
from .second import Opinion, Second
from .standing import Standing, standing
from .task import task_of
from .verdict import Judgement, Objection

_ADVICE = {
    "ran": "Mend it and run it, then answer.",
    "outputs": "Put that right, then answer.",
    "figures": "Give the figures that the results show, or run code that computes the others.",
    "second_opinion": "If the first, which is yours, is at fault, run mended code: it starts from the "
    "original files. If not, answer again from your own result, and say how you read the request.",
}


class Review(Struct):
    turn: Turn
    stage: Stage
    second: Second | None
    history: History
    ledger: Ledger
    reporter: Reporter

    def citable(self) -> dict[str, Any]:
        first = standing(self.ledger.runs)
        return self.history.values | first.typed | first.findings.values

    def filled(self, text: str) -> Filled:
        as_json = self.turn.output_schema is not None
        return fill(text, self.citable(), as_json=as_json) if "{" in text else Filled(text)

    async def look_ahead(self) -> None:
        """Start the second program once code has named its values, to be written beside the answer."""
        last, second = self.ledger.calls[-1:], self.second
        if second and second.early_starts and last and last[0].ok and last[0].is_new_code:
            first = standing(last)
            if first.findings.named and first.latest:
                second.early_starts -= await self._start(second, standing(self.ledger.runs))

    async def forget(self) -> None:
        if self.second:
            await self.second.forget()

    async def judge(self, text: str, *, heard: Collection[str] | None) -> Judgement | Objection:
        """A fault is an objection unless the model has `heard` of it. With None, it has heard of all."""
        answer = self.filled(text)
        if objection := self._misshapen(answer, heard):
            return objection
        draft = await offload(draft_of, answer, self.ledger, self.history, self.stage)
        if objection := self._weigh(draft.checks, heard):
            return objection
        second = self.second
        opinion: Opinion | str = ""
        if second and (second.task or (draft.is_own_work and all(one.passed for one in draft.checks))):
            await self._start(second, draft.first)
            opinion = await second.opinion()
        judgement = await offload(judgement_of, draft, opinion, self.ledger, self.stage)
        compared = [check for check in judgement.outcome.checks if check.name == "second_opinion"]
        return self._weigh(compared, heard) or judgement

    async def _start(self, second: Second, first: Standing) -> bool:
        instructions = self.turn.instructions
        return await second.start(
            await offload(task_of, first.findings, self.ledger, self.history, self.stage, instructions)
        )

    def _misshapen(self, answer: Filled, heard: Collection[str] | None) -> Objection | None:
        """Before anything is committed, since an answer of the wrong shape fails the run."""
        may_object = heard is not None and "shape" not in heard
        try:
            if (schema := self.turn.output_schema) is not None:
                typed_output(None, answer.text, schema)
        except DriverError as error:
            if not may_object:
                raise
            return Objection("shape", f"{error} Answer again.")
        # Braces are the answer's own, unless they stand where all of its figures should.
        is_hollow = self.ledger.runs and not answer.citations and not re.search(r"\d", answer.text)
        broken = answer.broken or (re.findall(r"\{\w+(?::[^{}]+)?\}", answer.text) if is_hollow else ())
        if broken and may_object:
            return Objection(
                "shape", f"{broken[0]} is not among the values ({', '.join(self.citable())}). Answer again."
            )
        return None

    def _weigh(self, found: list[Check], heard: Collection[str] | None) -> Objection | None:
        for check in found:
            self.reporter.trace(
                "verify", check=check.name, verifyPassed=check.passed, verifyReason=check.detail
            )
            if not check.passed and heard is not None and check.name not in heard:
                # With the result once more, as a model takes its figures from what it read last.
                results = [
                    ran.text for ran in self.ledger.runs if ran.text and check.name not in ("ran", "outputs")
                ]
                again = [f"Your last result is:\n{excerpt(text, 600)}" for text in results[-1:]]
                return Objection(check.name, "\n".join([check.detail, _ADVICE[check.name], *again]))
        return None
