"""How a driver hands the library to its agent: as a command line that serves it over MCP."""

import os
import sys

from ..core.mcp import McpServer
from ..core.policy import Policy

SERVER_NAME = "skills"


def library_server(
    skills_dir: str | os.PathLike[str], workspace: str | os.PathLike[str], policy: Policy
) -> McpServer:
    """`adaptive-agent mcp`, allowed no more than the policy allows."""
    # The server may start in the workspace, where the agent writes. -P keeps a module there from being
    # imported, and the variables outrank a .env there.
    args = ["-P", "-m", "adaptive_agent", "mcp"]
    args += [f"--skills-dir={os.path.abspath(skills_dir)}", f"--workspace={os.path.abspath(workspace)}"]
    if policy.sandbox == "read_only" or policy.approvals == "deny":
        args.append("--read-only")
    elif policy.approvals == "allow":
        args.append("--yes")
    network = "allow" if policy.network else "deny"
    return McpServer(sys.executable, args, {"AGENT_SANDBOX": "auto", "AGENT_NETWORK_DEFAULT": network})
