"""Claude Code's stream-json messages, as events. Pure.

Each block comes twice, as deltas and then whole. The deltas grow an item and the whole block ends it.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

from msgspec import structs

from ...core import events as e
from ...core.changes import Change
from ...core.result import Usage
from ...process.lines import Message
from ..shapes import as_text, beyond, count, mapping, patched, relative, rewritten, step, text

_DELTAS: dict[str, tuple[Any, str]] = {
    "text_delta": (e.TextDelta, "text"),
    "thinking_delta": (e.ReasoningDelta, "thinking"),
    "input_json_delta": (e.ToolArgumentsDelta, "partial_json"),
}
_ENDS: dict[str, Any] = {"text": e.TextEnded, "thinking": e.ReasoningEnded}
_QUIET = {"init", "status", "thinking_tokens"}


class Translator:
    def __init__(self, workspace: Path, spent: Usage | None = None, tasks: object = None) -> None:
        self.answer = ""
        self.usage = Usage()
        self.spent = self._before = spent or Usage()  # the session's totals, as Claude Code counts them
        self.changes: list[Change] = []
        self.last_entry: str | None = None  # in the transcript: where to resume from
        self.error: object = None  # the kind of the last failed model call
        self._workspace = workspace
        self._blocks: dict[int, str] = {}  # item ids, by index in the message that is streaming
        self._open: dict[str, str] = {}  # block types, by item id
        self._items = 0
        self.tasks: Message = dict(mapping(tasks))  # its list of steps, which lasts for the session
        self._task_calls: dict[str, Message] = {}
        self._call: Message = {}  # the usage of the model call that is streaming
        self._streamed = Usage()  # since the last result
        self._subagent_calls: set[str] = set()

    def feed(self, message: Message) -> list[e.Event] | None:
        if message.get("parent_tool_use_id"):  # a subagent's words are not the answer, but its edits count
            self._note_change(mapping(message.get("tool_use_result")))
            return self._subagent(message)
        match message["type"]:
            case "stream_event":
                return self._stream(message["event"])
            case "assistant":
                if message.get("is_api_error_message") or message.get("error"):
                    self.error = message.get("error")
                    return self._abandon()  # the result repeats it, as a failure
                self.last_entry = message.get("uuid")
                return [event for block in message["message"]["content"] for event in self._whole(block)]
            case "user":
                return self._results(message)
            case "system":
                return self._system(message)
            case "result":
                return [*self._abandon(), self._count(message)]
            case "command_lifecycle":
                return []
        return None

    def _stream(self, event: Message) -> list[e.Event] | None:
        match event["type"]:
            case "content_block_delta":
                if (known := _DELTAS.get(event["delta"]["type"])) is None:
                    return []
                return [known[0](self._blocks[event["index"]], text(event["delta"][known[1]]))]
            case "content_block_start":
                block = event["content_block"]
                key = text(block["id"]) if block["type"] == "tool_use" else self._new_id()
                if block["type"] not in ("tool_use", *_ENDS):
                    return None
                self._blocks[event["index"]], self._open[key] = key, block["type"]
                return [e.ToolStarted(key, text(block["name"]))] if block["type"] == "tool_use" else []
            case "message_start":
                self._blocks, self._call = {}, {}
                self.usage += Usage(model_calls=1)
                return [*self._abandon(), self._progress(mapping(event.get("message")))]
            case "message_delta":
                return [self._progress(event)]
        return [] if event["type"] in ("content_block_stop", "message_stop", "ping") else None

    def _progress(self, holder: Message) -> e.UsageUpdated:
        """A call's figures are totals, and a later one may leave some out."""
        before = _usage(self._call)
        self._call |= {name: n for name, n in mapping(holder.get("usage")).items() if n is not None}
        more = beyond(_usage(self._call), before)
        self._streamed += more
        self.usage += more
        return e.UsageUpdated(self.usage)

    def _subagent(self, message: Message) -> list[e.Event] | None:
        reply = mapping(message.get("message"))
        if message["type"] != "assistant" or text(reply["id"]) in self._subagent_calls:
            return None
        self._subagent_calls.add(reply["id"])
        self.usage += _usage(mapping(reply.get("usage"))) + Usage(model_calls=1)
        return [e.Raw("claude", message), e.UsageUpdated(self.usage)]

    def _new_id(self) -> str:
        self._items += 1
        return f"block-{self._items}"

    def _abandon(self) -> list[e.Event]:
        """End the blocks of a model call that broke off."""
        abandoned, self._open = self._open, {}
        return [
            _ENDS[kind](key, superseded=True) if kind in _ENDS else e.ToolEnded(key, ok=False)
            for key, kind in abandoned.items()
        ]

    def _whole(self, block: Message) -> list[e.Event]:
        kind = block["type"]
        if kind == "tool_use":
            self._open.pop(block["id"], None)
            called = e.ToolCalled(text(block["id"]), text(block["name"]), mapping(block.get("input")))
            if called.name in ("TaskCreate", "TaskUpdate"):
                self._task_calls[called.id] = called.arguments
            if called.name != "TodoWrite" or not isinstance(todos := called.arguments.get("todos"), list):
                return [called]
            return [called, e.PlanUpdated("plan", tuple(step(t["content"], t["status"]) for t in todos))]
        if kind not in _ENDS:
            return [e.Raw("claude", block)]
        key = next((key for key, was in self._open.items() if was == kind), None) or self._new_id()
        self._open.pop(key, None)
        if kind == "text":
            self.answer = text(block["text"]) or self.answer
        return [_ENDS[kind](key, text(block[kind]))]

    def _results(self, message: Message) -> list[e.Event]:
        content = message["message"]["content"]
        ends = [
            e.ToolEnded(text(block["tool_use_id"]), not block.get("is_error"), as_text(block.get("content")))
            for block in (content if isinstance(content, list) else ())
            if block["type"] == "tool_result"
        ]
        if not ends:
            return []
        self.last_entry = message.get("uuid")
        self._note_change(result := mapping(message.get("tool_use_result")))
        given = self._task_calls.pop(ends[0].id, None)
        return [*ends, *(self._plan(given, result) if given and ends[0].ok else ())]

    def _plan(self, given: Message, result: Message) -> list[e.Event]:
        key = as_text(given.get("taskId") or mapping(result.get("task")).get("id"))
        task = mapping(self.tasks.get(key)) | {n: given[n] for n in ("subject", "status") if n in given}
        self.tasks[key] = task
        if task.get("status") == "deleted" or not isinstance(task.get("subject"), str):
            del self.tasks[key]
        return [
            e.PlanUpdated("plan", tuple(step(t["subject"], t.get("status")) for t in self.tasks.values()))
        ]

    def _note_change(self, result: Message) -> None:
        if "structuredPatch" not in result:
            return
        path = relative(result["filePath"], self._workspace)
        if result.get("type") == "create":
            self.changes.append(rewritten(path, None, text(result["content"])))
            return
        lines = [f"--- a/{path}", f"+++ b/{path}"]
        for hunk in result["structuredPatch"]:
            lines += ["@@ -{oldStart},{oldLines} +{newStart},{newLines} @@".format_map(hunk), *hunk["lines"]]
        self.changes.append(patched(path, "changed", "\n".join(lines) + "\n"))

    def _system(self, message: Message) -> list[e.Event] | None:
        if message["subtype"] == "api_retry":
            reason = " ".join(as_text(message.get(name)) for name in ("error_status", "error")).strip()
            delay = message["retry_delay_ms"] / 1000
            return [*self._abandon(), e.Retrying(count(message["attempt"]), reason, delay)]
        return [] if message["subtype"] in _QUIET else None

    def _count(self, result: Message) -> e.UsageUpdated:
        self.usage += beyond(_usage(mapping(result.get("usage"))), self._streamed)
        self._streamed = Usage()
        total = session_totals(result.get("total_cost_usd"), result.get("modelUsage"))
        if total.cost_usd is not None:
            if total.cost_usd < (self.spent.cost_usd or 0):  # the program lost its totals and began again
                self._before = Usage()
            self.spent = total
            # Only these totals hold the cost, and all of a subagent's tokens.
            ours = beyond(total, self._before)
            if self._before.cost_usd and not self._before.input_tokens:  # the earlier tokens are unknown
                ours = Usage(cost_usd=ours.cost_usd)
            self.usage += beyond(structs.replace(ours, cost_usd=ours.cost_usd or 0.0), self.usage)
        return e.UsageUpdated(self.usage)


def session_totals(cost: object, by_model: object) -> Usage:
    total = Usage(cost_usd=cost if isinstance(cost, int | float) else None)
    for used in map(mapping, mapping(by_model).values()):
        cached, written = count(used.get("cacheReadInputTokens")), used.get("cacheCreationInputTokens")
        total += Usage(
            input_tokens=count(used.get("inputTokens")) + cached + count(written),
            output_tokens=count(used.get("outputTokens")),
            cached_tokens=cached,
        )
    return total


def _usage(used: Message) -> Usage:
    cached, written = count(used.get("cache_read_input_tokens")), used.get("cache_creation_input_tokens")
    return Usage(
        input_tokens=count(used.get("input_tokens")) + cached + count(written),
        output_tokens=count(used.get("output_tokens")),
        cached_tokens=cached,
        reasoning_tokens=count(mapping(used.get("output_tokens_details")).get("thinking_tokens")),
    )
