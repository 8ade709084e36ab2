"""From a verdict to the end of the turn: ask once, commit, remember, and offer to save."""

from __future__ import annotations

import asyncio
from functools import partial

from msgspec import Struct, structs

from ..core.content import Image
from ..core.decisions import Allow, Deny, Permission, Reply
from ..core.driver import Outcome, Turn
from ..core.errors import DriverError
from ..core.result import Attention, Value
from ..core.tasks import uninterrupted
from ..workspace import Conflict, InputsChanged, Stage, WorkspaceError
from ..workspace.approval import settle
from ..workspace.display import listed
from .history import History, excerpt
from .ledger import Ledger
from .narrator import Narrator
from .reporter import Reporter
from .steps import Stopped
from .tools.files import picture
from .tools.saving import Saver
from .verify.verdict import Judgement

_SAID_CHARS = 1500
_DOCUMENT_CHARS = 12_000
_VALUE_CHARS = 5000
_MOST_IMAGES = 8


class Outdated(Struct, frozen=True):
    """An input changed while the user decided, and they want the same programs run again."""


class Ending(Struct):
    turn: Turn
    stage: Stage
    saver: Saver
    history: History
    ledger: Ledger
    narrator: Narrator
    reporter: Reporter

    async def settle(self, judgement: Judgement, *, may_reread: bool) -> Outcome | Deny | Outdated:
        doubts = judgement.doubts
        offers = [] if doubts else await self.saver.prepare(self.ledger)
        images = await asyncio.to_thread(self._images)
        doubt = doubts and f"This result is disputed. {doubts}"
        try:
            reply = await self._commit(doubt, judgement.sole_dispute, may_reread)
        except WorkspaceError as error:
            raise DriverError(
                "conflict" if isinstance(error, Conflict) else "commit_failed", str(error)
            ) from error
        if isinstance(reply, Deny | Outdated):
            return reply
        await self.narrator.say(judgement.outcome.text or "")
        outcome = self._remember(structs.replace(judgement.outcome, images=images), judgement)
        if offers:
            await self.turn.conclude(outcome)
        await self.saver.offer(offers)
        return structs.replace(outcome, state=self.history.state()) if offers else outcome

    async def stop(self, stopped: Stopped) -> Outcome:
        await self.narrator.withdraw()
        await self.narrator.say(stopped.text)
        self.history.untold = stopped.untold
        disputed = stopped.judgement if stopped.judgement and stopped.judgement.doubts else None
        checks = stopped.judgement.outcome.checks if stopped.judgement else ()
        outcome = structs.replace(disputed.outcome if disputed else Outcome(checks=checks), text=stopped.text)
        return self._remember(outcome, disputed)

    async def _approve(self, disputed: tuple[Value, ...], request: Permission) -> Reply:
        writers = (ran.name for ran in reversed(self.ledger.current) if ran.origin != "host")
        tool = next(writers, "request")
        if self.turn.policy.sandbox == "read_only":
            self.reporter.denied(
                "read_only", tool, Attention("denied", "The workspace is read-only for this run.")
            )
            return Deny()
        # An approval for the whole session covers only what needs no person.
        subject = "workspace" * (not request.needs_person)
        return await self.reporter.permit(structs.replace(request, subject=subject, disputed=disputed), tool)

    async def _commit(self, doubt: str, disputed: tuple[Value, ...], may_reread: bool) -> Reply | Outdated:
        """An input that keeps changing, as a log does, is read again once. Then a person may let it go."""
        stage, applied = self.stage, self.turn.changes.extend
        try:
            return (await settle(stage, partial(self._approve, disputed), doubt=doubt, applied=applied)).reply
        except InputsChanged as error:
            paths = listed(error.paths)
            if may_reread:
                title = f"Work it out again, as {paths} changed after it was read"
                request = Permission("rerun", title, str(error), optional=True)
            else:
                title = f"Save it as made from the earlier {paths}, which has changed again"
                request = Permission("outdated_input", title, str(error), needs_person=True)
            if not isinstance(await self.reporter.permit(request, "request"), Allow):
                raise
        if may_reread:
            return Outdated()
        await uninterrupted(asyncio.to_thread(lambda: applied(stage.commit(check_inputs=False))))
        return Allow()

    def _images(self) -> tuple[Image, ...]:
        """The pictures that are staged, and those that the last code to show any showed."""
        runs = self.ledger.runs
        shown = next(
            (ran.execution.figures for ran in reversed(runs) if ran.execution and ran.execution.figures), ()
        )
        paths = dict.fromkeys(path for ran in runs for path in ran.written)
        return (*shown, *filter(None, (picture(self.stage, path) for path in paths)))[:_MOST_IMAGES]

    def _remember(self, outcome: Outcome, judgement: Judgement | None) -> Outcome:
        history, ledger, text = self.history, self.ledger, outcome.text or ""
        history.note("Answer", text)
        said = [
            f"User: {excerpt(' '.join(ledger.given), _SAID_CHARS)}",
            f"Agent: {excerpt(text, _SAID_CHARS)}",
        ]
        history.dialogue += said
        history.files += [*ledger.profiles, *ledger.files_read]
        history.documents += (excerpt(document, _DOCUMENT_CHARS) for document in ledger.documents)
        if judgement and judgement.doubts:
            self.turn.attention.append(Attention("disputed", judgement.doubts))
            shown = (f"The {one.role} program:\n{excerpt(one.code, _SAID_CHARS)}" for one in outcome.programs)
            dispute = "\n".join([f"The last answer is disputed. {judgement.doubts}", *shown])
            history.dialogue.append(dispute)
            history.untold = (
                f"{dispute}\nIf the user says which they meant, run that.\n{history.untold}".strip()
            )
        elif judgement:
            history.figures += judgement.figures
            history.confirmed += judgement.confirmed
            history.values |= {
                one.name: one.value for one in outcome.values if len(str(one.value)) <= _VALUE_CHARS
            }
        return structs.replace(outcome, state=history.state())
