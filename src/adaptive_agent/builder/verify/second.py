"""The second opinion: a fresh context, shown neither the first program nor its result, writes its own."""

from __future__ import annotations

import asyncio

from msgspec import Struct

from ...models.protocol import Message, Piece, Progress, Restart
from ...sandbox import Job
from ...workspace import Stage
from ..actions import BadReply, CallTool, CreateTool
from ..briefing import PROFILED_FILES, loading_hint, profile_of
from ..consult import ModelFailed, action_in, as_message, consult
from ..conversation import excerpt
from ..evidence import Call
from ..prompts import opening
from ..replies import mend_source
from ..tools.calls import observation
from ..tools.code import execute, record
from ..tools.imports import with_imports
from ..work import Work

_ATTEMPTS = 2


class Opinion(Struct, frozen=True):
    """`call` is the run of the second program, and `stage` holds what it wrote."""

    call: Call
    stage: Stage


class NoOpinion(Exception):
    """The second program could not be written or run. That confirms nothing and disputes nothing."""


async def second_opinion(work: Work) -> Opinion:
    stage = work.stages.enter_context(await asyncio.to_thread(work.stage.workspace.stage))
    messages = [*opening("second"), Message("user", await asyncio.to_thread(_task, work, stage))]

    async def on_piece(piece: Piece) -> None:
        if isinstance(piece, Progress | Restart):
            await work.narrator.remark(piece)

    for _ in range(_ATTEMPTS):
        try:
            completion = await consult(work, messages, on_piece)
        except ModelFailed as error:
            raise NoOpinion(str(error)) from error
        try:
            call = await _run(work, stage, action_in(completion))
        except BadReply:
            fault = "Reply with only a ```python block."
        else:
            changes = await asyncio.to_thread(stage.changes)
            if call.ok and (call.text or changes):
                return Opinion(call, stage)
            fault = observation(call, work.result_chars)
            await asyncio.to_thread(stage.clear)
        messages += [as_message(completion), Message("user", fault)]
    raise NoOpinion("The model wrote no second program that works.")


async def _run(work: Work, stage: Stage, action: object) -> Call:
    code = action.input.get("code") if isinstance(action, CallTool) else None
    code = action.spec.code if isinstance(action, CreateTool) else code
    if not isinstance(code, str):
        raise BadReply
    call = Call(
        name="second_opinion", input={"code": code}, origin="script", code=with_imports(mend_source(code))
    )
    await work.narrator.call_aside(call.name, call.input)
    record(work, call, await execute(work, stage, Job(call.code), offline=True))
    await work.narrator.end_tool(call.ok, observation(call, work.result_chars))
    return call


def _task(work: Work, stage: Stage) -> str:
    """The request and the inputs. Which files the first program read is all that it gives away."""
    evidence, conversation = work.evidence, work.conversation
    read = evidence.files_read
    paths = dict.fromkeys([*evidence.profiles, *read, *reversed(conversation.files)])
    present = [path for path in paths if (stage.root / path).is_file()]
    relevant = [path for path in present if path in evidence.profiles or path in read] or present
    parts = [evidence.profiles.get(path) or profile_of(stage, path)[0] for path in relevant[:PROFILED_FILES]]
    parts += [
        f"From {call.name}: {excerpt(call.text, work.result_chars)}"
        for call in evidence.current
        if call.origin == "host" or call.name == "searchDocs"
    ]
    if conversation.dialogue:
        parts.append("\n".join(["Said earlier:", *conversation.dialogue]))
    return "\n\n".join([*parts, "Task: " + "\n".join(evidence.given), loading_hint(relevant)]).rstrip()
