"""The tools beyond the table: the conversation's own, the host's and saved skills."""

from __future__ import annotations

import ast
import asyncio
import warnings
from collections.abc import Mapping

from msgspec import structs

from ...core.tools import Tool
from ...skills import Library, Match, Skill, SkillNotFound, ToolSpec
from ...skills.spec import fold_name, signature
from ..ledger import Ledger
from ..reporter import Reporter
from ..steps import BadReply
from .table import CreateTool, UpdateTool, is_reserved


class Registry:
    def __init__(
        self,
        made: dict[str, ToolSpec],
        hosts: Mapping[str, Tool],
        library: Library | None,
        ledger: Ledger,
        reporter: Reporter,
    ) -> None:
        self.made, self.hosts, self.library = made, hosts, library
        self._ledger, self._reporter = ledger, reporter

    async def find(self, name: str) -> ToolSpec | Tool | Skill | None:
        """The exact name is tried before the folded one."""
        hosts = {fold_name(key): tool for key, tool in self.hosts.items()} | dict(self.hosts)
        for spelled in dict.fromkeys([name, fold_name(name)]):
            if found := self.made.get(spelled) or hosts.get(spelled):
                return found
            if self.library:
                try:
                    return await asyncio.to_thread(self.library.load, spelled)
                except SkillNotFound:
                    continue
        return None

    async def search(self, query: str, limit: int) -> list[Match]:
        unsaved: list[ToolSpec | Tool] = [*self.made.values(), *self.hosts.values()]
        near = [Match(tool.name, tool.description, signature(tool.input_schema)) for tool in unsaved]
        if near and query.strip():
            from ...skills.search import best

            near = [near[index] for index in best(query, [(one.name, one.description) for one in near])]
        saved = await asyncio.to_thread(self.library.search, query, limit) if self.library else []
        await self.relay_warnings()
        return [*near, *(one for one in saved if one.name not in self.made)][:limit]

    async def relay_warnings(self) -> None:
        await self._reporter.warn(*(self.library.drain_warnings() if self.library else ()))

    def create(self, asked: CreateTool) -> str:
        """Returns what the model is told."""
        spec = ToolSpec(
            name=fold_name(asked.name),
            description=asked.description,
            code=asked.code,
            input_schema=asked.input_schema or {"type": "object"},
            output_schema=asked.output_schema or None,
            entrypoint=asked.entrypoint or "run",
        )
        return self._define(spec, self.made.get(spec.name))

    async def update(self, asked: UpdateTool) -> str:
        found = await self.find(asked.name)
        if not isinstance(found, ToolSpec | Skill):
            raise BadReply(f"{asked.name} is not a tool that you made or that was saved. Use create_tool.")
        spec = found.spec if isinstance(found, Skill) else found
        if asked.code == spec.code:
            raise BadReply(f"That is the code which {spec.name} has already.")
        return self._define(structs.replace(spec, code=asked.code), spec)

    def _define(self, spec: ToolSpec, earlier: ToolSpec | None) -> str:
        if is_reserved(spec.name) or spec.name in map(fold_name, self.hosts):
            raise BadReply(f"The name {spec.name} is taken. Choose another.")
        _check(spec)
        if earlier == spec:
            return f"{spec.name} has that very code already."
        self.made[spec.name] = spec
        self._ledger.outdate_tool(spec.name)
        self._ledger.made[spec.name] = len(self._ledger.calls)
        self._reporter.trace("tool_update" if earlier else "tool_create", toolName=spec.name)
        return f"{'Updated' if earlier else 'Created'} {spec.name}."


def syntax_error(code: str) -> SyntaxError | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(code, "tool.py", "exec", dont_inherit=True)
    except SyntaxError as error:
        return error
    except (ValueError, RecursionError, MemoryError) as error:
        return SyntaxError(str(error) or "the code is too deeply nested")
    return None


def _check(spec: ToolSpec) -> None:
    if error := syntax_error(spec.code):
        where = f" on line {error.lineno}: {(error.text or '').strip()[:200]}" if error.lineno else ""
        raise BadReply(f"SyntaxError: {error.msg}{where}")
    with warnings.catch_warnings(action="ignore"):
        body = ast.parse(spec.code).body
    functions = (node.name for node in body if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef))
    if spec.entrypoint not in functions:
        raise BadReply(f"The code must define def {spec.entrypoint}(input): at the top level.")
