"""A policy as Claude Code's flags. Pure.

Its own shell sandbox needs programs that it does not ship, so a restriction is held by taking tools
away: `--restricted` drops those that run code, confines the file tools, and ignores settings files.
"""

import json

from ...core.driver import Turn
from ...core.errors import Unsupported
from ...core.policy import Policy

_WIRE = "-p --verbose --input-format stream-json --output-format stream-json --include-partial-messages"
_READING = ["Read", "Glob", "Grep", "AskUserQuestion"]
_SHELLS = ["Bash", "PowerShell"]
_EFFORTS = ("low", "medium", "high", "xhigh", "max")
_WRITING = ["Write", "Edit", "NotebookEdit"]


def check(policy: Policy) -> None:
    if policy.sandbox == "full_access" and policy.network is False:
        raise Unsupported("Claude Code cannot block the network with full_access.")
    if policy.sandbox == "read_only" and policy.plan_review:
        raise Unsupported("Claude Code writes its plan to a file, so it cannot plan with read_only.")


def arguments(policy: Policy) -> list[str]:
    words = [*_WIRE.split(), "--replay-user-messages", "--permission-prompt-tool", "stdio"]
    words += ["--permission-mode", mode(policy)]
    if policy.sandbox in ("read_only", "workspace_write") or policy.network is False or policy.isolated:
        tools = list(_READING)
        if policy.sandbox != "read_only":
            tools += [*_WRITING, "ExitPlanMode"]
        if policy.network:
            tools += ["WebFetch", "WebSearch"]
        words += ["--restricted", "--strict-mcp-config", f"--tools={','.join(tools)}"]
    return [*words, "--settings", json.dumps(_overrides(policy))]


def call_arguments(turn: Turn) -> list[str]:
    """For what one call sets."""
    words = []
    if turn.effort is not None:
        if turn.effort not in _EFFORTS:  # it would go on with its default
            raise Unsupported(f"Claude Code's effort is one of {', '.join(_EFFORTS)}, not {turn.effort!r}.")
        words.append(f"--effort={turn.effort}")
    if turn.instructions:  # or it would use the system prompt that the session began with
        words.append("--system-prompt-snapshot=off")
    if (cap := cost_cap(turn)) is not None:
        words.append(f"--max-budget-usd={cap:.9f}")
    return words


def cost_cap(turn: Turn) -> float | None:
    """Claude Code tells its cost only at the end, so it has to hold this cap itself."""
    return None if turn.budget.price else turn.budget.cost_usd


def variables(policy: Policy) -> dict[str, str]:
    env = {"CLAUDE_CODE_ENABLE_TODO_TOOLS": "1"}  # with newer models it keeps no list of steps otherwise
    if policy.isolated:  # these files are read by the program itself, and not by a confined tool
        env |= {"CLAUDE_CODE_DISABLE_CLAUDE_MDS": "1", "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1"}
    return env


def _overrides(policy: Policy) -> dict[str, object]:
    # Otherwise, in plan mode, a model's safety check approves commands in the host's stead.
    overrides: dict[str, object] = {"useAutoModeDuringPlan": False}
    # An "ask" rule beats any "allow" rule in the user's or the workspace's settings.
    if policy.approvals in ("ask", "deny"):
        overrides["permissions"] = {"ask": [*_SHELLS, "mcp__*", *_WRITING]}
    elif policy.plan_review:  # plan mode holds back edits and MCP calls, but not an allowed command
        overrides["permissions"] = {"ask": _SHELLS}
    return overrides


def mode(policy: Policy) -> str:
    return "plan" if policy.plan_review else "default"
