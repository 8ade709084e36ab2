"""A scripted model on loopback that speaks OpenAI Responses and Anthropic Messages.

`model.script(reply, ...)` returns a marker to put in a prompt. Each request takes the next reply of the
last marker in it, and the final reply repeats. A reply is `{"status": 401}`, a list of blocks, or a
function from the request's body to either. Blocks:

    {"text": ["Hel", "lo"], "repeat": 1}
    {"think": ["hm", "m"]}
    {"tool": "Bash", "args": {...}}            with "namespace" for an MCP tool on Codex
    {"custom": "apply_patch", "input": "..."}  Responses only

A `threading.Event` among the blocks, or among a block's pieces, holds the stream until it is set.
`CUT` there drops the connection.
"""

import itertools
import json
import re
import threading
from collections import defaultdict
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_ids = itertools.count(1)
_ERROR_TYPES = {400: "invalid_request_error", 401: "authentication_error", 429: "rate_limit_error"}
_HOLD_SECONDS = 120
CUT = object()


class LoopbackModel(ThreadingHTTPServer):
    """Use it in a `with` block. `requests[marker]` holds the bodies that were answered from that script."""

    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = defaultdict(list)
        self._scripts = {}

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *exc_info):
        self.shutdown()
        self.server_close()

    def script(self, *replies):
        marker = f"[[k{next(_ids)}]]"
        self._scripts[marker] = list(replies)
        return marker

    def heard(self, marker):
        """The latest request of that script, as JSON text."""
        return json.dumps(self.requests[marker][-1], ensure_ascii=False)

    def reply_to(self, raw):
        body, markers = json.loads(raw), re.findall(r"\[\[k\d+\]\]", raw)
        # Side requests, such as for a title, carry no tools and must not use up a reply.
        if not (markers and (body.get("tools") or "additional_tools" in raw)):
            return [{"text": ["ok"]}]
        self.requests[markers[-1]].append(body)
        wanted = (body.get("text") or {}).get("format") or {}
        if wanted.get("strict") and not is_strict(wanted["schema"], top=True):
            return {"status": 400, "message": "Invalid schema for response_format"}
        replies = self._scripts[markers[-1]]
        reply = replies.pop(0) if len(replies) > 1 else replies[0]
        return reply(body) if callable(reply) else reply


def is_strict(schema, top=False):
    """OpenAI's rules: an object at the top, each object closed, each property required, each value typed."""
    named = schema.get("properties", {})
    if (top and schema.get("type") != "object") or not schema.keys() & {"type", "anyOf", "$ref"}:
        return False
    if "object" in schema.get("type", ()) and (
        schema.get("additionalProperties") is not False or set(schema.get("required", ())) != set(named)
    ):
        return False
    inner = [*named.values(), *schema.get("$defs", {}).values(), *schema.get("anyOf", ())]
    return all(map(is_strict, inner + ([schema["items"]] if "items" in schema else [])))


class _Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def log_message(self, *args):
        pass

    def handle(self):
        with suppress(ConnectionError):  # the agent was interrupted
            super().handle()

    def do_GET(self):
        self._send_json(404, {})

    do_HEAD = do_GET

    def do_POST(self):
        raw = self.rfile.read(int(self.headers.get("content-length", 0))).decode()
        endpoint = self.path.split("?")[0].rsplit("/", 1)[-1]
        if endpoint == "count_tokens":
            return self._send_json(200, {"input_tokens": 100})
        if endpoint not in ("responses", "messages") or not raw.endswith("}"):
            return self._send_json(404, {})
        reply = self.server.reply_to(raw)
        if isinstance(reply, dict):
            status = reply["status"]
            error = {"type": _ERROR_TYPES.get(status, "api_error")}
            error["message"] = reply.get("message", f"scripted {status}")
            return self._send_json(status, {"type": "error", "error": error})
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        events = _responses if endpoint == "responses" else _messages
        for name, data in events(reply, json.loads(raw).get("model")):
            self.wfile.write(f"event: {name}\ndata: {json.dumps({'type': name, **data})}\n\n".encode())
        return None

    def _send_json(self, status, value):
        body = json.dumps(value).encode()
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def _unheld(items):
    for item in items:
        if item is CUT:
            raise ConnectionAbortedError
        if isinstance(item, threading.Event):
            item.wait(_HOLD_SECONDS)
        else:
            yield item


def _pieces(block, key):
    return _unheld(block[key] * block.get("repeat", 1))


def _whole(block, key):
    return "".join(piece for piece in block[key] if isinstance(piece, str)) * block.get("repeat", 1)


def _chunks(text):
    return [text[start : start + 16] for start in range(0, len(text), 16)]


def _response_item(block, number):
    """The item as added, what its end adds, the name of its deltas, and their pieces."""
    if "text" in block:
        done = {"content": [{"type": "output_text", "text": _whole(block, "text")}]}
        item = {"type": "message", "role": "assistant", "content": []}
        return item, done, "output_text", _pieces(block, "text")
    if "think" in block:
        done = {"summary": [{"type": "summary_text", "text": _whole(block, "think")}]}
        return {"type": "reasoning", "summary": []}, done, "reasoning_summary_text", _pieces(block, "think")
    call = {"call_id": f"call_{number}"}
    if "custom" in block:
        item = call | {"type": "custom_tool_call", "name": block["custom"], "input": ""}
        return item, {"input": block["input"]}, "custom_tool_call_input", _chunks(block["input"])
    item = call | {"type": "function_call", "name": block["tool"], "arguments": ""}
    if "namespace" in block:
        item["namespace"] = block["namespace"]
    arguments = json.dumps(block["args"])
    return item, {"arguments": arguments}, "function_call_arguments", _chunks(arguments)


def _responses(blocks, model):
    response_id = f"resp_{next(_ids)}"
    yield "response.created", {"response": {"id": response_id, "created_at": 1, "model": model}}
    for index, block in enumerate(_unheld(blocks)):
        number = next(_ids)
        item, done, kind, pieces = _response_item(block, number)
        item["id"] = f"item_{number}"
        place = {"output_index": index, "item_id": item["id"], "content_index": 0, "summary_index": 0}
        yield "response.output_item.added", {"output_index": index, "item": item}
        for piece in pieces:
            yield f"response.{kind}.delta", place | {"delta": piece}
        yield "response.output_item.done", {"output_index": index, "item": item | done}
    usage = {
        "input_tokens": 140,
        "input_tokens_details": {"cached_tokens": 40},
        "output_tokens": 20,
        "output_tokens_details": {"reasoning_tokens": 5},
        "total_tokens": 160,
    }
    yield "response.completed", {"response": {"id": response_id, "usage": usage}}


def _message_block(block):
    if "text" in block:
        deltas = ({"type": "text_delta", "text": piece} for piece in _pieces(block, "text"))
        return {"type": "text", "text": ""}, deltas
    if "think" in block:
        deltas = ({"type": "thinking_delta", "thinking": piece} for piece in _pieces(block, "think"))
        signature = {"type": "signature_delta", "signature": "c2ln"}
        return {"type": "thinking", "thinking": "", "signature": ""}, itertools.chain(deltas, [signature])
    deltas = ({"type": "input_json_delta", "partial_json": p} for p in _chunks(json.dumps(block["args"])))
    return {"type": "tool_use", "id": f"toolu_{next(_ids)}", "name": block["tool"], "input": {}}, deltas


def _messages(blocks, model):
    usage = {"input_tokens": 100, "cache_read_input_tokens": 40, "output_tokens": 1}
    message = {"id": f"msg_{next(_ids)}", "type": "message", "role": "assistant", "model": model}
    yield "message_start", {"message": message | {"content": [], "stop_reason": None, "usage": usage}}
    stop = "end_turn"
    for index, block in enumerate(_unheld(blocks)):
        stop = "tool_use" if "tool" in block else stop
        start, deltas = _message_block(block)
        yield "content_block_start", {"index": index, "content_block": start}
        for delta in deltas:
            yield "content_block_delta", {"index": index, "delta": delta}
        yield "content_block_stop", {"index": index}
    yield "message_delta", {"delta": {"stop_reason": stop}, "usage": {"output_tokens": 20}}
    yield "message_stop", {}
