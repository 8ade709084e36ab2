"""The options of a run: the host's, the caller's, and as much of the request as the host lets count."""

from __future__ import annotations

from collections.abc import Sequence

from ..agui.request import ChatRequest
from ..core.agent import Agent, RunOptions
from ..core.content import File
from ..core.errors import Unsupported
from ..core.options import combined
from ..core.policy import Policy
from ..core.tools import ClientTool
from .access import Caller
from .errors import HttpError
from .libraries import library_of
from .options import Config
from .schemas import require_bounded

_MOST_TOOLS = 128
_MOST_NAMED = 20


def policy_for(agent: Agent, config: Config, caller: Caller) -> Policy:
    """Identified callers are isolated wherever that only narrows what a confined agent may read."""
    policy, can = (
        agent.policy.merged(config.run_options.get("policy")).merged(caller.policy),
        agent.capabilities,
    )
    confined = policy.sandbox is not None or policy.network is False or "full_access" not in can.sandboxes
    if config.identify and policy.isolated is None and can.isolates and confined:
        isolated = policy.merged(Policy(isolated=True))
        try:
            agent.check(policy=isolated)
        except Unsupported:
            return policy
        return isolated
    return policy


def exposure(agent: Agent, config: Config) -> str | None:
    """What a host of several users must be told at start, if anything."""
    if config.identify is None or policy_for(agent, config, Caller("")).isolated:
        return None
    advice = "Set Policy(isolated=True)." if agent.capabilities.isolates else "This driver cannot prevent it."
    return (
        f"Callers are not kept apart: {agent.driver.name} may read other callers' files and transcripts, "
        f"and its provider's key. {advice}"
    )


def granted(agent: Agent, config: Config, caller: Caller, asked: ChatRequest) -> tuple[RunOptions, list[str]]:
    """The options, and a notice for each part of the request that is not acted on."""
    own = RunOptions(
        workspace=caller.workspace, env=caller.env, instructions=caller.instructions, budget=caller.budget
    )
    options = combined(config.run_options, own)
    options.setdefault("stream", True)
    if caller.id and (library := library_of(caller, agent, config)):
        options["skills_dir"] = library
    options["policy"] = policy_for(agent, config, caller)
    notices = [f"The server does not act on: {_named(asked.ignored)}."] if asked.ignored else []
    schema = asked.output_schema
    if schema is not None and options.get("output_schema") is not None:
        schema = None
        notices.append("The server has an output schema of its own, and uses that one.")
    require_bounded(schema)
    _require_uploadable(asked.files, config)
    wanted = RunOptions(
        context=asked.context,
        fork=asked.fork and caller.scoped(asked.fork),
        output_schema=schema,
        images=asked.images,
        files=asked.files,
        model=_chosen("model", asked.model, config.models, notices),
        effort=_chosen("effort", asked.effort, config.efforts, notices),
        tools=_usable(agent, options, asked.tools, notices),
    )
    # An AG-UI client has to name a thread, even to an agent that remembers nothing.
    if asked.session is not None and (asked.run_id is None or agent.capabilities.resume):
        wanted["session"] = caller.scoped(asked.session)
    return combined(options, wanted), notices


def _require_uploadable(files: Sequence[File], config: Config) -> None:
    """A file that comes with a prompt is an upload by another road, so the same rules hold."""
    if files and not config.files:
        raise Unsupported("This server takes no files.")
    for file in files:
        if file.name.startswith("."):
            raise Unsupported("A name that begins with a dot may hold settings. Rename the file.")
        if len(file.data) > config.max_upload_bytes:
            raise HttpError(413, "too_large", f"A file may hold at most {config.max_upload_bytes:,} bytes.")


def _chosen(what: str, asked: object, listed: Sequence[str], notices: list[str]) -> str | None:
    if asked is None:
        return None
    if not listed:
        notices.append(f"The server offers no choice of {what}, so it uses its own.")
        return None
    if not isinstance(asked, str) or asked not in listed:
        raise Unsupported(f"The {what} must be one of: {', '.join(listed)}.")
    return asked


def _usable(
    agent: Agent, options: RunOptions, tools: Sequence[ClientTool], notices: list[str]
) -> list[ClientTool]:
    """A page sends its tools with every request, so one that cannot be offered does not fail the run."""
    usable: list[ClientTool] = []
    owned = getattr(agent.driver, "owns_tool_name", lambda name: False)
    for tool in tools[:_MOST_TOOLS]:
        try:
            if owned(tool.name):
                raise ValueError(f"The agent cannot take another tool named {tool.name[:80]}.")
            agent.check(tools=[*(options.get("tools") or ()), *usable, tool])
            usable.append(tool)
        except ValueError as fault:
            notices.append(f"A front-end tool is not offered to the agent. {fault}")
        except Unsupported as fault:
            notices.append(f"No front-end tool is offered to the agent. {fault}")
            return []
    if len(tools) > _MOST_TOOLS:
        notices.append(f"Only the first {_MOST_TOOLS} front-end tools are offered to the agent.")
    return usable


def _named(fields: Sequence[str]) -> str:
    more = [f"and {len(fields) - _MOST_NAMED} more"] if len(fields) > _MOST_NAMED else []
    return ", ".join([*(name[:80] for name in fields[:_MOST_NAMED]), *more])
