"""From the model's answer to the end of the turn: verify, ask once, commit, and offer to save."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence

from msgspec import structs

from ..core.changes import Change
from ..core.decisions import Deny, Permission, Reply
from ..core.driver import Outcome
from ..core.errors import DriverError
from ..core.result import Attention, Check, Verdict
from ..core.schemas import typed_output
from ..core.tasks import uninterrupted
from ..workspace import Conflict, WorkspaceError
from ..workspace.display import listed
from .conversation import excerpt
from .saving import make_offers, prepare_offers
from .verify.checks import given_values, result_values
from .verify.review import Objection, Review
from .work import Work

_NOT_WRITTEN = "The change was not approved, so no file was written."
_NAMED_PATHS = 3


class Finish:
    def __init__(self, work: Work) -> None:
        self._work = work
        self._review = Review(work)
        self._misshapen = False
        self._doubted: tuple[str, int] | None = None  # with the stage's version at the time

    @property
    def doubted(self) -> str | None:
        """The last answer that a check sent back, unless the files have changed since."""
        return self._doubted[0] if self._doubted and self._doubted[1] == self._work.stage.version else None

    async def answer(self, text: str, *, last_word: bool = False) -> Outcome:
        """Raises Objection if the model is to go on."""
        work = self._work
        await work.narrator.show(text)
        self._require_shape(text, last_word)
        self._doubted = text, work.stage.version
        verdict, checks = await self._review.judge(text, last_word=last_word)
        self._doubted = None
        if not (last_word or work.turn.guidance.empty()):
            raise Objection("")  # the user spoke during the checks
        doubts = "\n".join(check.detail for check in checks if not check.passed)
        offers = [] if doubts else await prepare_offers(work)
        changes = await asyncio.to_thread(work.stage.changes)
        reply = await self._approval(changes, doubts) if changes else None
        if isinstance(reply, Deny) and reply.reason and not last_word:
            await self._drop_stage(reply.reason)
        if doubts:
            work.turn.attention.append(Attention("disputed", doubts))
        if isinstance(reply, Deny):
            work.conversation.untold = f"About your last answer: {_NOT_WRITTEN}"
            return await self.stop(_NOT_WRITTEN, "disputed" if doubts else "unchecked", checks)
        if changes:
            await uninterrupted(asyncio.to_thread(self._commit))
        await work.narrator.say(text)
        outcome = self._outcome(text, verdict, checks)
        if offers:
            await work.turn.conclude(outcome)
        await make_offers(work, offers)
        return structs.replace(outcome, state=work.conversation.state())

    async def stop(self, text: str, verdict: Verdict = "unchecked", checks: Sequence[Check] = ()) -> Outcome:
        """End the turn with words of our own, and nothing written."""
        await self._work.narrator.withdraw()
        await self._work.narrator.say(text)
        return self._outcome(text, verdict, checks)

    def _require_shape(self, text: str, last_word: bool) -> None:
        """Before anything is committed, since an answer of the wrong shape fails the run."""
        if (schema := self._work.turn.output_schema) is not None:
            try:
                typed_output(None, text, schema)
            except DriverError as error:
                if self._misshapen or last_word:
                    raise
                self._misshapen = True
                raise Objection(f"{error} Respond again.") from None

    async def _approval(self, changes: tuple[Change, ...], doubts: str) -> Reply:
        work = self._work
        writers = (call.name for call in reversed(work.evidence.current) if call.origin != "host")
        tool = next(writers, "request")
        if work.turn.policy.sandbox == "read_only":
            work.trace("policy_decision", policy="DENY", policyReason="read_only", toolName=tool)
            work.turn.attention.append(Attention("denied", "The workspace is read-only for this run."))
            return Deny()
        paths = [change.path for change in changes if change.entry != "folder"] or [changes[0].path]
        title = f"Apply the changes to {listed(paths, most=_NAMED_PATHS)}"
        detail = f"This result is disputed. {doubts}" if doubts else ""
        return await work.permit(
            Permission("write_file", title, detail, changes, needs_person=bool(doubts)), tool
        )

    async def _drop_stage(self, reason: str) -> None:
        work = self._work
        await asyncio.to_thread(work.stage.clear)
        work.evidence.outdate()
        work.evidence.given.append(reason)
        self._review = Review(work)
        raise Objection(f"The user refused the change, so no file was written. They say: {reason}")

    def _commit(self) -> None:
        try:
            self._work.turn.changes.extend(self._work.stage.commit())
        except WorkspaceError as error:
            raise DriverError(
                "conflict" if isinstance(error, Conflict) else "commit_failed", str(error)
            ) from error

    def _outcome(self, text: str, verdict: Verdict, checks: Sequence[Check]) -> Outcome:
        evidence, conversation = self._work.evidence, self._work.conversation
        conversation.note("Answer", text)
        conversation.dialogue += [
            f"User: {excerpt(' '.join(evidence.given), 600)}",
            f"Agent: {excerpt(text, 600)}",
        ]
        conversation.figures += given_values(evidence)
        conversation.files += evidence.files_read
        if verdict == "disputed":
            conversation.untold = f"Your last answer is disputed. {conversation.untold}".strip()
        else:
            conversation.figures += [value for call in evidence.current for value in result_values(call)]
        return Outcome(text=text, state=conversation.state(), verdict=verdict, checks=tuple(checks))
