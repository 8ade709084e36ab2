"""Ask, act, observe, judge, settle. Every transition of a turn is in this file, with all that it depends on.

Observed -> Reply                        the model is asked
Reply    -> Observed | Answered | Stopped    its calls are made
Answered -> Judged | Observed            the answer is verified; each objection sends it back once
Judged   -> Outcome | Stopped            the user approves the change, or refuses it
         -> Observed | Answered          or refuses it with a reason, or has its inputs read again
"""

from __future__ import annotations

from msgspec import Struct, field

from ..core.decisions import Deny
from ..core.driver import Outcome, Turn
from ..core.errors import DriverError
from ..models.protocol import Completion
from .acts import Acts, Done
from .briefing import Briefing
from .caller import Caller, ModelFailed
from .ending import Ending, Outdated
from .guards import Guards, Stuck
from .history import History, excerpt
from .ledger import Ledger
from .narrator import Narrator
from .plan import Plan, outline
from .reporter import Reporter
from .steps import Answered, BadReply, Judged, Observation, Observed, Reply, Stopped
from .verify.review import Review
from .verify.verdict import Objection

Step = Observed | Reply | Answered | Judged | Stopped | Outcome
_NOT_WRITTEN = "The change was not approved, so no file was written."


class Loop(Struct, kw_only=True):
    turn: Turn
    max_steps: int
    caller: Caller
    briefing: Briefing
    acts: Acts
    review: Review
    ending: Ending
    history: History
    ledger: Ledger
    plan: Plan
    guards: Guards
    narrator: Narrator
    reporter: Reporter

    _request: str = ""
    _steps: int = 0
    _raised: set[str] = field(default_factory=set)  # the objections that the model has heard
    _doubted: str | None = None  # the answer that was last sent back, until a file is written
    _runs_disputed: int | None = None  # how many there were, if a dispute is the last that the model heard
    _redo: bool = False  # after a dispute, code starts from the original files: no edit is made twice
    _reread: bool = False

    async def run(self) -> Outcome:
        self._request = await self.briefing.open(self.turn, is_first=not self.history.messages)
        self.history.note("Request", self.turn.prompt)
        step: Step = Observed((Observation(self._request, images=self.turn.images),))
        while not isinstance(step, Outcome):
            try:
                step = await self._after(step)
            except Stuck:
                # A model that could not settle an objection has still given an answer, in dispute.
                if self._doubted is None or not self.ledger.current or self.plan.open:
                    raise
                self.history.observe(self._unanswered(step))
                step = Answered(self._doubted, last_word=True)
        return step

    async def _after(self, step: Observed | Reply | Answered | Judged | Stopped) -> Step:
        match step:
            case Observed():
                return await self._ask(step)
            case Reply():
                return await (self._act(step) if step.calls else self._speak(step))
            case Answered():
                return await self._judge(step)
            case Judged():
                return await self._settle(step)
            case Stopped():
                return await self.ending.stop(step)

    async def _ask(self, observed: Observed) -> Reply | Observed:
        self.history.observe([*observed.observations, *await self._guidance()])
        if (steps := self._steps) == self.max_steps:
            last = observed.observations[-1].text
            raise Stuck("max_iterations", f"Stopped at the limit of {steps} steps. The last result:", last)
        self._steps += 1
        completion = await self._complete()
        if completion.refusal is not None:
            raise DriverError("refused", f"The model declined. {completion.refusal}".strip())
        dialect = self.caller.dialect
        self.history.messages.append(dialect.record(completion))
        try:
            reply = dialect.read(completion, bool(self.ledger.runs))
        except BadReply as fault:
            self.reporter.trace("llm_call", parseOk=False)
            await self.narrator.withdraw(str(fault))
            self.guards.reply_read(str(fault))
            return _heard(f"That reply is not an action. {fault} {dialect.how_to_reply}")
        self.guards.reply_read(None)
        return reply

    async def _complete(self) -> Completion:
        history, caller = self.history, self.caller
        if history.tokens() > caller.token_budget:
            history.compact(caller.token_budget, self._task())
        await self.review.look_ahead()
        try:
            return await self._consult()
        except ModelFailed as error:
            if not (error.overflow and history.compact(history.tokens() // 2, self._task())):
                raise
        return await self._consult()

    async def _consult(self) -> Completion:
        caller, narrator, has_result = self.caller, self.narrator, bool(self.ledger.runs)
        citable = self.review.citable() if self.turn.output_schema is None else {}
        narrator.listen(lambda: caller.dialect.splitter(has_result), citable)
        hosts, instructions = self.acts.registry.hosts.values(), self.turn.instructions
        on_piece = await self.acts.toolbox.warming(narrator.on_piece)
        try:
            return await caller.ask(
                "first", self.history.messages, on_piece, hosts=hosts, instructions=instructions
            )
        finally:
            await narrator.end_reasoning()

    async def _speak(self, reply: Reply) -> Answered | Observed:
        self.reporter.trace("llm_call", parseOk=True, actionType="respond")
        if not reply.final:
            await self.narrator.say(reply.text)
            return await self._sent_back(reply.text, "Go on.")
        if self.plan.open:
            return await self._sent_back(reply.text, f"You cannot finish yet. {self.plan.next_move()}")
        if self._doubted and reply.is_loose and self._runs_disputed == len(self.ledger.runs):
            await self.narrator.withdraw("The code is unchanged, so the answer stands.")
            return Answered(self._doubted)
        results = (excerpt(ran.text, self.caller.result_chars) for ran in reversed(self.ledger.current))
        text = reply.text or next(results, "")
        return Answered(text) if text else await self._sent_back(text, "The answer has no text.")

    async def _act(self, reply: Reply) -> Observed | Answered | Stopped:
        await (
            self.narrator.say(self.review.filled(reply.text).text)
            if reply.text
            else self.narrator.withdraw_text()
        )
        seen: list[Observation] = []
        errors: list[str | None] = []
        for place, call in enumerate(reply.calls):
            try:
                done = await self.acts.do(call, place, failures=self.guards.failures, redo=self._redo)
            except BadReply as fault:
                seen.append(Observation(str(fault), call.id, failed=True))
                continue
            if not isinstance(done, Done):
                self.history.observe([*seen, *self._unanswered(reply)[place:]])
                return done
            ran = done.ran
            seen.append(Observation(done.text, call.id, bool(ran and not ran.ok), ran.images if ran else ()))
            if ran:
                errors.append(ran.error)
                self.history.note(ran.name, done.text)
                if ran.written and not ran.repeats:
                    self._redo, self._doubted = False, None
        await self.narrator.withdraw(seen[-1].text)
        if errors:
            self.guards.tools_ran(errors)
        self.guards.acted(repr([(call.name, call.input) for call in reply.calls]), seen[-1].text)
        return Observed(tuple(seen))

    async def _judge(self, answer: Answered) -> Judged | Observed:
        await self.narrator.show(self.review.filled(answer.text).text)
        if self._is_overtaken(answer):
            return await self._sent_back(answer.text, "The user has more to say.")
        found = await self.review.judge(answer.text, heard=None if answer.last_word else self._raised)
        if isinstance(found, Objection):
            self._raised.add(found.check)
            self._redo |= found.check == "second_opinion"
            self._doubted = answer.text if found.check != "shape" else self._doubted
            sent_back = await self._sent_back(answer.text, found.text)
            self._runs_disputed = len(self.ledger.runs) if found.check == "second_opinion" else None
            return sent_back
        self._doubted = None
        if self._is_overtaken(answer):
            return await self._sent_back(answer.text, "The user has more to say.")
        return Judged(answer, found)

    async def _settle(self, judged: Judged) -> Outcome | Stopped | Observed | Answered:
        match await self.ending.settle(judged.judgement, may_reread=not self._reread):
            case Outcome() as outcome:
                return outcome
            case Outdated():
                self._reread = True
                await self._start_over(rerun=True)
                return judged.answer
            case Deny(reason) if reason and not judged.answer.last_word:
                await self._start_over(rerun=False)
                said = await self.briefing.hear(reason)
                told = f"The user refused the change, so no file was written. They say: {said}"
                return await self._sent_back(judged.answer.text, told)
        return Stopped(_NOT_WRITTEN, f"About your last answer: {_NOT_WRITTEN}", judged.judgement)

    async def _start_over(self, *, rerun: bool) -> None:
        self._raised, self._redo = set(), False
        await self.review.forget()
        await self.acts.toolbox.start_over(rerun=rerun)

    async def _sent_back(self, answer: str, why: str) -> Observed:
        self._runs_disputed = None
        await self.narrator.withdraw(why)
        self.guards.acted(answer, why)
        return _heard(why)

    def _is_overtaken(self, answer: Answered) -> bool:
        """An answer must not end the turn while the user's latest words are unread."""
        return not (answer.last_word or self.turn.guidance.empty())

    async def _guidance(self) -> list[Observation]:
        waiting, heard = self.turn.guidance, []
        while not waiting.empty():
            self._runs_disputed = None
            heard.append(Observation(f"The user adds: {await self.briefing.hear(waiting.get_nowait())}"))
        return heard

    @staticmethod
    def _unanswered(step: Step) -> list[Observation]:
        """A provider refuses a history in which a call has no result."""
        calls = step.calls if isinstance(step, Reply) else ()
        return [Observation("The turn ended here.", call.id) for call in calls if call.id]

    def _task(self) -> Observation:
        """What compaction keeps whole."""
        given, steps = self.ledger.given, self.plan.steps
        added = given[given.index(self.turn.prompt) + 1 :] if self.turn.prompt in given else []
        plan = [f"The plan:\n{outline(steps)}\n{self.plan.next_move()}"] if steps else []
        return Observation("\n\n".join([self._request, *added, *plan]), images=self.turn.images)


def _heard(text: str) -> Observed:
    return Observed((Observation(text),))
