"""The message that opens a turn: the request, and the little that the model should know beside it."""

from __future__ import annotations

import asyncio
import json
from itertools import islice

from ..skills import Match
from ..workspace import Stage, WorkspaceError
from .conversation import excerpt
from .hints import code_hint
from .named_files import named_files, some_files
from .tools import registry
from .tools.docs import documents
from .work import Work

PROFILED_FILES = 5
_LISTED_FILES = 20
_OFFERED_TOOLS = 3
_TOOL_LINE_BYTES = 280
_SHARED_WORDS = 3  # fewer than this, and a document is likely to match by chance


async def brief(work: Work) -> str:
    turn = work.turn
    parts = [await describe_files(work, turn.prompt)]
    if not parts[0] and not work.conversation.messages:
        parts = [await _survey(work)]
    parts += [await _tools(work), await asyncio.to_thread(_docs, work)]
    parts += [f"Background from the application:\n{turn.context}" if turn.context else "", turn.prompt]
    parts.append(await asyncio.to_thread(code_hint, list(work.evidence.profiles), turn.prompt, work.stage))
    if turn.output_schema is not None:
        schema = json.dumps(dict(turn.output_schema), ensure_ascii=False)
        parts.append(f"The text of your final answer must be only JSON that fits this schema: {schema}")
    if turn.policy.plan_review:
        parts.append("Begin with a plan action. The user reviews it before anything runs.")
    return "\n\n".join(filter(None, parts))


async def describe_files(work: Work, text: str) -> str:
    """Profiles of the files that `text` names and that this turn has not described yet."""
    named = await asyncio.to_thread(named_files, text, work.stage)
    return await _describe(work, [path for path in named if path not in work.evidence.profiles])


async def _describe(work: Work, paths: list[str]) -> str:
    paths = paths[:PROFILED_FILES]
    for path in paths:
        work.evidence.profiles[path], notes = await asyncio.to_thread(profile_of, work.stage, path)
        work.conversation.files.append(path)
        for note in notes:
            await work.warn(note)
    return "\n".join(work.evidence.profiles[path] for path in paths)


def profile_of(stage: Stage, path: str) -> tuple[str, tuple[str, ...]]:
    """The file in brief, and the notes that the user should see as well."""
    from ..tables import TableError, profile

    try:
        found = profile(stage.locate(path), name=path)
    except (TableError, WorkspaceError, OSError) as error:
        return f"{path} cannot be profiled: {error}", (str(error),)
    return found.brief(), tuple(found.notes)


async def _survey(work: Work) -> str:
    paths = await asyncio.to_thread(lambda: list(islice(some_files(work.stage), _LISTED_FILES + 1)))
    more = " and more (use listFiles)" if len(paths) > _LISTED_FILES else ""
    listing = excerpt(", ".join(paths[:_LISTED_FILES]), 800)
    return f"Files in the workspace: {listing}{more}" if paths else "The workspace has no files."


async def _tools(work: Work) -> str:
    matches = await registry.search(work, work.turn.prompt, _OFFERED_TOOLS)
    lines = [_tool_line(match) for match in matches]
    others = [name for name in work.host_tools if all(name != match.name for match in matches)]
    if others and not work.conversation.messages:
        lines.append(f"- also (see listTools): {excerpt(', '.join(others), 400)}")
    return "\n".join(["Tools that you can call, if one fits:", *lines]) if lines else ""


def _tool_line(match: Match) -> str:
    line = f"- {match.name}({', '.join(match.inputs)}): {' '.join(match.description.split())}"
    return line.encode()[:_TOOL_LINE_BYTES].decode(errors="ignore")


def _docs(work: Work) -> str:
    if not (found := list(documents(work.options.docs_dir))):
        return ""
    from ..skills.words import rank, terms

    query = work.turn.prompt
    wanted = {term for term in terms(query) if not term.isdigit()}
    names = [
        found[index][0]
        for index, _ in rank(query, [text for _, text in found])[:3]
        if len(wanted.intersection(terms(found[index][1]))) >= _SHARED_WORDS
    ]
    return f"Docs that may apply (read them with searchDocs): {', '.join(names)}" if names else ""
