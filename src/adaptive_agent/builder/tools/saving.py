"""Offers each tool that a successful turn made or changed for keeping as a skill."""

from __future__ import annotations

import asyncio

from msgspec import Struct

from ...core.decisions import Allow, Permission
from ...core.gate import refuses_at_once
from ...core.policy import Policy
from ...skills import SkillError, ToolSpec
from ...skills.records import Case
from ...tables.readings import TableRead
from ..ledger import Ledger
from ..reporter import Reporter
from .code import Runner
from .registry import Registry


class Offer(Struct, frozen=True):
    spec: ToolSpec
    tables: tuple[TableRead, ...]
    notes: tuple[str, ...] = ()
    cases: tuple[Case, ...] = ()

    @property
    def request(self) -> Permission:
        detail = "\n".join([self.spec.description, *self.notes])
        return Permission("persist_tool", f"Save {self.spec.name} as a skill", detail, optional=True)


class Saver:
    def __init__(self, registry: Registry, runner: Runner, policy: Policy, reporter: Reporter) -> None:
        self._registry, self._runner, self._policy, self._reporter = registry, runner, policy, reporter

    async def prepare(self, ledger: Ledger) -> list[Offer]:
        """To be called before the commit, while the inputs are still as the tools found them."""
        library, offers = self._registry.library, []
        latest = {ran.name: ran for ran in ledger.runs if ran.origin == "generated"}
        for ran in (latest[name] for name in ledger.made if name in latest and library):
            assert library and ran.spec and ran.execution and ran.before  # noqa: PT018
            offer = Offer(ran.spec, ran.execution.tables)
            if not refuses_at_once(self._policy, offer.request):  # an audit would be wasted
                from ...skills.audit import audit

                sandbox = await self._runner.open_sandbox(True)
                found = await audit(library, ran.spec, ran.input, ran.execution, sandbox, ran.before)
                offer = Offer(ran.spec, offer.tables, found.notes, found.cases)
            offers.append(offer)
        return offers

    async def offer(self, offers: list[Offer]) -> None:
        library, reporter = self._registry.library, self._reporter
        for offer in offers:
            spec = offer.spec
            if library and isinstance(await reporter.permit(offer.request, spec.name), Allow):
                try:
                    skill = await asyncio.to_thread(library.save, spec, offer.cases, tables=offer.tables)
                except SkillError as error:
                    await reporter.warn(str(error))
                else:
                    del self._registry.made[spec.name]
                    await reporter.tell(f"Saved {spec.name}, version {skill.version}.")
        await self._registry.relay_warnings()
