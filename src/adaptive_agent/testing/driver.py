"""A driver that plays a script, for testing whatever sits on top of an agent."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable

from ..core.decisions import Permission, PlanReview, Question, Reply, Request
from ..core.driver import Outcome, Turn
from ..core.events import Event
from ..core.policy import Capabilities, Policy

Cue = Event | Request | Outcome | Exception | Callable[[Turn], Awaitable[object]]

_EVERYTHING = Capabilities(
    streaming=True,
    token_level=True,
    reasoning=True,
    tool_arguments=True,
    decisions=("permission", "plan_review", "question"),
    resume=True,
    fork=True,
    guidance=True,
    typed_output=True,
    sandboxes=("read_only", "workspace_write", "full_access"),
    blocks_network=True,
    isolates=True,
    caps=("tokens", "cost", "steps"),
    host_tools=True,
    images=True,
    model_choice=True,
    effort=True,
    instructions=True,
    environment=True,
)


class ScriptedDriver:
    """Plays its cues in every run.

    An event is emitted, a request is asked, an exception is raised, and an async function is called with
    the turn. An Outcome, given or returned, ends the run.
    """

    def __init__(
        self, cues: Iterable[Cue], *, name: str = "scripted", capabilities: Capabilities = _EVERYTHING
    ) -> None:
        self.name = name
        self.capabilities = capabilities
        self.replies: list[Reply] = []
        self._cues = tuple(cues)

    def check(self, policy: Policy) -> None:
        """Any policy that its capabilities cover will do."""

    async def run(self, turn: Turn) -> Outcome:
        for cue in self._cues:
            if isinstance(cue, Exception):
                raise cue
            if isinstance(cue, Outcome):
                return cue
            if isinstance(cue, Permission | PlanReview | Question):
                self.replies.append(await turn.ask(cue))
            elif not callable(cue):
                await turn.emit(cue)
            elif isinstance(returned := await cue(turn), Outcome):
                return returned
        return Outcome()
