"""The message that opens a turn: the request, and what the model should know beside it."""

from __future__ import annotations

import json
from itertools import islice
from pathlib import Path

from .. import tables
from ..core.driver import Turn
from ..skills import Match
from ..workspace import Stage, WorkspaceError
from ..workspace.offload import offload
from .caller import Caller
from .history import excerpt
from .ledger import Ledger
from .named_files import absent_files, named_files, some_files
from .reporter import Reporter
from .tools.docs import documents
from .tools.registry import Registry

PROFILED_FILES = 5
_LISTED_FILES = 40
_OUTLINED_FILES = 12
_OFFERED_TOOLS = 3
_TOOL_LINE_BYTES = 280
_SHARED_WORDS = 3  # fewer than this, and a document is likely to match by chance


class Briefing:
    def __init__(
        self,
        stage: Stage,
        registry: Registry,
        docs_dir: Path | None,
        caller: Caller,
        ledger: Ledger,
        reporter: Reporter,
    ) -> None:
        self._stage, self._registry, self._docs_dir = stage, registry, docs_dir
        self._caller, self._ledger, self._reporter = caller, ledger, reporter

    async def open(self, turn: Turn, *, is_first: bool) -> str:
        dialect, stage = self._caller.dialect, self._stage
        self._ledger.given += filter(None, [turn.context, turn.prompt])
        parts = [await self._describe(turn.prompt, turn.files)]
        if is_first and (dialect.is_native or not parts[0]):
            room = self._caller.result_chars // 6
            parts.append(await offload(overview, stage, list(self._ledger.profiles), room))
        parts += [await self._tools(turn.prompt, is_first), await offload(_docs, self._docs_dir, turn.prompt)]
        parts += [f"Background from the application:\n{turn.context}" if turn.context else "", turn.prompt]
        writes = any(map(tables.is_table_name, await offload(absent_files, turn.prompt, stage)))
        parts.append(dialect.reminder(self._ledger.profiles.values(), writes))
        if turn.output_schema is not None:
            schema = json.dumps(dict(turn.output_schema), ensure_ascii=False)
            parts.append(f"The text of your final answer must be only JSON that fits this schema: {schema}")
        if turn.policy.plan_review:
            parts.append("Begin with a plan. The user reviews it before anything runs.")
        return "\n\n".join(filter(None, parts))

    async def hear(self, words: str) -> str:
        """Take in what the user adds. It may name further files."""
        self._ledger.given.append(words)
        return "\n\n".join(filter(None, [await self._describe(words), words]))

    async def _describe(self, text: str, attached: tuple[str, ...] = ()) -> str:
        """Profiles of the files that `text` names and that this turn has not described yet."""
        named = dict.fromkeys([*attached, *await offload(named_files, text, self._stage)])
        lines = []
        for path in [path for path in named if path not in self._ledger.profiles][:PROFILED_FILES]:
            found = await offload(profile_of, self._stage, path)
            await self._reporter.warn(*(f"{path}: {note.text}" for note in found.remarks))
            told = self._ledger.profiles[path] = self._caller.dialect.relevant(found, text)
            lines.append(self._caller.dialect.brief(told))
        return "\n".join(lines)

    async def _tools(self, request: str, is_first: bool) -> str:
        hosts, is_native = self._registry.hosts, self._caller.dialect.is_native
        matches = await self._registry.search(request, _OFFERED_TOOLS)
        lines = [_tool_line(match) for match in matches if not (is_native and match.name in hosts)]
        others = [name for name in hosts if all(name != match.name for match in matches)]
        if others and is_first and not is_native:
            lines.append(f"- also (see listTools): {excerpt(', '.join(others), 400)}")
        return "\n".join(["Tools that you can call, if one fits:", *lines]) if lines else ""


def profile_of(stage: Stage, path: str) -> tables.Profile:
    """A file that cannot be read has that as its one note."""
    from ..tables.readings import Note

    try:
        return tables.profile(stage.locate(path), name=path)
    except (tables.TableError, WorkspaceError, OSError) as error:
        return tables.Profile(
            path, "cannot be profiled", (Note("unreadable", str(error).removeprefix(f"{path}: ")),)
        )


def overview(stage: Stage, described: list[str], room: int) -> str:
    """The nearest files, with the size and columns of as many tables as `room` characters allow."""
    paths = list(islice((path for path in some_files(stage) if path not in described), _LISTED_FILES + 1))
    if not paths:
        return "" if described else "The workspace has no files."
    lines, listed = [], paths[:_LISTED_FILES]
    room -= len(", ".join(listed))
    for path in list(filter(tables.is_table_name, listed))[:_OUTLINED_FILES] if not described else ():
        found = profile_of(stage, path)
        line = excerpt(f"{path}: {found.summary}; {', '.join(column.name for column in found.columns)}", 400)
        if (room := room - len(line)) < 0:
            break
        lines += [line.removesuffix("; ")]
    more = " and more (use listFiles)" if len(paths) > _LISTED_FILES else ""
    heading = f"{'Other files' if described else 'Files'} in the workspace"
    return "\n".join([f"{heading}: {excerpt(', '.join(listed), 1500)}{more}", *lines])


def _tool_line(match: Match) -> str:
    line = f"- {match.name}({', '.join(match.inputs)}): {' '.join(match.description.split())}"
    return line.encode()[:_TOOL_LINE_BYTES].decode(errors="ignore")


def _docs(folder: Path | None, query: str) -> str:
    if not (found := list(documents(folder))):
        return ""
    from ..skills.words import rank, terms

    wanted = {term for term in terms(query) if not term.isdigit()}
    names = [
        found[index][0]
        for index, _ in rank(query, [text for _, text in found])[:3]
        if len(wanted.intersection(terms(found[index][1]))) >= _SHARED_WORDS
    ]
    return f"Docs that may apply (read them with searchDocs): {', '.join(names)}" if names else ""
