"""A policy in Codex's terms. Pure.

Codex runs an approved action outside its sandbox if need be. So a sandbox that the host asked for is
held by never offering such an approval, and asking about each action gives no hard sandbox.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ...core.errors import Unsupported
from ...core.policy import Policy

# Only MCP tools, which run outside the sandbox in any case, may ask.
_NEVER_ESCAPE = {"granular": {"mcp_elicitations": True, "rules": False, "sandbox_approval": False}}

_READER, _WRITER = "isolated_reader", "isolated_writer"
_SYSTEM = ("/bin", "/sbin", "/usr", "/etc", "/lib", "/lib64", "/nix/store")  # what ":minimal" stands for

SERVER_OVERRIDES = (
    "thread_unload_delay_secs=0",  # our pool decides how long a thread stays loaded
    "tools.update_plan.enabled=true",
    "features.default_mode_request_user_input=true",
    "suppress_unstable_features_warning=true",
)


def check(policy: Policy) -> None:
    if policy.sandbox == "full_access" and policy.network is False:
        raise Unsupported("Codex blocks the network with its sandbox, so not with full_access.")
    if policy.approvals == "ask" and policy.sandbox != "read_only" and _confined(policy):
        raise Unsupported(
            "Codex lets an approved action leave its sandbox, so it cannot both ask about each action and "
            "hold a sandbox or block the network. Leave out approvals='ask', or the restriction."
        )


def turn_settings(policy: Policy, scratch: str, *, planning: bool) -> dict[str, Any]:
    """Sent with every turn, as a thread keeps whatever its last turn had."""
    confined, network = _confined(policy), bool(policy.network)
    sandbox: dict[str, Any]
    if planning or _reads_only(policy):
        sandbox = {"type": "readOnly", "networkAccess": network}
    elif policy.sandbox == "full_access":
        sandbox = {"type": "dangerFullAccess"}
    else:
        sandbox = {"type": "workspaceWrite", "networkAccess": network, "writableRoots": [scratch]}
        sandbox |= {"excludeSlashTmp": True, "excludeTmpdirEnvVar": True}  # other people's files are there
    asks = not (planning or confined or policy.approvals == "allow")
    limits: dict[str, Any] = {"sandboxPolicy": sandbox}
    if policy.isolated:  # a sandbox policy would take the place of the profile, and let it read everything
        limits = {"permissions": _READER if sandbox["type"] == "readOnly" else _WRITER}
    return limits | {"approvalPolicy": "untrusted" if asks else _NEVER_ESCAPE, "approvalsReviewer": "user"}


def isolation(
    policy: Policy, workspace: Path, scratch: str, readable: Sequence[str], secret: Sequence[str]
) -> dict[str, Any]:
    """A thread's settings under which its commands see the system, `readable` and their own folders."""
    config: dict[str, Any] = {
        "default_permissions": _READER,
        "shell_environment_policy.ignore_default_excludes": False,  # names with KEY, SECRET or TOKEN
        "shell_environment_policy.exclude": list(secret),
        "features.shell_snapshot": False,  # it would bring those variables back
        "features.memories": False,  # they are drawn from every thread in Codex's home
        "projects": {str(workspace): {"trust_level": "untrusted"}},  # its settings could start programs
    }
    for name, access in ((_READER, "read"), (_WRITER, "write")):
        folders = dict.fromkeys((":minimal", *readable), "read") | {str(workspace): access, scratch: access}
        config[f"permissions.{name}"] = {"filesystem": folders, "network": {"enabled": bool(policy.network)}}
    return config


def require_unreadable(private: Sequence[Path], readable: Sequence[str]) -> None:
    """What lies beside such a folder, such as other users' workspaces, would be readable too."""
    for folder in private:
        if root := next((one for one in (*_SYSTEM, *readable) if folder.is_relative_to(one)), None):
            raise Unsupported(f"Every isolated agent can read {root}, so {folder} must lie elsewhere.")


def _reads_only(policy: Policy) -> bool:
    return policy.sandbox == "read_only" or (_confined(policy) and policy.approvals == "deny")


def _confined(policy: Policy) -> bool:
    return (
        policy.sandbox in ("read_only", "workspace_write") or policy.network is False or bool(policy.isolated)
    )
