"""An MCP server to hand to an agent."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field


@dataclass(frozen=True)
class McpServer:
    """A `command` that speaks MCP on its standard input and output, or a `url` that speaks it over HTTP."""

    command: str = ""
    args: Sequence[str] = ()
    env: Mapping[str, str] = field(default_factory=dict, repr=False)  # often holds a key
    _: KW_ONLY
    url: str = ""
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        if bool(self.command) == bool(self.url):
            raise ValueError("An McpServer takes either a command or a url.")
        if self.url and not self.url.startswith(("http://", "https://")):
            raise ValueError("An MCP server's url must begin with http:// or https://.")
        if (self.args or self.env) if self.url else self.headers:
            raise ValueError("args and env go with a command, and headers with a url.")


def check_servers(servers: Mapping[str, McpServer]) -> None:
    if not isinstance(servers, Mapping) or not all(isinstance(one, McpServer) for one in servers.values()):
        raise TypeError("mcp_servers maps each name to an McpServer.")
    if not all(re.fullmatch(r"[\w-]+", name, re.ASCII) for name in servers):
        raise ValueError("An MCP server's name may hold only letters, digits, '_' and '-'.")
