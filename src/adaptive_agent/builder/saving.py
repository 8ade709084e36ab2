"""Offers each tool that a successful turn made or changed for keeping as a skill."""

from __future__ import annotations

import asyncio

from msgspec import Struct

from ..core.decisions import Allow, Permission
from ..core.gate import refuses_at_once
from ..skills import Library, SkillError, ToolSpec
from ..skills.records import Case
from .evidence import Call
from .work import Work


class Offer(Struct, frozen=True):
    spec: ToolSpec
    notes: tuple[str, ...] = ()
    cases: tuple[Case, ...] = ()

    @property
    def request(self) -> Permission:
        detail = "\n".join([self.spec.description, *self.notes])
        return Permission("persist_tool", f"Save {self.spec.name} as a skill", detail, optional=True)


async def prepare_offers(work: Work) -> list[Offer]:
    """To be called before the commit, while the inputs are still as the tools found them."""
    if work.library is None:
        return []
    latest = {call.name: call for call in work.evidence.current if call.origin == "generated"}
    return [await _offer(work, work.library, latest[name]) for name in work.evidence.made if name in latest]


async def _offer(work: Work, library: Library, call: Call) -> Offer:
    assert call.spec is not None
    plain = Offer(call.spec)
    if refuses_at_once(work.turn.policy, plain.request) or not (call.execution and call.before):
        return plain  # an audit would be wasted
    from ..skills.audit import audit

    sandbox = await work.sandbox(offline=True)
    found = await audit(library, call.spec, call.input, call.execution, sandbox, call.before)
    return Offer(call.spec, found.notes, found.cases)


async def make_offers(work: Work, offers: list[Offer]) -> None:
    for offer in offers:
        spec = offer.spec
        if work.library and isinstance(await work.permit(offer.request, spec.name), Allow):
            try:
                skill = await asyncio.to_thread(work.library.save, spec, offer.cases)
            except SkillError as error:
                await work.warn(str(error))
            else:
                del work.conversation.tools[spec.name]
                await work.tell(f"Saved {spec.name}, version {skill.version}.")
    await work.relay_library_warnings()
