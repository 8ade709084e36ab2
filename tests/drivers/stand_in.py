"""Stands in for Cursor's print mode (on its documented shapes) or, given `acp`, for an ACP agent.

It plays the conformance moves in the file that the prompt names, and writes beside it what it has heard.
"""

import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

HOME = Path(os.environ["HOME"])
SERVERS = []


def send(**message):
    print(json.dumps(message), flush=True)


def moves(session, prompt):
    with (HOME / session).open("a") as history:
        history.write(prompt + "\n")
    script = Path(re.search(r"<(/.*?\.json)>", prompt)[1])
    script.with_suffix(".heard").write_text((HOME / session).read_text())
    return json.loads(script.read_text())


def pieces(move):
    for piece in move["pieces"]:
        yield piece
        while move["gate"] and not os.path.exists(move["gate"]):
            time.sleep(0.01)


def cursor(flags):
    session = flags[flags.index("--resume") + 1] if "--resume" in flags else f"chat-{os.getpid()}"
    (HOME / "flags.json").write_text(json.dumps(flags))

    def say(words, **more):
        content = [{"type": "text", "text": words}]
        send(type="assistant", message={"role": "assistant", "content": content}, session_id=session, **more)

    send(type="system", subtype="init", session_id=session)
    for move in moves(session, sys.stdin.read()):
        if "message" in move:
            sys.exit(move["message"])
        if "tool" in move:
            continue
        if "path" in move:
            call = {"args": {"path": move["path"], "fileText": move["text"]}}
            send(type="tool_call", subtype="started", call_id="c\n1", tool_call={"writeToolCall": call})
            if "--force" in flags:
                Path(move["path"]).write_text(move["text"])
            call["result"] = {"success" if "--force" in flags else "rejected": {"path": move["path"]}}
            send(type="tool_call", subtype="completed", call_id="c\n1", tool_call={"writeToolCall": call})
            continue
        send(type="thinking", subtype="delta", text=move["thought"])
        send(type="thinking", subtype="completed")
        for piece in pieces(move):
            say(piece, timestamp_ms=1)
        say(whole := "".join(move["pieces"]))
        send(type="result", subtype="success", is_error=False, result=whole, session_id=session)


def call_host(move):
    (server,) = SERVERS
    env = {one["name"]: one["value"] for one in server["env"]}
    params = {"name": move["tool"], "arguments": move["arguments"]}
    with subprocess.Popen(
        [server["command"], *server["args"]], env=env, stdin=-1, stdout=-1, text=True
    ) as pipe:
        print(json.dumps({"id": 1, "method": "tools/call", "params": params}), file=pipe.stdin, flush=True)
        return json.loads(pipe.stdout.readline())["result"]


def acp_prompt(session, prompt):
    def update(kind, **fields):
        send(
            method="session/update",
            params={"sessionId": session, "update": {"sessionUpdate": kind, **fields}},
        )

    for move in moves(session, prompt):
        if "message" in move:
            return {"error": {"code": -32603, "message": "Internal error", "data": move["message"]}}
        if "tool" in move:
            call = {"toolCallId": "h", "title": f"host_{move['tool']}", "rawInput": move["arguments"]}
            update("tool_call", **call, status="in_progress")
            result = call_host(move)
            with Path(re.search(r"<(/.*?)\.json>", prompt)[1] + ".heard").open("a") as heard:
                heard.write(json.dumps(result))
            update("tool_call_update", toolCallId="h", status="failed" if result["isError"] else "completed")
            continue
        if "path" in move:
            diff = {"type": "diff", "path": move["path"], "oldText": None, "newText": move["text"]}
            call = {"toolCallId": "t", "title": "Write", "kind": "edit", "content": [diff]}
            options = [
                {"kind": kind, "optionId": kind} for kind in ("allow_always", "allow_once", "reject_once")
            ]
            params = {"sessionId": session, "toolCall": call, "options": options}
            send(id=1, method="session/request_permission", params=params)
            if allowed := json.loads(input())["result"]["outcome"]["optionId"] == "allow_once":
                Path(move["path"]).write_text(move["text"])
            update("tool_call_update", toolCallId="t", status="completed" if allowed else "failed")
            continue
        update("agent_thought_chunk", content={"type": "text", "text": move["thought"]})
        for piece in pieces(move):
            update("agent_message_chunk", content={"type": "text", "text": piece})
    return {"result": {"stopReason": "end_turn"}}


def acp():
    for line in sys.stdin:
        request = json.loads(line)
        params, new = request["params"], f"session-{time.time_ns()}"
        reply = {"result": {"sessionId": new}}
        SERVERS[:] = params.get("mcpServers", SERVERS)
        if request["method"] == "initialize":
            can = {"loadSession": True, "sessionCapabilities": {"fork": {}, "close": {}}}
            can["promptCapabilities"] = {"image": True}
            reply = {"result": {"protocolVersion": 1, "agentCapabilities": can}}
        elif request["method"] == "session/load":
            replay = {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": "Old"}}
            send(method="session/update", params={"sessionId": params["sessionId"], "update": replay})
            reply = {"result": None}
        elif request["method"] == "session/fork":
            (HOME / new).write_text((HOME / params["sessionId"]).read_text())
        elif request["method"] == "session/prompt":
            words = "\n".join(block.get("text") or block["data"] for block in params["prompt"])
            reply = acp_prompt(params["sessionId"], words)
        if "id" in request:
            send(id=request["id"], **reply)


acp() if sys.argv[1] == "acp" else cursor(sys.argv[1:])
