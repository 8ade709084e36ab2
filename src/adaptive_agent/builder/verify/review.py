"""Puts an answer through the fixed checks and the second program, and gives it its verdict."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import Any

from msgspec import Struct, structs

from ... import tables
from ...core.changes import Change
from ...core.driver import Outcome, Turn
from ...core.errors import DriverError
from ...core.result import Check, Value
from ...core.schemas import typed_output
from ...workspace import Stage
from ...workspace.offload import offload
from ..answers.citations import Filled, fill
from ..answers.figures import numbers_in
from ..answers.labels import ranked_labels
from ..answers.reading import Given, Reading, read_answer
from ..answers.wording import folded
from ..history import History, excerpt
from ..ledger import Ledger
from ..reporter import Reporter
from ..tools.docs import is_prose
from . import checks, grounds
from .compare import Codes
from .files import compare_files, outputs
from .pairing import set_against
from .second import Opinion, Second
from .standing import Standing, standing
from .task import task_of
from .verdict import Judgement, Objection, second_opinion, verdict_of

_ADVICE = {
    "ran": "Mend it and run it, then answer.",
    "outputs": "Put that right, then answer.",
    "figures": "Give the figures that the results show, or run code that computes the others.",
    "second_opinion": "If the first, which is yours, is at fault, run mended code: it starts from the "
    "original files. If not, answer again from your own result, and say how you read the request.",
}


class _Draft(Struct, frozen=True):
    """An answer, and what the first context has to show for it."""

    answer: Filled
    first: Standing
    changes: tuple[Change, ...]
    given: Given
    reports: list[Filled]  # texts written to files, which are claims as the answer is
    checks: list[Check]
    shown: list[float]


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
        draft = await offload(self._draft, answer)
        if objection := self._weigh(draft.checks, heard):
            return objection
        second = self.second
        opinion: Opinion | str = ""
        if second and self._is_own_work(draft) and (second.task or all(one.passed for one in draft.checks)):
            await self._start(second, draft.first)
            opinion = await second.opinion()
        judgement = await offload(self._judgement, draft, opinion)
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

    def _is_own_work(self, draft: _Draft) -> bool:
        """New code with something to show, or a table that the model typed out in place of writing code."""
        ledger = self.ledger
        typed = (path for ran in ledger.current if ran.name == "writeFile" for path in ran.written)
        copied = any(map(tables.is_table_name, typed)) and any(map(tables.is_table_name, ledger.profiles))
        has_result = draft.first.findings.values or outputs(draft.changes)
        return copied or bool(has_result and any(ran.is_new_code for ran in ledger.runs))

    def _draft(self, answer: Filled) -> _Draft:
        ledger, history, stage = self.ledger, self.history, self.stage
        first, changes = standing(ledger.runs), stage.changes()
        values, given = first.findings.values, grounds.given_in(ledger, history, stage, changes)
        found = [checks.ran(ledger, stage, changes), checks.outputs(answer.text, ledger, stage, changes)]
        typed = {
            ran.written[0]: Filled(ran.input["content"]) for ran in ledger.current if ran.name == "writeFile"
        }
        shown = grounds.figures_shown(
            ledger, str(first.typed), with_profiles=not first.findings.named and not values
        )
        # With no data in play, a figure can only be general knowledge.
        if history.files or ledger.profiles or any(ran.name != "writeFile" for ran in ledger.calls):
            data = [text for path, text in typed.items() if is_prose(path) or tables.is_table_name(path)]
            claims = [*data, *[answer] * (not any(ran.written for ran in ledger.runs))]
            found.append(
                checks.figures(
                    [read_answer(one, values, given) for one in claims], [*shown, *history.figures]
                )
            )
        reports = [text for path, text in typed.items() if is_prose(path)]
        return _Draft(answer, first, changes, given, reports, list(filter(None, found)), shown)

    def _judgement(self, draft: _Draft, opinion: Opinion | str) -> Judgement:
        ledger, first = self.ledger, draft.first
        values, files, given = self._compared(draft, opinion)
        readings = [
            read_answer(text, first.findings.values, given) for text in (draft.answer, *draft.reports)
        ]
        stated = set().union(*(reading.stated for reading in readings))
        values = [
            one for one in values if one.name in (*stated, *first.latest) or one.name not in first.givers
        ]
        rests_on = [*(one for one in values if one.name in stated), *files]
        givers = [first.givers.get(one.name) for one in values]
        runs = [ran for ran in ledger.current if ran.written or ran in givers] or ledger.runs[-1:]
        gaps = [*_cautions(readings), *grounds.open_doubts(runs)]
        found = [*draft.checks, *filter(None, [second_opinion([*values, *files])])]
        verdict, found_checks = verdict_of(
            found, rests_on, gaps, has_evidence=bool(ledger.current and not ledger.unmended)
        )
        assumed = (text for ran in runs if ran.execution for text in ran.execution.assumptions)
        outcome = Outcome(
            text=draft.answer.text,
            verdict=verdict,
            checks=found_checks,
            values=tuple(
                sorted(
                    [*values, *(one for one in files if one.status == "disputed")],
                    key=lambda one: one.status != "disputed",
                )
            ),
            sources=grounds.sources_of(runs, ledger),
            assumptions=tuple(dict.fromkeys(assumed)),
            programs=(
                *map(grounds.program_of, runs),
                *([opinion.program] if isinstance(opinion, Opinion) else ()),
            ),
        )
        confirmed = numbers_in(
            excerpt(str([one.value for one in values if one.status == "confirmed"]), 20_000)
        )
        return Judgement(outcome, draft.shown, confirmed)

    def _compared(self, draft: _Draft, opinion: Opinion | str) -> tuple[list[Value], list[Value], Given]:
        """The values and the files, each with its status, and what may be said without a value.

        An `opinion` in words says why there is none, and is empty if none was wanted.
        """
        first, given = draft.first.findings, draft.given
        if not isinstance(opinion, Opinion):
            files = [Value(one.path, one.kind, "checked", note=opinion) for one in outputs(draft.changes)]
            return (
                [Value(name, value, "checked", note=opinion) for name, value in first.values.items()],
                files,
                given,
            )
        second, codes = opinion.findings, Codes(first.code, opinion.program.code)
        leading = next(
            (label for label, _, _ in ranked_labels(folded(draft.answer.text), first.groups)), None
        )
        files = compare_files(self.stage, opinion.stage, codes, "\n".join(self.ledger.given))
        thresholds = set(numbers_in(codes.first)).intersection(numbers_in(codes.second)) - {0, 1, 2}
        return (
            set_against(first, second, leading, wrote=bool(files)),
            files,
            structs.replace(given, numbers=[*given.numbers, *thresholds]),
        )


def _cautions(readings: list[Reading]) -> list[str]:
    return [caution for reading in readings for caution in reading.cautions]
