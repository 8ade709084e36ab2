"""Request after request: runs each, and puts its decisions to the user."""

from __future__ import annotations

import asyncio
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ...core import events as e
from ...core.agent import Agent
from ...core.decisions import Allow, Answer, Deny, Question, Reply, Request
from ...core.errors import AgentError, SessionBusy
from ...core.policy import Policy
from ...core.run import Run
from ...core.tasks import stop_task
from .. import lines, wiring
from ..exits import explain
from ..keyboard import Interrupted, Keyboard, approves
from ..output import stderr
from ..review import review
from ..signals import Signals
from .view import View

if TYPE_CHECKING:
    from ...workspace import Workspace

PROMPT = "you: "
_LEAVING = ("exit", "quit", "/exit", "/quit")
_HISTORY = ("/undo", "/redo", "/history")
_COMMANDS = (*_HISTORY, "/help", "/exit", "/quit")
_COMMAND = re.compile(r"/[a-z]+", re.IGNORECASE)  # a request may begin with a path
_REFUSAL = re.compile(r"no?[\s,:.]+(.*)", re.IGNORECASE | re.DOTALL)
_HELP = """\
/undo      take back the last change to the workspace
/redo      take back the last undo
/history   list what can be undone and redone
/export    save the conversation as a script; /export notebook, or /export NAME.ipynb, as a notebook
/help      show this list
/exit      leave; so do exit, quit and Ctrl-D
Ctrl-C     cancel the turn, clear the line or, on an empty line, leave
Up, Ctrl-R earlier requests
At (y/n), y or yes approves, and "always" does for the whole chat. "n, REASON" refuses and says why.
There, "more [PATH]" pages through all of a change, and "open [PATH]" opens a copy of a new file."""


class Conversation:
    def __init__(
        self,
        agent: Agent,
        session: str | None,
        *,
        keyboard: Keyboard,
        view: View,
        signals: Signals,
        hidden: Sequence[Path] = (),
    ) -> None:
        self._agent, self._session, self._hidden = agent, session, hidden
        self._keyboard, self._view, self._signals = keyboard, view, signals
        self._leaving = False

    async def hold(self) -> None:
        while not self._leaving and not self._signals.terminated:
            self._view.screen.show([("plain", "")])
            line = await self._keyboard.request(PROMPT)
            if line is None or line.lower() in _LEAVING:
                return
            if line.split()[0].lower() == "/export":
                await self._export(line[len("/export") :].strip())
                continue
            if _COMMAND.fullmatch(line):
                self._command(line.lower())
                continue
            if (name := line.split()[0].lower()) in _COMMANDS:  # a model might answer "/undo 2" with "Done"
                self._view.screen.show([("warning", f"{name} takes nothing after it.")])
                continue
            try:
                await self._turn(line)
            except SessionBusy as error:
                stderr().show(lines.labelled("error", "error: ", str(error)))

    def _command(self, name: str) -> None:
        if name in _HISTORY:
            self._history(name)
        elif name == "/help":
            self._view.screen.show(lines.block("plain", _HELP, ""))
        else:
            self._view.screen.show([("warning", f"There is no {name}. Try /help.")])

    async def _export(self, typed: str) -> None:
        from .exporting import save_export

        try:
            session = await self._agent.store.get(self._session) if self._session else None
            file = save_export(session.exchanges if session else (), typed)
        except (AgentError, OSError) as error:
            stderr().show(lines.labelled("error", "error: ", explain(error)[1]))
        else:
            self._view.screen.show([("good", f"Saved {file}. Run it in {self._agent.workspace}.")])

    def _history(self, name: str) -> None:
        from ...workspace import Workspace
        from ..undo import history, reverse

        workspace = Workspace(self._agent.workspace, hidden=self._hidden)
        driver = self._agent.driver
        hosted = not getattr(driver, "stages_changes", False)
        try:
            if name == "/history":
                self._view.screen.show(history(workspace))
            elif name == "/undo" and hosted and not self._has_checkpoint(workspace):
                warning = f"{driver.name} writes files itself, and no checkpoint of that is next to undo."
                self._view.screen.show([("warning", warning)])
            else:
                self._view.screen.show(reverse(workspace, "undo" if name == "/undo" else "redo"))
        except (AgentError, OSError) as error:
            stderr().show(lines.labelled("error", "error: ", explain(error)[1]))

    def _has_checkpoint(self, workspace: Workspace) -> bool:
        """Without one, /undo would take back some older change instead."""
        return bool(self._agent.checkpoints) and any(step.checkpoint for step in workspace.history()[:1])

    async def _turn(self, request: str) -> None:
        # A person who steps away should find the question still there.
        policy = Policy(decision_timeout=math.inf)
        starting = self._agent.start(request, session=self._session, policy=policy)
        logged = wiring.with_stored_log(starting, self._agent.store)
        with self._keyboard.muted():
            async with logged as run, self._signals.cancelling(run), self._view.turn():
                async for event in run:
                    self._view.show(event)
                    if isinstance(event, e.DecisionStarted) and event in run.decisions:
                        await self._decide(run, event)

    async def _decide(self, run: Run, decision: e.DecisionStarted) -> None:
        """The prompt goes away if the agent withdraws its request first."""
        with self._view.paused():
            asking = asyncio.create_task(self._ask(decision.request))
            withdrawn = asyncio.create_task(_ended(run, decision))
            try:
                await asyncio.wait([asking, withdrawn], return_when=asyncio.FIRST_COMPLETED)
            finally:
                await stop_task(withdrawn)
                await stop_task(asking)
        if not asking.cancelled():
            try:
                run.decide(decision.id, asking.result())
            except Interrupted:
                await run.cancel()

    async def _ask(self, request: Request) -> Reply:
        if not isinstance(request, Question):
            return approval(await review(request, self._reply, self._view.screen.show))
        self._view.say(request.text)
        self._view.screen.show(lines.request(request))
        given = await self._reply(PROMPT)
        return Answer(chosen(given, request.choices)) if given else Deny()

    async def _reply(self, prompt: str) -> str | None:
        """Once the user has left, whatever else the turn asks gets no for an answer."""
        line = None if self._leaving else await self._keyboard.reply(prompt)
        if line is None or line.lower() in _LEAVING:
            self._leaving = True
            return None
        return line


def approval(typed: str) -> Allow | Deny:
    if approves(typed):
        return Allow()
    if typed.strip().lower() == "always":
        return Allow("session")
    refusal = _REFUSAL.fullmatch(typed)
    return Deny(refusal[1] if refusal else "")


def chosen(typed: str, choices: Sequence[str]) -> str:
    """A choice may be given by its number, unless that number is itself a choice."""
    numbered = {str(number): choice for number, choice in enumerate(choices, 1)}
    return typed if typed in choices else numbered.get(typed, typed)


async def _ended(run: Run, decision: e.DecisionStarted) -> None:
    async for event in run.events(after=decision.seq):
        if isinstance(event, e.DecisionEnded) and event.id == decision.id:
            return
