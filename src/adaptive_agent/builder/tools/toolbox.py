"""Carries out one call, whichever kind of tool it names. A tool's failure is news for the model."""

from __future__ import annotations

import asyncio
import time
from contextlib import suppress
from pathlib import Path

import msgspec

from ... import tables
from ...core.decisions import Deny
from ...core.errors import AgentError, DriverError
from ...core.result import Attention
from ...core.tools import Tool
from ...models.protocol import CallPiece, OnPiece, Piece, TextPiece
from ...sandbox import Execution, Job
from ...skills import Library, Skill
from ...skills.calling import approved_code
from ...workspace import HiddenPath, OutOfWorkspace, Stage
from ...workspace.offload import offload
from ..ledger import Ledger, Ran
from ..reporter import Reporter
from . import files
from .code import Runner
from .docs import is_prose, search_docs
from .registry import Registry
from .table import (
    NAMES,
    Action,
    CallTool,
    ListFiles,
    ListTools,
    ProfileFile,
    ReadFile,
    RunPython,
    SearchDocs,
    WriteFile,
)

_LISTED_TOOLS = 20
_OPENING_CHARS = 2000
_DOCUMENTS = 3
_DOCUMENT_CHARS = 8000


class Toolbox:
    def __init__(
        self,
        stage: Stage,
        runner: Runner,
        registry: Registry,
        docs_dir: Path | None,
        ledger: Ledger,
        reporter: Reporter,
    ) -> None:
        self._stage, self._runner, self._registry, self._docs_dir = stage, runner, registry, docs_dir
        self._ledger, self._reporter = ledger, reporter

    async def call(
        self, action: Action, id: str, *, most_chars: int, failures: int, redo: bool = False
    ) -> Ran:
        """With `redo`, code starts from the original files, and if it writes, replaces all that is staged."""
        ran = Ran(name=name_of(action), input=input_of(action), action=action)
        began = time.monotonic()
        try:
            if isinstance(action, RunPython | CallTool):
                ran = await self._call(action, ran, id, redo)
            else:
                await self._use(action, ran, most_chars)
        except DriverError:
            raise
        except (AgentError, tables.TableError, OSError) as error:
            ran.error = str(error)
            if isinstance(error, OutOfWorkspace):
                is_escape = ran.name == "writeFile" and not isinstance(error, HiddenPath)
                await self._refused(ran, "out_of_workspace", str(error), is_escape)
        ran.stage_version = self._stage.version
        self._ledger.calls.append(ran)
        if not (ran.repeats and ran.ok):
            self._trace(ran, time.monotonic() - began, failures)
        return ran

    async def warming(self, on_piece: OnPiece) -> OnPiece:
        """`on_piece`, while the libraries that a reply names are loaded as it is written."""
        sandbox, written = await self._runner.open_sandbox(False), ""
        sandbox.warm()

        async def watching(piece: Piece) -> None:
            nonlocal written
            await on_piece(piece)
            if isinstance(piece, TextPiece | CallPiece) and len(written) < _OPENING_CHARS:
                written += piece.text
                if "\n" in piece.text or "\\n" in written[-len(piece.text) - 1 :]:
                    sandbox.warm(written.replace("\\n", "\n"))

        return watching

    async def start_over(self, *, rerun: bool) -> None:
        """Drop all that is staged. With `rerun`, the same code then runs on the files as they are now."""
        made = [ran for ran in self._ledger.current if ran.job or ran.written]
        await asyncio.to_thread(self._stage.clear)
        for ran in made:
            ran.stale = True
        for action in (ran.action for ran in made if rerun and ran.action):
            await self.call(action, "", most_chars=0, failures=0)

    async def _use(self, action: Action, ran: Ran, most_chars: int) -> None:
        stage = self._stage
        match action:
            case ReadFile() if image := await asyncio.to_thread(files.picture, stage, action.path):
                ran.value, ran.images = {"bytes": len(image.data), "mediaType": image.media_type}, (image,)
            case ReadFile():
                ran.value = await offload(files.read_file, action, stage, most_chars * 4 // 5)
                if not tables.is_table_name(action.path):
                    ran.document = f"From {action.path}:\n{ran.value['content']}"
            case ProfileFile():
                found = await offload(tables.profile, stage.locate(action.path), name=action.path)
                self._ledger.profiles[action.path], ran.value = found, found.brief(full=True)
            case ListFiles():
                ran.value = await asyncio.to_thread(files.list_files, action, stage)
            case SearchDocs():
                ran.value = await offload(search_docs, action, self._docs_dir, stage)
                ran.document = "\n".join(
                    f"From {one['docId']}:\n{one['snippet']}" for one in ran.value["results"]
                )
            case ListTools():
                matches = await self._registry.search(action.query, _LISTED_TOOLS)
                ran.value = {"tools": msgspec.json.decode(msgspec.json.encode(matches))}
            case WriteFile():
                ran.value = await asyncio.to_thread(files.write_file, action, stage)

    async def _call(self, action: RunPython | CallTool, ran: Ran, id: str, redo: bool) -> Ran:
        saved = None
        if isinstance(action, RunPython):
            ran.origin, ran.job = "script", await self._script(action)
        elif (tool := await self._registry.find(action.name)) is None:
            raise AgentError(f"There is no action or tool named {action.name}. Use listTools, or write code.")
        elif isinstance(tool, Tool):
            return await self._host_tool(tool, ran, id)
        else:
            if isinstance(tool, Skill) and (library := self._registry.library):
                tool = await approved_code(
                    library, tool, lambda asked: self._reporter.permit(asked, ran.name)
                )
                saved = tool, library
            ran.spec = spec = tool.spec if isinstance(tool, Skill) else tool
            ran.name, ran.origin = spec.name, "skill" if saved else "generated"
            ran.job = Job(spec.code, spec.entrypoint, action.input)
        if not action.fresh and (earlier := self._ledger.same_run(ran.job, self._stage.version)):
            earlier.repeats += 1
            return earlier
        await self._run(ran, saved, fresh=action.fresh, redo=redo)
        return ran

    async def _script(self, action: RunPython) -> Job:
        code = action.code
        if not code and action.file:
            code = (await offload(files.read_file, ReadFile(action.file), self._stage, 1 << 20))["content"]
        if not code:
            raise AgentError('runPython needs "code" or "file".')
        return Job(code, args=[str(arg) for arg in action.args], stdin=action.stdin)

    async def _run(self, ran: Ran, saved: tuple[Skill, Library] | None, *, fresh: bool, redo: bool) -> None:
        stage = self._stage
        kept = await self._runner.keep(stage.fork) if (fresh or redo) and stage.version else None
        if kept:
            await asyncio.to_thread(stage.clear)
        try:
            await self._runner.run(ran, stage, saved=saved)
        finally:
            if kept and ran.execution and ran.ok and (fresh or ran.written):
                self._ledger.outdate_writes()
            elif kept:
                await asyncio.to_thread(stage.restore, kept)
        await self._registry.relay_warnings()
        await self._report(ran)

    async def _report(self, ran: Ran) -> None:
        assert ran.execution is not None
        read = [(table, note) for table in ran.execution.tables for note in table.notes]
        # How we would have read a file matters only where it is in doubt, if the code read it its own way.
        idle = [note.text for table, note in read if table.plain and not note.doubt]
        plain = (f"{table.path}: {note.text}" for table, note in read if note.text not in idle)
        others = (text for text in ran.execution.notes if not any(note.text in text for _, note in read))
        await self._reporter.warn(*plain, *others, *ran.drift)
        # A note that the model has read before would only draw it away from the result.
        earlier = (table for one in self._ledger.runs if one.execution for table in one.execution.tables)
        known = [*idle, *(note.text for table in earlier for note in table.notes if not note.doubt)]
        known += (note.text for found in self._ledger.profiles.values() for note in found.remarks)
        ran.remarks = [remark for remark in ran.remarks if not any(text in remark for text in known)]
        ran.document = await offload(self._documents_of, ran) if ran.ok else ""
        for refusal in ran.execution.refusals:
            await self._refused(ran, refusal.reason, refusal.message, refusal.reason == "out_of_workspace")

    def _documents_of(self, ran: Ran) -> str:
        """Code may have shown the model any part of a document that it opened."""
        done = ran.execution or Execution(True)
        as_tables = [table.path for table in done.tables if table.path.endswith(".txt")]
        texts = (
            [f"The saved tool {ran.name}: {ran.spec.description}"]
            if ran.spec and ran.origin == "skill"
            else []
        )
        for path in [path for path in done.read if is_prose(path) and path not in as_tables][:_DOCUMENTS]:
            with suppress(tables.TableError, OSError):
                texts.append(
                    f"From {path}:\n{tables.text_of(self._stage.root / path, path, limit=_DOCUMENT_CHARS)}"
                )
        return "\n\n".join(texts)

    async def _refused(self, ran: Ran, reason: str, message: str, is_escape: bool) -> None:
        await self._reporter.warn(message)
        ran.out_of_workspace |= is_escape
        message = message if reason in message else f"{message} ({reason})"
        self._reporter.denied(reason, ran.name, Attention(reason, message) if is_escape else None)

    async def _host_tool(self, tool: Tool, ran: Ran, id: str) -> Ran:
        ran.name, ran.origin = tool.name, "host"
        if tool.needs_approval:
            reply = await self._reporter.permit(tool.permission(ran.input, id), tool.name)
            if isinstance(reply, Deny):
                raise AgentError(f"The user did not allow this call. {reply.reason}".strip())
        ran.value = await tool.call(ran.input)
        ran.document = f"From {tool.name}({msgspec.json.encode(ran.input).decode()}): {ran.text}"
        return ran

    def _trace(self, ran: Ran, seconds: float, failures: int) -> None:
        done, output = ran.execution, ran.text if ran.value is None else ran.value
        ended = (
            {"exitCode": done.exit_code, "timedOut": done.timed_out, "truncated": done.truncated}
            if done
            else {}
        )
        if done and ran.origin == "script":
            output = {"stdout": ran.text, "stderr": done.stderr, **ended}
        self._reporter.trace(
            "tool_call",
            toolName=ran.name,
            toolOk=ran.ok,
            toolInput=ran.input,
            **({"toolOutput": output} if ran.ok else {"toolError": ran.error}),
            **ended,
            durationMs=round(seconds * 1000),
            outputBytes=len(ran.text.encode(errors="replace")),
            fixIteration=failures,
        )


def name_of(action: Action) -> str:
    return action.name if isinstance(action, CallTool) else NAMES[type(action)]


def input_of(action: msgspec.Struct) -> dict[str, object]:
    """What was given, less what was left at its default."""
    if isinstance(action, CallTool):
        return action.input
    fields = ((one, getattr(action, one.name)) for one in msgspec.structs.fields(action))
    given = {
        one.encode_name: value for one, value in fields if one.required or (value and value != one.default)
    }
    return msgspec.to_builtins(given)  # type: ignore[no-any-return]
