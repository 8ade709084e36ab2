"""What each action does. Each gives the model its next observation, or ends the turn."""

from __future__ import annotations

from ..core.decisions import Answer, Deny, PlanReview, Question
from ..core.driver import Outcome
from ..core.events import PlanUpdated
from .actions import (
    Action,
    AskUser,
    BadReply,
    CallTool,
    CreateTool,
    FinishStep,
    MakePlan,
    Respond,
    UpdateTool,
)
from .briefing import describe_files
from .conversation import excerpt
from .evidence import Call
from .finish import Finish
from .guards import Guards
from .plan import Plan, outline
from .tools import registry
from .tools.calls import Repeated, call_tool, observation
from .work import Work


class Acts:
    def __init__(self, work: Work, guards: Guards) -> None:
        self._work, self._guards = work, guards
        self._reminded: set[Call] = set()
        self.plan = Plan()
        self.finish = Finish(work)

    async def do(self, action: Action) -> str | Outcome:
        """Raises BadReply for an action that cannot be taken, and Objection for an answer sent back."""
        awaits_plan = self._work.turn.policy.plan_review and not self.plan.steps
        if awaits_plan and not isinstance(action, MakePlan | AskUser | Respond):
            raise BadReply("Nothing runs until the user has approved a plan. Send a plan action.")
        match action:
            case Respond():
                return await self._respond(action)
            case AskUser():
                return await self._ask(action)
            case CallTool():
                return await self._call(action)
            case CreateTool() | UpdateTool():
                return await self._define(action)
            case MakePlan():
                return await self._make_plan(action)
            case FinishStep():
                return await self._finish_step(action)

    async def hear(self, words: str) -> str:
        """Take in what the user adds. It may name further files."""
        self._work.evidence.given.append(words)
        return "\n\n".join(filter(None, [await describe_files(self._work, words), words]))

    async def _respond(self, action: Respond) -> str | Outcome:
        work = self._work
        if not action.final:
            await work.narrator.say(action.text)
            return "Go on."
        if self.plan.open:
            return f"You cannot finish yet. {self.plan.next_move()}"
        results = (excerpt(call.text, work.result_chars) for call in reversed(work.evidence.current))
        if not (text := action.text or next(results, "")):
            raise BadReply("The answer has no text.")
        return await self.finish.answer(text)

    async def _ask(self, action: AskUser) -> str | Outcome:
        work = self._work
        if work.evidence.lacks_import and (failed := work.evidence.unmended):
            return f"The user was not asked. {failed.error}"
        await work.narrator.withdraw()
        reply = await work.turn.ask(Question(action.question, action.choices))
        if isinstance(reply, Answer):
            work.evidence.given.append(f"(Asked: {action.question})")
            return await self.hear(reply.text)
        if isinstance(reply, Deny) and reply.reason:
            return f"The user did not answer, and says: {await self.hear(reply.reason)}"
        work.trace("error", errorKind="hitl_required", message=action.question)
        if work.stage.version:
            work.conversation.untold = "The files that you wrote before your question were dropped."
        return await self.finish.stop(action.question)

    async def _call(self, action: CallTool) -> str | Outcome:
        work = self._work
        try:
            call = await call_tool(work, action, self._guards.failures)
        except Repeated as repeat:
            call = repeat.earlier
            work.evidence.renew(call)
            self._guards.tool_ran(None)
            await work.narrator.end_tool(True, told := observation(call, work.result_chars))
            if call not in self._reminded or not call.text or self.plan.open:
                self._reminded.add(call)
                return f"{told}\nThat code had run already. If this is what was asked for, respond."
            return await self.finish.answer(excerpt(call.text, work.result_chars))
        await work.narrator.end_tool(call.ok, told := observation(call, work.result_chars))
        work.conversation.note(call.name, told)
        self._guards.tool_ran(call.error)
        return told

    async def _define(self, action: CreateTool | UpdateTool) -> str:
        work, narrator = self._work, self._work.narrator
        if isinstance(action, CreateTool):
            spec = action.spec
            await narrator.call_tool(
                "create_tool", {"code": spec.code, "name": spec.name, "description": spec.description}
            )
            told = registry.define(work, spec)
        else:
            await narrator.call_tool("update_tool", {"code": action.code, "name": action.name})
            told = await registry.update(work, action.name, action.code)
        await narrator.end_tool(True, told.partition(" Call it")[0])
        return told

    async def _make_plan(self, action: MakePlan) -> str | Outcome:
        work, steps = self._work, self.plan.revised(action.steps)
        if work.turn.policy.plan_review:
            reply = await work.turn.ask(PlanReview(outline(steps), steps))
            if isinstance(reply, Deny):
                if reply.reason:
                    return f"The user refused the plan, and says: {await self.hear(reply.reason)}"
                work.conversation.untold = "The user refused your plan."
                return await self.finish.stop("The plan was not approved, so nothing was done.")
        self.plan.steps = steps
        return await self._progress()

    async def _finish_step(self, action: FinishStep) -> str:
        if self._work.evidence.unmended:
            raise BadReply("The last code failed, so the step is not done. Mend it, or send a revised plan.")
        self.plan.finish(action.number)
        return await self._progress()

    async def _progress(self) -> str:
        await self._work.turn.emit(PlanUpdated("plan", self.plan.steps))
        return self.plan.next_move()
