"""The second opinion: a fresh context, shown neither the first program nor its result, writes its own."""

from __future__ import annotations

import asyncio

from msgspec import Struct

from ...models.protocol import Completion, Message, Piece, Progress, Restart
from ...sandbox import Job
from ...workspace import Stage
from ..actions import BadReply, CallTool, CreateTool
from ..briefing import PROFILED_FILES, profile_of
from ..consult import ModelFailed, action_in, as_message, consult
from ..conversation import excerpt
from ..evidence import Call
from ..hints import code_hint
from ..named_files import absent_files
from ..prompts import opening
from ..replies import mend_source
from ..tools.calls import observation
from ..tools.code import execute, record
from ..tools.imports import with_imports
from ..work import Work
from .by_query import HINT, Database, database_of, sql_in

_PYTHON_ATTEMPTS = 2


class Opinion(Struct, frozen=True):
    """`call` is the run of the second program, and `stage` holds what it wrote."""

    call: Call
    stage: Stage


class NoOpinion(Exception):
    """The second program could not be written or run. That confirms nothing and disputes nothing."""


async def second_opinion(work: Work) -> Opinion:
    """In SQL where that fits, and otherwise, or if that fails, in Python."""
    stage = work.stages.enter_context(await asyncio.to_thread(work.stage.workspace.stage))
    paths = await asyncio.to_thread(_inputs, work, stage)
    if database := await asyncio.to_thread(_database, work, stage, paths):
        completion = await _ask(work, [*opening("query"), _task(work, database.schemas, HINT)])
        if isinstance(outcome := await _try(work, stage, completion, database), Opinion):
            return outcome
    messages = [*opening("second"), await asyncio.to_thread(_python_task, work, stage, paths)]
    for _ in range(_PYTHON_ATTEMPTS):
        completion = await _ask(work, messages)
        if isinstance(outcome := await _try(work, stage, completion), Opinion):
            return outcome
        messages += [as_message(completion), Message("user", outcome)]
    raise NoOpinion("The model wrote no second program that works.")


async def _ask(work: Work, messages: list[Message]) -> Completion:
    async def on_piece(piece: Piece) -> None:
        if isinstance(piece, Progress | Restart):
            await work.narrator.remark(piece)

    try:
        return await consult(work, messages, on_piece)
    except ModelFailed as error:
        raise NoOpinion(str(error)) from error


def _program(completion: Completion, database: Database | None) -> tuple[str, Job]:
    """The code as the model wrote it, and how to run it. Python is taken even where SQL was asked for."""
    if database and not completion.cut_off and (sql := sql_in(completion.text)):
        return sql, database.job(sql)
    action = action_in(completion)
    code = action.input.get("code") if isinstance(action, CallTool) else None
    code = action.spec.code if isinstance(action, CreateTool) else code
    if not isinstance(code, str):
        raise BadReply
    return code, Job(with_imports(mend_source(code)))


async def _try(
    work: Work, stage: Stage, completion: Completion, database: Database | None = None
) -> Opinion | str:
    """The opinion, or what to tell the model."""
    try:
        code, job = _program(completion, database)
    except BadReply:
        return "Reply with only a ```python block."
    call = Call(name="second_opinion", input={"code": code}, origin="script", code=code)
    await work.narrator.call_aside(call.name, call.input)
    record(work, call, await execute(work, stage, job, offline=True))
    await work.narrator.end_tool(call.ok, told := observation(call, work.result_chars))
    changes = await asyncio.to_thread(stage.changes)
    if call.ok and (call.text or changes):
        return Opinion(call, stage)
    await asyncio.to_thread(stage.clear)
    return told


def _inputs(work: Work, stage: Stage) -> list[str]:
    """Which files the first program read is all that the second context learns of it."""
    evidence = work.evidence
    read = evidence.files_read
    paths = dict.fromkeys([*evidence.profiles, *read, *reversed(work.conversation.files)])
    present = [path for path in paths if (stage.root / path).is_file()]
    return [path for path in present if path in evidence.profiles or path in read] or present


def _database(work: Work, stage: Stage, paths: list[str]) -> Database | None:
    """SQL cannot write, so it is not for a job that did, or that names a file which may be its output."""
    evidence = work.evidence
    unread = evidence.profiles.keys() - evidence.files_read
    if work.stage.changes() or unread or absent_files("\n".join(evidence.given), stage):
        return None
    return database_of(stage, paths) if len(paths) <= PROFILED_FILES else None


def _python_task(work: Work, stage: Stage, paths: list[str]) -> Message:
    known = work.evidence.profiles
    profiles = [known.get(path) or profile_of(stage, path)[0] for path in paths[:PROFILED_FILES]]
    return _task(work, profiles, code_hint(paths, "\n".join(work.evidence.given), stage))


def _task(work: Work, inputs: list[str], hint: str) -> Message:
    evidence, dialogue = work.evidence, work.conversation.dialogue
    found = [
        f"From {call.name}: {excerpt(call.text, work.result_chars)}"
        for call in evidence.current
        if call.origin == "host" or call.name == "searchDocs"
    ]
    earlier = "\n".join(["Said earlier:", *dialogue]) if dialogue else ""
    parts = [*inputs, *found, earlier, "Task: " + "\n".join(evidence.given), hint]
    return Message("user", "\n\n".join(filter(None, parts)))
