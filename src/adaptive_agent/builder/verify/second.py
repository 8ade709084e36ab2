"""The second program. A fresh context writes it, and is shown neither the first program nor its values."""

from __future__ import annotations

import asyncio
from contextlib import suppress

from msgspec import Struct

from ...core.result import Program
from ...models.protocol import Completion
from ...sandbox import Job
from ...workspace import Stage, Workspace
from ...workspace.offload import offload
from ..caller import Caller, ModelFailed
from ..dialects.base import Role
from ..dialects.text import query
from ..dialects.text.dialect import Text
from ..history import History
from ..ledger import Ran
from ..narrator import Narrator
from ..reporter import Reporter
from ..steps import BadReply, Call, Observation
from ..tools.code import Runner
from .standing import standing
from .task import Task, python_message, query_message
from .values import Findings

_STEPS = 5
_FAILURES = 2
_EARLY_STARTS = 2


class Opinion(Struct, frozen=True):
    findings: Findings
    program: Program
    stage: Stage  # holds what it wrote
    ran: Ran


class Second:
    """With `is_apart`, its requests do not hold up the first context's, so it may start early."""

    def __init__(
        self,
        caller: Caller,
        runner: Runner,
        workspace: Workspace,
        narrator: Narrator,
        reporter: Reporter,
        is_apart: bool,
    ) -> None:
        self._caller, self._runner, self._workspace = caller, runner, workspace
        self._narrator, self._reporter = narrator, reporter
        self.early_starts = _EARLY_STARTS * is_apart
        self.task: Task | None = None
        self._work: asyncio.Task[Opinion | str] | None = None
        self._given: Opinion | None = None  # stands if a later one for the same request cannot be had
        self._untold: list[Ran] | None = None  # its runs, until the user has been shown them

    async def start(self, task: Task) -> bool:
        """Unless the work in hand covers this task too."""
        if self.task and self.task.covers(task):
            return False
        earlier = self._given if self.task and self.task.request == task.request else None
        await self.forget()
        self._given = earlier
        self.task, self._untold = task, []
        self._work = asyncio.create_task(self._write(task, self._untold))
        return True

    async def opinion(self) -> Opinion | str:
        """Or why there is none, which confirms nothing and disputes nothing."""
        assert self._work is not None
        untold, self._untold = self._untold, None
        if untold is not None:
            await self._reporter.tell("Checking the result with a second, independent program.")
        found = await self._work
        for ran in untold or ():
            id = await self._narrator.call(ran.name, ran.input)
            await self._narrator.end_call(id, ran.ok, ran.observation(self._caller.result_chars))
        self._given = found if isinstance(found, Opinion) else self._given
        return self._given or found

    async def forget(self) -> None:
        work, self._work, self.task, self._given = self._work, None, None, None
        if work:
            work.cancel()
            await asyncio.gather(work, return_exceptions=True)

    async def _write(self, task: Task, runs: list[Ran]) -> Opinion | str:
        stage = await self._runner.keep(self._workspace.stage)
        try:
            wants_sql = task.suits_sql and not self._caller.dialect.is_native
            if wants_sql and (database := await offload(query.database_of, stage, task.paths)):
                message = query_message(task, database.schemas, query.HINT)
                if opinion := await self._converse("query", message, task, stage, runs):
                    return opinion
            message = await offload(python_message, task, stage, self._caller.dialect)
            return await self._converse("second", message, task, stage, runs) or "No second program worked."
        except ModelFailed as error:
            return f"There is no second program. {error}"

    async def _converse(
        self, role: Role, message: str, task: Task, stage: Stage, runs: list[Ran]
    ) -> Opinion | None:
        """A query has one try. A program may follow some looks at the data, and be mended once."""
        history, heard, best, failures = History(), [Observation(message)], None, 0
        for _ in range(_STEPS):
            history.observe(heard)
            try:
                completion = await self._caller.ask(role, history.messages, self._narrator.remark)
            except ModelFailed:
                if best:
                    break
                raise
            history.messages.append(self._caller.dialect.record(completion))
            heard, tried = [], []
            for call in self._calls(completion):
                if any(call.input == ran.input and ran.ok for ran in runs):
                    return best
                ran, opinion = await self._try(call, task, stage)
                tried.append(ran)
                advice = self._caller.dialect.advice(ran, task.paths)
                is_final = not advice or best is not None
                if opinion and is_final and task.is_done_by(opinion.findings, ran, is_call=bool(call.id)):
                    runs += tried
                    return opinion
                best = opinion if opinion and not ran.written else best
                told = f"{ran.observation(self._caller.result_chars)}\n{advice}"
                heard.append(Observation(told.strip(), call.id, not ran.ok))
            runs += tried
            failures += not any(ran.ok for ran in tried)
            is_given_up = role == "query" and not best
            if failures == _FAILURES or is_given_up or (best and not tried):
                break
            if not any(one.call_id for one in heard):
                heard.append(
                    Observation(f"Now send the whole program, in a ```python block. {task.wanted}".strip())
                )
        return best

    def _calls(self, completion: Completion) -> list[Call]:
        """A fenced block is taken in any dialect, with whatever stands around it."""
        if not (completion.cut_off or completion.tool_calls) and (sql := query.sql_in(completion.text)):
            return [Call("query", {"code": sql})]
        dialect = self._caller.dialect
        with suppress(BadReply):
            return list(
                (dialect if completion.tool_calls else Text(dialect.packages)).read(completion, False).calls
            )
        return []

    async def _try(self, call: Call, task: Task, stage: Stage) -> tuple[Ran, Opinion | None]:
        code, is_sql = call.input.get("code"), call.name == "query"
        ran = Ran(
            name="second_opinion", input={"code": code}, origin="script", error="Only runPython can be used."
        )
        database = await offload(query.database_of, stage, task.paths) if is_sql else None
        if not isinstance(code, str) or (is_sql and not database):
            return ran, None
        await asyncio.to_thread(stage.clear)
        ran.job = database.job(code) if database else Job(code)
        await self._runner.run(ran, stage, offline=True)
        if not (ran.ok and ran.execution and (ran.execution.read or not task.reads)):
            return ran, None
        findings = query.query_findings(ran.value or [], code) if is_sql else standing([ran]).findings
        if not (findings.values or findings.tables or ran.written):
            return ran, None
        program = Program(role="second", code=code, language="sql" if is_sql else "python")
        return ran, Opinion(findings, program, stage, ran)
