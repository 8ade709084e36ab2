"""Plays one attempt through the real builder, sandbox and verdict. Only the two models are scripted."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Any

from adaptive_agent import Agent, Builder, Result, RunFailed
from adaptive_agent.models import Completion, Message, ToolCall, Traits
from adaptive_agent.testing import ScriptedModel

from .jobs import Attempt, Job, write_files


class Player:
    """One agent serves every attempt. Sent back, the first model keeps to its answer."""

    def __init__(self) -> None:
        self._ids = count(1)
        self._first, self._second = (ScriptedModel([], chunk=4096, traits=Traits()) for _ in range(2))
        self._programs: Sequence[str] = ()
        self.asked = ""  # the latest request for a second program
        self.agent = Agent(Builder(self._first, second_model=self._second))

    async def play(self, job: Job, attempt: Attempt, folder: Path) -> Result:
        write_files(job, folder)
        session = f"{job.name}-{attempt.id}"
        for turn in job.earlier:
            await self._turn(
                turn.request, Attempt("", [turn.code], turn.answer), [turn.code], session, folder
            )
        second = job.second_for(attempt)
        return await self._turn(job.request, attempt, second.code if second else [], session, folder)

    async def _turn(
        self, request: str, attempt: Attempt, second: list[str], session: str, folder: Path
    ) -> Result:
        reads = [self._call("readFile", path=path) for path in attempt.reads]
        runs = [self._call("runPython", code=code) for code in attempt.code]
        self._programs, self.asked = second, ""
        for model, replies in (
            (self._first, [*reads, *runs, *[attempt.answer] * 6]),
            (self._second, [self._check] * 20),
        ):
            model.replies.clear()
            model.replies.extend(replies)
        try:
            return await self.agent.run(
                request, session=session, workspace=folder, on_decision=lambda _: True
            )
        except RunFailed as failure:
            return failure.result

    def _check(self, messages: list[Message]) -> Completion | str:
        self.asked = messages[1].content
        step = sum(message.role == "assistant" for message in messages)
        return self._call("runPython", code=self._programs[step]) if step < len(self._programs) else "Done."

    def _call(self, name: str, **arguments: Any) -> Completion:
        return Completion(text="", tool_calls=(ToolCall(f"call_{next(self._ids)}", name, arguments),))
