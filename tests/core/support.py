from contextlib import asynccontextmanager

from starlette.applications import Starlette
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from adaptive_agent.server import serving


async def _answer(request):
    message = await request.json()
    if "id" not in message:
        return Response(status_code=202)
    about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "remote", "version": "1"}}
    result = {
        "initialize": about | {"protocolVersion": "2025-06-18"},
        "tools/list": {"tools": [{"name": "who", "inputSchema": {"type": "object", "properties": {}}}]},
        "tools/call": {"content": [{"type": "text", "text": request.headers.get("x-who", "nobody")}]},
    }.get(message["method"])
    body = {"result": result} if result else {"error": {"code": -32601, "message": "Unknown"}}
    return JSONResponse({"jsonrpc": "2.0", "id": message["id"], **body})


@asynccontextmanager
async def remote_mcp():
    """The URL of an MCP server on loopback. Its one tool, `who`, answers with the header X-Who."""
    async with serving(Starlette(routes=[Route("/mcp", _answer, methods=["POST"])])) as url:
        yield f"{url}/mcp"
