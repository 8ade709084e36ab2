"""Gets each decision its one reply: from policy, the handler or the host, whichever is first."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import Awaitable, Callable

from .decisions import Allow, Deny, Permission, Question, Reply, Request, reply_to
from .events import DecidedBy, DecisionEnded, DecisionStarted, Event
from .grants import Grants
from .policy import Policy
from .result import Attention
from .tasks import stop_task

Given = Reply | bool | str | None
DecisionHandler = Callable[[DecisionStarted], Given | Awaitable[Given]]
DECISION_SECONDS = 600.0


class Gate:
    def __init__(
        self,
        policy: Policy,
        handler: DecisionHandler | None,
        *,
        attended: bool,
        publish: Callable[[Event], Event],
        fail: Callable[[Exception], None],
    ) -> None:
        self._policy, self._handler, self._attended = policy, handler, attended
        self._publish, self._fail = publish, fail
        self._pending: dict[str, tuple[DecisionStarted, asyncio.Future[Reply]]] = {}
        self._count = 0
        self.attention: list[Attention] = []
        self.grants = Grants()

    @property
    def pending(self) -> tuple[DecisionStarted, ...]:
        return tuple(started for started, _ in self._pending.values())

    async def ask(self, request: Request) -> Reply:
        self._count += 1
        started = self._publish(DecisionStarted(f"decision-{self._count}", request))
        assert isinstance(started, DecisionStarted)
        replied: asyncio.Future[Reply] = asyncio.get_running_loop().create_future()
        self._pending[started.id] = (started, replied)
        timeout = self._policy.decision_timeout
        timeout = DECISION_SECONDS if timeout is None else timeout
        if (ruling := policy_reply(self._policy, request)) is not None:
            self.settle(started.id, ruling, "policy")
        elif self.grants.cover(request):
            self.settle(started.id, Allow(), "session")
        elif timeout == 0 or not (self._handler or self._attended):
            self.settle(started.id, Deny(), "unattended")
        else:
            await self._wait(started, replied, timeout)
        return replied.result()

    def settle(self, decision_id: str, given: object, by: DecidedBy) -> bool:
        if decision_id not in self._pending:
            return False
        started, replied = self._pending[decision_id]
        reply = reply_to(started.request, given)
        del self._pending[decision_id]
        if isinstance(reply, Deny) and by != "withdrawn":
            self.attention += _left_open(started.request)
        self._publish(DecisionEnded(decision_id, started.request, reply, by))
        replied.set_result(reply)
        if isinstance(reply, Allow) and reply.scope == "session":
            self.grants.add(started.request)
            for waiting in self.pending:
                if self.grants.cover(waiting.request):
                    self.settle(waiting.id, Allow(), "session")
        return True

    def withdraw_all(self) -> None:
        for decision_id in list(self._pending):
            self.settle(decision_id, Deny(), "withdrawn")

    async def _wait(self, started: DecisionStarted, replied: asyncio.Future[Reply], timeout: float) -> None:
        consulting = asyncio.create_task(self._consult(self._handler, started)) if self._handler else None
        try:
            await asyncio.wait([replied], timeout=None if timeout == float("inf") else timeout)
            self.settle(started.id, Deny(), "timeout")
        finally:
            self.settle(started.id, Deny(), "withdrawn")
            if consulting:
                await stop_task(consulting)

    async def _consult(self, handler: DecisionHandler, started: DecisionStarted) -> None:
        try:
            given = handler(started)
            if inspect.isawaitable(given):
                given = await given
            if given is not None:
                self.settle(started.id, given, "handler")
            elif not self._attended:
                self.settle(started.id, Deny(), "unattended")
        except Exception as error:
            self._fail(error)


def refuses_at_once(policy: Policy, request: Request) -> bool:
    """Whether the policy alone settles it so, whoever is there to ask."""
    ruling = policy_reply(policy, request)
    return policy.decision_timeout == 0 if ruling is None else isinstance(ruling, Deny)


def policy_reply(policy: Policy, request: Request) -> Reply | None:
    """The reply that the policy gives by itself, or None if somebody has to be asked."""
    if isinstance(request, Question):
        return None
    if isinstance(request, Permission):
        if policy.approvals == "allow" and not request.needs_person:
            return Allow()
        return Deny() if policy.approvals == "deny" else None
    # A review that the policy itself asked for is meant for a person.
    return Allow() if policy.approvals == "allow" and not policy.plan_review else None


def _left_open(request: Request) -> list[Attention]:
    if isinstance(request, Question):
        return [Attention("unanswered_question", request.text)]
    if isinstance(request, Permission):
        return [] if request.optional else [Attention("denied", f"Not approved: {request.title}")]
    return [Attention("denied", "The plan was not approved.")]
