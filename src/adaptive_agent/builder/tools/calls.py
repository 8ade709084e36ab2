"""Carries out one call, whichever kind of tool it names. A tool's failure is news for the model."""

from __future__ import annotations

import asyncio
import json
import time
from typing import TypeVar

import msgspec
from msgspec import Struct

from ...core.decisions import Deny, Permission
from ...core.errors import AgentError, DriverError
from ...core.tools import Tool
from ...sandbox import Job
from ...skills import Skill, ToolSpec
from ...skills.spec import input_fault, signature
from ...workspace import HiddenPath, OutOfWorkspace
from ..actions import CallTool
from ..conversation import excerpt
from ..evidence import Call
from ..replies import mend_source
from ..work import Work
from . import registry
from .code import deny_outside, run_code
from .docs import SearchDocs
from .files import ListFiles, ReadFile, WriteFile
from .imports import with_imports

T = TypeVar("T")
_FILE_TOOLS: dict[str, type[ReadFile | WriteFile | ListFiles]] = {
    "readFile": ReadFile,
    "writeFile": WriteFile,
    "listFiles": ListFiles,
}
_LISTED_TOOLS = 20


class _RunPython(Struct):
    code: str | None = None
    file: str | None = None
    args: list[str | int | float] = []
    stdin: str = ""


class _ListTools(Struct):
    query: str = ""


class Repeated(Exception):
    """The same code and input, on the same files. It was not run again."""

    def __init__(self, earlier: Call) -> None:
        self.earlier = earlier


async def call_tool(work: Work, action: CallTool, failures: int) -> Call:
    call = Call(name=registry.built_in(action.name) or action.name, input=action.input, origin="builtin")
    began = time.monotonic()
    try:
        await _dispatch(work, call)
    except DriverError:
        raise
    except AgentError as error:
        call.error = str(error)
        if isinstance(error, OutOfWorkspace):
            await _refused(work, call, error)
    call.stage_version = work.stage.version
    work.evidence.calls.append(call)
    _trace(work, call, time.monotonic() - began, failures)
    return call


def observation(call: Call, limit: int) -> str:
    if call.error is not None:
        body = f"Error:\n{excerpt(call.error, min(limit, 1500))}"
    else:
        body = f"Result:\n{excerpt(call.text, limit)}" if call.text else "It ran and printed nothing."
    return "\n".join([body, *(excerpt(remark, 600) for remark in call.remarks[:10])])


async def _dispatch(work: Work, call: Call) -> None:
    tool_id = await work.narrator.call_tool(call.name, call.input)
    match tool := await registry.find(work, call.name):
        case None:
            raise AgentError(f"There is no action or tool named {call.name}. Use listTools, or write code.")
        case "runPython":
            await _script(work, call)
        case "searchDocs":
            call.value = await asyncio.to_thread(_input(call, SearchDocs).run, work.options.docs_dir)
        case "listTools":
            found = await registry.search(work, _input(call, _ListTools).query, _LISTED_TOOLS)
            call.value = {"tools": msgspec.json.decode(msgspec.json.encode(found))}
        case str():
            call.value = await asyncio.to_thread(_input(call, _FILE_TOOLS[tool]).run, work.stage)
        case ToolSpec():
            call.origin = "generated"
            await _function(work, call, tool)
        case Skill():
            await _skill(work, call, tool)
        case Tool():
            await _host_tool(work, call, tool, tool_id)


def _input(call: Call, shape: type[T]) -> T:
    given = {key: value for key, value in call.input.items() if value is not None}
    try:
        return msgspec.convert(given, shape, strict=False)
    except msgspec.ValidationError as error:
        raise AgentError(f"The input does not fit {call.name}: {error}") from None


async def _script(work: Work, call: Call) -> None:
    given = _input(call, _RunPython)
    code = given.code
    if not code and given.file:
        code = (await asyncio.to_thread(work.stage.read, given.file)).decode("utf-8-sig", "replace")
    if not code:
        raise AgentError('runPython needs "code" or "file".')
    call.origin, call.code = "script", with_imports(mend_source(code))
    await _run_once(work, call, Job(call.code, args=[str(arg) for arg in given.args], stdin=given.stdin))


async def _function(work: Work, call: Call, spec: ToolSpec) -> None:
    call.name, call.spec = spec.name, spec
    if fault := input_fault(spec, call.input):
        raise AgentError(f"Not run: {fault}. {spec.name} takes: {', '.join(signature(spec.input_schema))}")
    call.code = spec.code
    await _run_once(work, call, Job(spec.code, spec.entrypoint, call.input))


async def _run_once(work: Work, call: Call, job: Job) -> None:
    earlier = work.evidence.same_call(call.code, call.input)
    if earlier and not earlier.stale and earlier.stage_version == work.stage.version:
        if earlier.ok:
            raise Repeated(earlier)
        call.execution, call.error = earlier.execution, earlier.error
        call.out_of_workspace = earlier.out_of_workspace
        call.remarks.append(
            "That is the same code as before, so it fails again. Write a new, simpler program."
        )
    else:
        await run_code(work, call, job)


async def _skill(work: Work, call: Call, skill: Skill) -> None:
    library, call.origin = work.library, "skill"
    assert library is not None
    if skill.edited:
        from ...skills.review import edited_permission

        request = await asyncio.to_thread(edited_permission, library, skill)
        if isinstance(reply := await work.permit(request, skill.spec.name), Deny):
            raise AgentError(f"{call.name} was edited, and the user did not approve it. {reply.reason}")
        skill = await asyncio.to_thread(library.approve, skill)
    await _function(work, call, skill.spec)
    if call.before is not None:
        await asyncio.to_thread(library.record_use, skill.spec.name, call.ok)
        await work.relay_library_warnings()


async def _host_tool(work: Work, call: Call, tool: Tool, tool_id: str) -> None:
    call.name, call.origin = tool.name, "host"
    detail = json.dumps(call.input, ensure_ascii=False, indent=2)
    request = Permission("host_tool", f"Call {tool.name}", detail, tool_id=tool_id)
    if isinstance(reply := await work.permit(request, tool.name), Deny):
        raise AgentError(f"The user did not allow this call. {reply.reason}".strip())
    call.value = await tool.call(call.input)


async def _refused(work: Work, call: Call, error: OutOfWorkspace) -> None:
    await work.warn(str(error))
    if call.name == "writeFile" and not isinstance(error, HiddenPath):
        deny_outside(work, call, str(error))
    else:
        work.trace("policy_decision", policy="DENY", policyReason="out_of_workspace", toolName=call.name)


def _trace(work: Work, call: Call, seconds: float, failures: int) -> None:
    ran = call.execution
    output = call.result
    if ran and call.origin == "script":
        output = {"stdout": call.text, "stderr": ran.stderr, "exitCode": ran.exit_code}
        output |= {"timedOut": ran.timed_out, "truncated": ran.truncated}
    work.trace(
        "tool_call",
        toolName=call.name,
        toolOk=call.ok,
        toolInput=call.input,
        **({"toolOutput": output} if call.ok else {"toolError": call.error}),
        **({"exitCode": ran.exit_code, "timedOut": ran.timed_out, "truncated": ran.truncated} if ran else {}),
        durationMs=round(seconds * 1000),
        outputBytes=len(call.text.encode(errors="replace")),
        fixIteration=failures,
    )
