"""What each call in a reply does. It gives the model a result, or brings the turn to its end."""

from __future__ import annotations

from msgspec import Struct

from ..core.decisions import Answer, Deny, PlanReview, Question, Step
from ..core.driver import Turn
from ..core.events import PlanUpdated
from ..skills.spec import fold_name
from .briefing import Briefing
from .caller import Caller
from .history import excerpt
from .ledger import Ledger, Ran
from .narrator import Narrator
from .plan import Plan, outline
from .reporter import Reporter
from .steps import Answered, BadReply, Call, Stopped
from .tools import table
from .tools.registry import Registry
from .tools.toolbox import Toolbox, input_of, name_of


class Done(Struct, frozen=True):
    text: str
    ran: Ran | None = None


class Acts(Struct):
    turn: Turn
    caller: Caller
    toolbox: Toolbox
    registry: Registry
    briefing: Briefing
    ledger: Ledger
    plan: Plan
    narrator: Narrator
    reporter: Reporter

    async def do(self, call: Call, place: int, *, failures: int, redo: bool) -> Done | Answered | Stopped:
        """`place` is the call's in its reply. Raises BadReply for one that cannot be made."""
        move = table.typed(call, self.registry.hosts)
        self._trace(move)
        awaits_plan = self.turn.policy.plan_review and not self.plan.steps
        if awaits_plan and not isinstance(move, table.MakePlan | table.AskUser):
            raise BadReply("Nothing runs until the user has approved a plan. Send a plan.")
        if isinstance(move, table.Action):
            return await self._use(move, place, failures, redo)
        is_shown = isinstance(move, table.CreateTool | table.UpdateTool) or self.narrator.is_drafted(place)
        id = await self.narrator.call(table.NAMES[type(move)], input_of(move), place) if is_shown else ""
        try:
            result = await self._direct(move)
        except BadReply as fault:
            await self._end(id, False, str(fault))
            raise
        await self._end(id, True, result.text)
        if isinstance(move, table.CreateTool | table.UpdateTool):
            return Done(f"{result.text} {self.caller.dialect.call_hint(fold_name(move.name))}")
        return result

    async def _end(self, id: str, ok: bool, output: str) -> None:
        if id:
            await self.narrator.end_call(id, ok, output)

    async def _direct(self, move: table.Move) -> Done | Stopped:
        match move:
            case table.AskUser():
                return await self._ask(move)
            case table.CreateTool():
                return Done(self.registry.create(move))
            case table.UpdateTool():
                return Done(await self.registry.update(move))
            case table.MakePlan():
                return await self._make_plan(move)
        if self.ledger.unmended:
            raise BadReply("The last code failed, so the step is not done. Mend it, or send a revised plan.")
        assert isinstance(move, table.FinishStep)
        self.plan.finish(move.step or None)
        return await self._progress()

    async def _use(self, action: table.Action, place: int, failures: int, redo: bool) -> Done | Answered:
        dialect, limit = self.caller.dialect, self.caller.result_chars
        id = await self.narrator.call(
            table.built_in(name := name_of(action)) or name, input_of(action), place
        )
        ran = await self.toolbox.call(action, id, most_chars=limit, failures=failures, redo=redo)
        ran.remarks = dialect.remarks(ran)
        await self.narrator.end_call(id, ran.ok, told := ran.observation(limit))
        if dialect.stands_as_answer(ran) and not self.plan.open:
            return Answered(excerpt(ran.text, limit))
        again = "That is the same code as before, so it fails again. Write a new, simpler program."
        again = "That code had run already. If this is what was asked for, answer." if ran.ok else again
        advice = dialect.advice(ran, list(self.ledger.profiles))
        return Done("\n".join(filter(None, [told, again * bool(ran.repeats), advice])), ran)

    async def _ask(self, asked: table.AskUser) -> Done | Stopped:
        if self.ledger.lacks_import and (failed := self.ledger.unmended):
            return Done(f"The user was not asked. {failed.error}")
        reply = await self.turn.ask(Question(asked.question, tuple(asked.choices)))
        if isinstance(reply, Answer):
            self.ledger.given.append(f"(Asked: {asked.question})")
            return Done(await self.briefing.hear(reply.text))
        if isinstance(reply, Deny) and reply.reason:
            return Done(f"The user did not answer, and says: {await self.briefing.hear(reply.reason)}")
        self.reporter.trace("error", errorKind="hitl_required", message=asked.question)
        wrote = any(ran.written for ran in self.ledger.current)
        return Stopped(asked.question, "The files that you wrote before your question were dropped." * wrote)

    async def _make_plan(self, asked: table.MakePlan) -> Done | Stopped:
        steps = self.plan.revised(tuple(Step(step.title, step.check) for step in asked.steps))
        if self.turn.policy.plan_review:
            reply = await self.turn.ask(PlanReview(outline(steps), steps))
            if isinstance(reply, Deny) and reply.reason:
                return Done(f"The user refused the plan, and says: {await self.briefing.hear(reply.reason)}")
            if isinstance(reply, Deny):
                return Stopped(
                    "The plan was not approved, so nothing was done.", "The user refused your plan."
                )
        self.plan.steps = steps
        return await self._progress()

    async def _progress(self) -> Done:
        await self.turn.emit(PlanUpdated("plan", self.plan.steps))
        return Done(self.plan.next_move())

    def _trace(self, move: table.Move) -> None:
        if isinstance(move, table.Action):
            called = {"toolName": name_of(move), "toolInput": input_of(move)}
            self.reporter.trace("llm_call", parseOk=True, actionType="call_tool", **called)
        else:
            self.reporter.trace("llm_call", parseOk=True, actionType=table.NAMES[type(move)])
