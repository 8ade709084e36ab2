"""A policy as Claude Code's flags. Pure.

Its own shell sandbox needs programs that it does not ship, so a restriction is held by taking tools
away: `--restricted` drops those that run code, confines the file tools, and ignores settings files.
"""

import json

from ...core.errors import Unsupported
from ...core.policy import Policy

_WIRE = "-p --verbose --input-format stream-json --output-format stream-json --include-partial-messages"
_READING = ["Read", "Glob", "Grep", "AskUserQuestion"]
_WRITING = ["Write", "Edit", "NotebookEdit"]


def check(policy: Policy) -> None:
    if policy.sandbox == "full_access" and policy.network is False:
        raise Unsupported("Claude Code cannot block the network with full_access.")
    if policy.sandbox == "read_only" and policy.plan_review:
        raise Unsupported("Claude Code writes its plan to a file, so it cannot plan with read_only.")


def arguments(policy: Policy) -> list[str]:
    words = [*_WIRE.split(), "--replay-user-messages", "--permission-prompt-tool", "stdio"]
    words += ["--permission-mode", mode(policy)]
    if policy.sandbox in ("read_only", "workspace_write") or policy.network is False:
        tools = list(_READING)
        if policy.sandbox != "read_only":
            tools += [*_WRITING, "ExitPlanMode"]
        if policy.network:
            tools += ["WebFetch", "WebSearch"]
        words += ["--restricted", "--strict-mcp-config", f"--tools={','.join(tools)}"]
    return [*words, "--settings", json.dumps(_overrides(policy))]


def _overrides(policy: Policy) -> dict[str, object]:
    # Otherwise, in plan mode, a model's safety check approves commands in the host's stead.
    overrides: dict[str, object] = {"useAutoModeDuringPlan": False}
    # An "ask" rule beats any "allow" rule in the user's or the workspace's settings.
    if policy.approvals in ("ask", "deny"):
        overrides["permissions"] = {"ask": ["Bash", "mcp__*", *_WRITING]}
    elif policy.plan_review:  # plan mode holds back edits and MCP calls, but not an allowed command
        overrides["permissions"] = {"ask": ["Bash"]}
    return overrides


def mode(policy: Policy) -> str:
    return "plan" if policy.plan_review else "default"
