"""Offers each tool that a successful turn made or changed for keeping as a skill."""

from __future__ import annotations

import asyncio
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ..core.decisions import Allow, Permission
from ..skills import SkillError, ToolSpec
from .work import Work

if TYPE_CHECKING:
    from ..skills.audit import Audit


@dataclass(frozen=True)
class Offer:
    spec: ToolSpec
    audit: Audit


async def prepare_offers(work: Work) -> list[Offer]:
    """To be called before the commit, while the inputs are still as the tools found them."""
    if work.library is None or work.turn.policy.approvals == "deny":
        return []
    latest = {call.name: call for call in work.evidence.current if call.origin == "generated"}
    offers = []
    for call in latest.values():
        if call.name in work.evidence.made and call.spec and call.execution and call.before:
            from ..skills.audit import audit

            sandbox = await work.sandbox(offline=True)
            found = await audit(work.library, call.spec, call.input, call.execution, sandbox, call.before)
            offers.append(Offer(call.spec, found))
    return offers


async def make_offers(work: Work, offers: list[Offer]) -> None:
    for offer in offers:
        spec, notes = offer.spec, offer.audit.notes
        detail = "\n".join([spec.description, *notes])
        request = Permission("persist_tool", f"Save {spec.name} as a skill", detail, optional=True)
        if work.library and isinstance(await work.permit(request, spec.name), Allow):
            try:
                skill = await asyncio.to_thread(work.library.save, spec, offer.audit.cases)
            except SkillError as error:
                await work.warn(str(error))
            else:
                del work.conversation.tools[spec.name]
                await work.tell(f"Saved {spec.name}, version {skill.version}.")
    await work.relay_library_warnings()
