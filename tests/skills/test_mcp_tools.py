import os
import signal
import sys

import pytest

from adaptive_agent import McpServer
from adaptive_agent.core.mcp_tools import connect
from adaptive_agent.core.tools import ToolError

# Written without the SDK, which takes over a second to import at each start.
SERVER = """
import json, os, sys
for line in sys.stdin:
    request = json.loads(line)
    if "id" not in request:
        continue
    params = request.get("params", {})
    if params.get("arguments", {}).get("crash"):
        print("called", file=open(sys.argv[1], "a"), flush=True)
        os._exit(1)
    result = {
        "initialize": {
            "protocolVersion": params.get("protocolVersion"),
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "s", "version": "1"},
        },
        "tools/list": {"tools": [{"name": "pid", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": str(os.getpid())}]},
    }.get(request["method"])
    reply = {"result": result} if result else {"error": {"code": -32601, "message": "Unknown method"}}
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
"""


async def test_a_server_that_dies_is_started_again_and_no_call_is_repeated(tmp_path):
    server = McpServer(sys.executable, ["-IS", "-c", SERVER, str(tmp_path / "calls")])
    async with connect({"s": server}) as [tool]:
        first = await tool.call({})
        assert await tool.call({}) == first
        os.kill(int(first), signal.SIGKILL)
        second = await tool.call({})
        with pytest.raises(ToolError, match="server s failed"):
            await tool.call({"crash": True})
        third = await tool.call({})
    assert len({first, second, third}) == 3
    assert (tmp_path / "calls").read_text() == "called\n"
    with pytest.raises(ProcessLookupError):
        os.kill(int(third), 0)
