"""An MCP server with one tool, `echo`, which answers with $ECHO_PREFIX and its text."""

import json
import os
import sys

TOOL = {
    "name": "echo",
    "description": "Repeats a text",
    "inputSchema": {"type": "object", "properties": {"text": {"type": "string"}}},
}

for line in sys.stdin:
    request = json.loads(line)
    params, result = request.get("params", {}), {}
    if request.get("method") == "initialize":
        result = {
            "protocolVersion": params["protocolVersion"],
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "echo", "version": "1"},
        }
    elif request.get("method") == "tools/list":
        result = {"tools": [TOOL]}
    elif request.get("method") == "tools/call":
        text = os.environ.get("ECHO_PREFIX", "") + params["arguments"]["text"]
        result = {"content": [{"type": "text", "text": text}]}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
