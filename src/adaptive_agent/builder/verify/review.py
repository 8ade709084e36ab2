"""Puts an answer through the fixed checks and the second opinion. Each objection gets one round."""

from __future__ import annotations

import asyncio

from ...core.result import Check, Verdict
from ..conversation import excerpt
from ..work import Work
from . import checks
from .inputs import Tables, tables_at_hand
from .outputs import outputs
from .second import NoOpinion, Opinion, second_opinion

_REPEATED_CHARS = 600
_ADVICE = {
    "ran": "Mend it and run it, then respond.",
    "outputs": "Put that right, then respond.",
    "answer": "Respond with what the result says.",
    "figures": "Use only the figures that results show, or run code that computes the others.",
}


class Objection(Exception):
    """The answer goes back to the model with this message."""


class Review:
    def __init__(self, work: Work) -> None:
        self._work = work
        self._raised: set[str] = set()
        self._opinion: Opinion | NoOpinion | None = None
        self._dispute: tuple[object, Check] | None = None  # with the results that it was about
        self._asked_for = 0  # how much the user had said when the opinion was given

    async def judge(self, answer: str, *, last_word: bool = False) -> tuple[Verdict, tuple[Check, ...]]:
        """Raises Objection for a failure that the model has not heard of, unless it is the last word."""
        work = self._work
        found, tables = await asyncio.to_thread(self._fixed, answer)
        for check in found:
            self._weigh(check, self._objection(check), last_word)
        if not all(check.passed for check in found) and self._opinion is None:
            return "disputed", tuple(found)
        second = None
        if work.options.verify == "full" and (self._is_own_work() or self._dispute):
            second = await self._second(answer, tables, last_word)
            found += filter(None, [second])
        if not all(check.passed for check in found):
            return "disputed", tuple(found)
        if not work.evidence.current or work.evidence.unmended:
            return "unchecked", ()
        return "confirmed" if second else "checked", tuple(found)

    def _objection(self, check: Check) -> str:
        """With the result once more, as a small model takes its figures from what it read last."""
        objection = f"{check.detail} {_ADVICE[check.name]}"
        results = [call.text for call in self._work.evidence.current if call.code and call.text]
        if check.name == "figures" and results:
            return f"{objection} The last result is:\n{excerpt(results[-1], _REPEATED_CHARS)}"
        return objection

    def _is_own_work(self) -> bool:
        """New code, or a table that the model typed out from another in place of writing code."""
        from ...tables import is_table_name

        evidence = self._work.evidence
        typed = (call.value["path"] for call in evidence.current if call.name == "writeFile")
        copied = any(map(is_table_name, typed)) and any(map(is_table_name, evidence.profiles))
        return copied or any(call.is_new_code for call in evidence.current)

    def _fixed(self, answer: str) -> tuple[list[Check], Tables]:
        work = self._work
        evidence, changes = work.evidence, work.stage.changes()
        tables = tables_at_hand(evidence, work.stage, changes)
        found = [
            checks.ran(evidence, work.stage),
            outputs(answer, evidence, work.stage, changes, tables),
            figures := checks.figures(answer, evidence, work.conversation, tables.counts),
        ]
        if figures is None or figures.passed:
            found.append(checks.faithful(answer, evidence, tables, wrote=bool(changes)))
        return [check for check in found if check is not None], tables

    async def _second(self, answer: str, tables: Tables, last_word: bool) -> Check | None:
        """None if there is no second result, or it cannot be compared."""
        from .agreement import agreement

        work = self._work
        if (opinion := await self._current_opinion()) is None:
            return None
        results = await asyncio.to_thread(self._results)
        if self._dispute and self._dispute[0] == results:
            return self._dispute[1]  # rewording the answer settles nothing
        finding, ours, theirs = await asyncio.to_thread(
            agreement, answer, work.evidence, work.stage, opinion, tables
        )
        if finding == "unclear":
            await work.warn("The second program's result could not be compared with the first's.")
            return None
        agrees = finding == "same"
        both = f"Two programs disagree.\nThe first: {ours}\nThe second: {theirs}"
        check = Check("second_opinion", agrees, "A second, independent program agrees." if agrees else both)
        self._dispute = self._dispute if agrees else (results, check)
        objection = (
            f"Another program for the same request got:\n{theirs}\nIf yours is at fault, run mended code, "
            f"which starts from the original files. If not, answer again from your own result:\n{ours}"
        )
        try:
            self._weigh(check, objection, last_word)
        except Objection:
            work.start_afresh = True
            raise
        return check

    async def _current_opinion(self) -> Opinion | None:
        """It is asked for once, and again if the user has said more."""
        work = self._work
        if self._opinion is None or self._asked_for != len(work.evidence.given):
            self._asked_for, self._dispute = len(work.evidence.given), None
            await work.tell("Checking the result with a second, independent program.")
            try:
                self._opinion = await second_opinion(work)
            except NoOpinion as error:
                self._opinion = error
        if isinstance(self._opinion, NoOpinion):
            await work.warn(f"There is no second opinion. {self._opinion}")
            return None
        return self._opinion

    def _results(self) -> object:
        """Equal for as long as no code has given another result or written again."""
        stage, calls = self._work.stage, self._work.evidence.current
        return {call.text for call in calls if call.code}, stage.version if stage.changes() else None

    def _weigh(self, check: Check, objection: str, last_word: bool) -> None:
        self._work.trace("verify", check=check.name, verifyPassed=check.passed, verifyReason=check.detail)
        if not check.passed and not last_word and check.name not in self._raised:
            self._raised.add(check.name)
            raise Objection(objection)
