"""`run`: one task, with nobody to ask. The answer goes to stdout and all else to stderr."""

from __future__ import annotations

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path

from ..core import events as e
from ..core.agent import Agent
from ..core.decisions import Question
from ..core.log import Buffer
from ..core.policy import Policy
from . import lines, wiring
from .exits import Exit, UsageError, exit_code
from .output import Output, stderr, stdout
from .screen import Screen
from .signals import Signals
from .transcript import Transcript

Show = Callable[[Sequence[e.Event]], None]


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("task", metavar="TASK", help="what you want done, in any language")
    parser.add_argument("-y", "--yes", action="store_true", help="approve changes and the saving of tools")
    parser.add_argument("--json", action="store_true", help="print every event as a line of JSON")
    wiring.add_session_option(parser)
    wiring.add_agent_options(parser)


def run(args: argparse.Namespace) -> int:
    if not args.task.strip():
        raise UsageError('The task is empty. Say what you want done: adaptive-agent run "Total sales.csv"')
    policy = Policy(approvals="allow" if args.yes else None, decision_timeout=0)
    settings = wiring.settings_with_warnings()
    agent = wiring.build_agent(settings, args, policy=policy)
    wiring.note_if_empty(agent.workspace, args)
    show = stdout().json_lines if args.json else Report(stdout(), stderr(), settings.log_dir).show
    signals = Signals()

    async def command() -> int:
        end = await follow(agent, args.task, args.session, show, signals)
        if args.json:
            stderr().show(lines.failure(end))
        code = exit_code(end)
        return signals.exit_code if code == Exit.INTERRUPTED else code

    return signals.run(command())


async def follow(agent: Agent, task: str, session: str | None, show: Show, signals: Signals) -> e.RunEnded:
    """Show every event. A signal cancels the run, whose last events are then shown too."""
    starting = agent.start(task, session=session, buffer=Buffer(overflow="block"))
    async with wiring.with_stored_log(starting, agent.store) as started:
        cursor = started.events()
        async with signals.cancelling(started):
            while True:
                show(events := await cursor.batch())
                if isinstance(end := events[-1], e.RunEnded):
                    return end


class Report:
    def __init__(self, answers: Output, progress: Output, log_dir: Path | None = None) -> None:
        self._answers, self._log_dir = answers, log_dir
        self._screen = Screen(progress)
        self._transcript = Transcript(redraws=self._screen.redraws)
        self._held = ""  # the latest text: the answer, unless more work follows
        self._questions: dict[str, Question] = {}

    def show(self, events: Sequence[e.Event]) -> None:
        for event in events:
            if isinstance(event, e.ToolCalled | e.TextStarted):
                self._release()
            self._screen.show(self._transcript.add(event))
            match event:
                case e.TextEnded(superseded=False):
                    self._release()
                    self._held = event.text
                case e.DecisionStarted(request=Question() as question):
                    self._questions[question.text] = question
                case e.RunEnded():
                    return self._finish(event)
        if self._screen.redraws:
            now = self._transcript
            activity = now.progress or (now.scratch or now.draft).rstrip().rpartition("\n")[2]
            self._screen.draw([self._screen.row(activity or "working...")])
        return None

    def _release(self) -> None:
        held, self._held = self._held, ""
        if held.strip():
            self._screen.show(lines.labelled("plain", "agent: ", held))

    def _finish(self, end: e.RunEnded) -> None:
        self._screen.draw(())
        text = end.result.text
        if self._held.strip() not in text:
            self._release()
        if end.status == "completed":
            if text and text not in self._questions:
                self._print_answer(text)
            for question in self._questions.values():
                asked = lines.labelled("plain", "HITL, the agent needs an answer: ", question.text)
                self._answers.show([*asked, *lines.request(question)])
        self._screen.show([*self._transcript.ending(end, self._log_dir), *lines.failure(end)])

    def _print_answer(self, text: str) -> None:
        try:
            self._answers.say(text.rstrip("\n"))
        except OSError as error:
            if not isinstance(error, BrokenPipeError):  # a full disk must not cost the answer
                self._screen.show(lines.labelled("plain", "agent: ", text))
            raise
