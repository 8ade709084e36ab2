"""What one call may set, how two such settings combine, and whether a driver can honour them."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypedDict, cast

from .budget import Budget
from .content import File, Image
from .errors import Unsupported
from .gate import DecisionHandler
from .log import Buffer
from .mcp import McpServer, check_servers
from .policy import Capabilities, Policy
from .tools import ClientTool, Tool
from .wire import well_formed

GivenTool = Callable[..., Any] | Tool | ClientTool


class RunOptions(TypedDict, total=False):
    """What one call may set. A value given here beats the agent's, or adds to it; None leaves it."""

    session: str | None
    fork: str | None  # start `session` as a copy of this one
    stream: bool | None
    policy: Policy | None
    workspace: str | os.PathLike[str] | None
    on_decision: DecisionHandler | None
    buffer: Buffer | None
    output_schema: Mapping[str, Any] | type | None
    context: str | None
    tools: Sequence[GivenTool] | None
    mcp_servers: Mapping[str, McpServer] | None
    images: Sequence[Image | str | os.PathLike[str]] | None
    files: Sequence[File | str | os.PathLike[str]] | None
    model: str | None
    effort: str | None
    instructions: str | None
    env: Mapping[str, str] | None
    budget: Budget | None
    timeout: float | None  # seconds
    skills_dir: str | os.PathLike[str] | None  # where the builder finds and saves skills in this run


# Option: the capability that it needs, and what a driver without it cannot do.
_NEEDS = {
    "session": ("resume", "continue a session"),
    "fork": ("fork", "fork a session"),
    "output_schema": ("typed_output", "give typed output"),
    "tools": ("host_tools", "call the host's tools"),
    "mcp_servers": ("host_tools", "call the host's MCP servers"),
    "images": ("images", "take images"),
    "model": ("model_choice", "change its model for one call"),
    "effort": ("effort", "change its effort for one call"),
    "instructions": ("instructions", "take instructions for one call"),
    "env": ("environment", "take an environment for one call"),
}
_LISTS = ("tools", "images", "files")


def combined(base: RunOptions, more: RunOptions) -> RunOptions:
    """Texts, lists, mappings, policies and budgets add up. Of any other option, `more` is taken."""
    whole: dict[str, Any] = dict(base)
    for name, value in cast(dict[str, Any], more).items():
        if value is None:
            continue
        if not (before := whole.get(name)):
            whole[name] = value
        elif name in ("context", "instructions"):
            whole[name] = f"{before}\n\n{value}" if value else before
        elif name in _LISTS:
            whole[name] = [*before, *value]
        elif name in ("mcp_servers", "env"):
            whole[name] = {**before, **value}
        else:
            whole[name] = before.merged(value) if name in ("policy", "budget") else value
    return cast(RunOptions, whole)


def validate(options: RunOptions) -> None:
    if unknown := options.keys() - RunOptions.__optional_keys__:
        raise TypeError(f"Unknown run option: {', '.join(sorted(unknown))}")
    for key in (options.get("session"), options.get("fork")):
        if key is not None and (not isinstance(key, str) or not key or key != well_formed(key)):
            raise ValueError("A session key must be a string of valid text, and not empty.")
    for name in _LISTS:
        if not isinstance(given := options.get(name), Sequence | None) or isinstance(given, str | bytes):
            raise TypeError(f"{name} takes a list.")
    for name in ("model", "effort"):
        word = options.get(name)
        if word is not None and not (isinstance(word, str) and word.isprintable() and word[:1] not in "- "):
            raise ValueError(f"{name} must be a name, not {word!r}.")
    if not isinstance(options.get("instructions"), str | None):
        raise TypeError("instructions takes a string.")
    if not isinstance(options.get("budget"), Budget | None):
        raise TypeError("budget takes a Budget, such as Budget(tokens=100_000).")
    if (seconds := options.get("timeout")) is not None and not 0 < seconds < float("inf"):
        raise ValueError("timeout must be a number of seconds above zero.")
    check_servers(options.get("mcp_servers") or {})
    check_environment(options.get("env") or {})


def check_environment(env: Mapping[str, str]) -> None:
    if not all(isinstance(word, str) and "\0" not in word for word in (*env, *env.values())):
        raise TypeError("env takes strings with no NUL in them.")
    if not all(name and "=" not in name for name in env):
        raise ValueError("A name in env is empty or has '=' in it.")


def require_supported(options: RunOptions, can: Capabilities, driver: str) -> None:
    for name, (capability, what) in _NEEDS.items():
        given = options.get(name)
        if (given is not None if name == "output_schema" else given) and not getattr(can, capability):
            raise Unsupported(f"The {driver} driver cannot {what}.")
    if budget := options.get("budget"):
        budget.require_enforceable(can, driver)
