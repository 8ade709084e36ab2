"""Ask, act, observe, until the model's answer is accepted or a guard stops it."""

from __future__ import annotations

from ..core.driver import Outcome
from ..models.protocol import Completion
from .actions import ACTION_NAMES, Action, BadReply, CallTool, Respond
from .acts import Acts
from .briefing import brief
from .consult import ModelFailed, action_in, as_message, consult
from .guards import Guards, Stuck
from .plan import outline
from .prompts import opening
from .verify.review import Objection
from .work import Work

_HOW_TO_REPLY = 'Reply with a ```python block to run, or answer with {"action":"respond","text":"..."}.'


class Loop:
    def __init__(self, work: Work) -> None:
        self._work = work
        self._guards = Guards(work.options.max_fix_retries)
        self._acts = Acts(work, self._guards)
        self._request = ""

    async def run(self) -> Outcome:
        work = self._work
        work.evidence.given += filter(None, [work.turn.context, work.turn.prompt])
        self._request = await brief(work)
        work.conversation.tell(self._request)
        work.conversation.note("Request", work.turn.prompt)
        try:
            return await self._steps()
        except Stuck:
            # A model that could not settle an objection has still given an answer, in dispute.
            doubted = self._acts.finish.doubted
            if doubted is None or not work.evidence.current or self._acts.plan.open:
                raise
            await work.narrator.withdraw()
            return await self._acts.finish.answer(doubted, last_word=True)

    async def _steps(self) -> Outcome:
        work, limit = self._work, self._work.options.max_iterations
        observation = ""
        for _ in range(limit):
            completion = await self._ask()
            result = await self._act(completion)
            if isinstance(result, Outcome):
                return result
            observation = result
            work.conversation.tell("\n\n".join([observation, *await self._guidance()]))
        raise Stuck("max_iterations", f"Stopped at the limit of {limit} steps. The last result:", observation)

    async def _ask(self) -> Completion:
        work = self._work
        conversation = work.conversation
        if conversation.tokens() > work.token_budget:
            conversation.compact(work.token_budget, self._task())
        try:
            completion = await self._consult()
        except ModelFailed as error:
            if not (error.overflow and conversation.compact(conversation.tokens() // 2, self._task())):
                raise
            completion = await self._consult()
        conversation.messages.append(as_message(completion))
        return completion

    async def _consult(self) -> Completion:
        work = self._work
        try:
            return await consult(
                work, [*opening("builder"), *work.conversation.messages], work.narrator.on_piece
            )
        finally:
            await work.narrator.end_reply()

    async def _act(self, completion: Completion) -> str | Outcome:
        narrator = self._work.narrator
        try:
            action = action_in(completion)
        except BadReply as fault:
            self._work.trace("llm_call", parseOk=False)
            await narrator.withdraw(str(fault))
            self._guards.reply_read(str(fault))
            return f"That reply is not an action. {fault} {_HOW_TO_REPLY}"
        self._guards.reply_read(None)
        self._trace(action)
        try:
            result = "" if self._overtaken(action) else await self._acts.do(action)
        except (BadReply, Objection) as objection:
            result = str(objection)
        if isinstance(result, str):
            await narrator.withdraw(result)
            self._guards.acted(repr(action), result)
        return result or "That action was not taken, because the user has more to say."

    def _overtaken(self, action: Action) -> bool:
        """An answer must not end the turn while the user's latest words are unread."""
        return isinstance(action, Respond) and not self._work.turn.guidance.empty()

    async def _guidance(self) -> list[str]:
        waiting, heard = self._work.turn.guidance, []
        while not waiting.empty():
            heard.append(f"The user adds: {await self._acts.hear(waiting.get_nowait())}")
        return heard

    def _task(self) -> str:
        """What compaction keeps whole."""
        work, steps = self._work, self._acts.plan.steps
        added = work.evidence.given[work.evidence.given.index(work.turn.prompt) + 1 :]
        plan = [f"The plan:\n{outline(steps)}\n{self._acts.plan.next_move()}"] if steps else []
        return "\n\n".join([self._request, *added, *plan])

    def _trace(self, action: Action) -> None:
        call = {"toolName": action.name, "toolInput": action.input} if isinstance(action, CallTool) else {}
        self._work.trace("llm_call", parseOk=True, actionType=ACTION_NAMES[type(action)], **call)
