"""Which tools there are: finding one by name or by words, and adding the model's own."""

from __future__ import annotations

import ast
import asyncio
import warnings

from msgspec import structs

from ...core.tools import Tool
from ...skills import Match, Skill, SkillNotFound, ToolSpec
from ...skills.spec import fold_name, signature
from ..actions import BadReply, canonical
from ..replies import mend_source, syntax_error
from ..work import Work

_BUILT_IN = ("readFile", "writeFile", "listFiles", "runPython", "searchDocs", "listTools")


def built_in(name: str) -> str | None:
    """The proper spelling, if `name` is a built-in tool's."""
    return next((known for known in _BUILT_IN if canonical(known) == canonical(name)), None)


async def find(work: Work, name: str) -> str | ToolSpec | Tool | Skill | None:
    """A built-in tool is given by its name. The exact name is tried before the folded one."""
    if known := built_in(name):
        return known
    hosts = {fold_name(key): tool for key, tool in work.host_tools.items()} | dict(work.host_tools)
    for spelled in dict.fromkeys([name, fold_name(name)]):
        if found := work.conversation.tools.get(spelled) or hosts.get(spelled):
            return found
        if work.library:
            try:
                return await asyncio.to_thread(work.library.load, spelled)
            except SkillNotFound:
                continue
    return None


def unsaved(work: Work) -> list[Match]:
    """The tools of this conversation and of the host."""
    tools: list[ToolSpec | Tool] = [*work.conversation.tools.values(), *work.host_tools.values()]
    return [Match(tool.name, tool.description, signature(tool.input_schema)) for tool in tools]


async def search(work: Work, query: str, limit: int) -> list[Match]:
    near = unsaved(work)
    if near and query.strip():
        from ...skills.search import best

        near = [near[index] for index in best(query, [(one.name, one.description) for one in near])]
    saved = await asyncio.to_thread(work.library.search, query, limit) if work.library else []
    await work.relay_library_warnings()
    return [*near, *(one for one in saved if one.name not in work.conversation.tools)][:limit]


def define(work: Work, spec: ToolSpec, replaced: ToolSpec | None = None) -> str:
    """Register new or changed code. Returns what the model is told."""
    if built_in(spec.name) or spec.name in map(fold_name, work.host_tools):
        raise BadReply(f"The name {spec.name} is taken. Choose another.")
    spec = structs.replace(spec, code=mend_source(spec.code))
    _check(spec)
    earlier = work.conversation.tools.get(spec.name, replaced)
    how = f'Call it with {{"action":"call_tool","name":"{spec.name}","input":{{...}}}}.'
    if earlier == spec:
        return f"{spec.name} has that very code already. {how}"
    work.conversation.tools[spec.name] = spec
    work.evidence.outdate(spec.name)
    work.evidence.made[spec.name] = len(work.evidence.calls)
    work.trace("tool_update" if earlier else "tool_create", toolName=spec.name)
    return f"{'Updated' if earlier else 'Created'} {spec.name}. {how}"


async def update(work: Work, name: str, code: str) -> str:
    found = await find(work, name)
    if not isinstance(found, ToolSpec | Skill):
        raise BadReply(f"{name} is not a tool that you made or that was saved. Use create_tool.")
    spec = found.spec if isinstance(found, Skill) else found
    if code == spec.code:
        raise BadReply(f"That is the code which {spec.name} has already.")
    return define(work, structs.replace(spec, code=code), spec)


def _check(spec: ToolSpec) -> None:
    if error := syntax_error(spec.code):
        where = f" on line {error.lineno}: {(error.text or '').strip()[:200]}" if error.lineno else ""
        raise BadReply(f"SyntaxError: {error.msg}{where}")
    with warnings.catch_warnings(action="ignore"):
        body = ast.parse(spec.code).body
    functions = (node.name for node in body if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef))
    if spec.entrypoint not in functions:
        raise BadReply(f"The code must define def {spec.entrypoint}(input): at the top level.")
