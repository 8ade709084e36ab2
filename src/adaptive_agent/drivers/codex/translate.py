"""The app-server's notifications for one thread, as events. Pure."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ...core import events as e
from ...core.changes import Change
from ...core.result import Usage
from ...process.lines import Message, parse
from ..shapes import as_text, count, mapping, patched, relative, rewritten, step, text

_DELTAS: dict[str, Any] = {
    "item/agentMessage/delta": e.TextDelta,
    "item/reasoning/summaryTextDelta": e.ReasoningDelta,
    "item/reasoning/textDelta": e.ReasoningDelta,
    "item/commandExecution/outputDelta": e.ToolOutputDelta,
    "item/fileChange/outputDelta": e.ToolOutputDelta,
}
# These repeat what other events say.
_QUIET = {"thread/started", "thread/status/changed", "turn/started", "turn/diff/updated", "item/plan/delta"}
_TOKENS = {
    "inputTokens": "input_tokens",
    "outputTokens": "output_tokens",
    "cachedInputTokens": "cached_tokens",
    "reasoningOutputTokens": "reasoning_tokens",
}


class Translator:
    def __init__(self, workspace: Path, tokens: object = None) -> None:
        self.answer = ""
        self.plan = ""  # the last one proposed in plan mode
        self.usage = Usage()
        self.tokens = {name: count(mapping(tokens).get(name)) for name in _TOKENS}  # the thread's totals
        self.changes: list[Change] = []
        self.proposed: dict[str, tuple[Change, ...]] = {}  # by item: an approval request has no diff
        self.mcp_calls: dict[str, Message] = {}  # those under way, by item
        self._final = False  # whether the answer was marked as such, since the user last spoke
        self.ran_commands = False
        self.turn_id: str | None = None
        self._workspace = workspace
        self._open: dict[str, Any] = {}  # the end event's type, for each unfinished text or reasoning
        self._retries = 0

    def feed(self, message: Message) -> list[e.Event] | None:
        method, params = message["method"], message["params"]
        if (delta := _DELTAS.get(method)) is not None:
            return [delta(text(params["itemId"]), text(params["delta"]))]
        match method:
            case "item/started":
                return self._started(params["item"])
            case "item/completed":
                return self._completed(params["item"])
            case "item/reasoning/summaryPartAdded":
                return [e.ReasoningDelta(text(params["itemId"]), "\n\n")] if params["summaryIndex"] else []
            case "turn/plan/updated":
                steps = tuple(step(one["step"], one["status"]) for one in params["plan"])
                return [e.PlanUpdated("plan", steps, as_text(params.get("explanation")))]
            case "thread/tokenUsage/updated":
                self._count(params)
                return [e.UsageUpdated(self.usage)]
            case "error":
                return self._retry(params["error"]) if params.get("willRetry") else []
            case "warning" | "configWarning" | "deprecationNotice":
                return [e.Notice(text(params.get("message") or params["summary"]), "warning")]
        return [] if method in _QUIET else None

    def _retry(self, error: Message) -> list[e.Event]:
        self._retries += 1
        return [*self._abandon(), e.Retrying(self._retries, error_text(error))]

    def _abandon(self) -> list[e.Event]:
        """Steering and retries leave the open message without an end."""
        abandoned, self._open = self._open, {}
        return [ended(key, superseded=True) for key, ended in abandoned.items()]

    def _started(self, item: Message) -> list[e.Event] | None:
        key = text(item["id"])
        match item["type"]:
            case "userMessage":
                self._final = False
                return self._abandon()
            case "mcpToolCall":
                self.mcp_calls[key] = item
            case "agentMessage" | "reasoning" as kind:
                self._open[key] = e.TextEnded if kind == "agentMessage" else e.ReasoningEnded
                return []
            case "plan":
                return [e.PlanStarted(key)]
            case "webSearch":  # its query is known only at the end
                return [e.ToolStarted(key, "web_search")]
        call = self._call(item)
        return None if call is None else [e.ToolCalled(key, *call)]

    def _call(self, item: Message) -> tuple[str, dict[str, Any]] | None:
        match item["type"]:
            case "commandExecution":
                self.ran_commands = True
                return "shell", {"command": item["command"], "cwd": item.get("cwd")}
            case "fileChange":
                self.proposed[item["id"]] = tuple(self._change(one) for one in item["changes"])
                return "apply_patch", {"changes": item["changes"]}
            case "mcpToolCall":
                return f"mcp__{item['server']}__{item['tool']}", mapping(item.get("arguments"))
            case "webSearch":
                return "web_search", {"query": item.get("query")}
            case "imageView":
                return "view_image", {"path": item.get("path")}
        return None

    def _completed(self, item: Message) -> list[e.Event] | None:
        key = text(item["id"])
        self._open.pop(key, None)
        self.mcp_calls.pop(key, None)
        match item["type"]:
            case "userMessage":
                return []
            case "agentMessage":
                if text(item["text"]) and (item.get("phase") == "final_answer" or not self._final):
                    self.answer, self._final = item["text"], item.get("phase") == "final_answer"
                return [e.TextEnded(key, item["text"])]
            case "reasoning":
                return [e.ReasoningEnded(key, "\n\n".join(item.get("summary") or item.get("content") or ()))]
            case "plan":
                self.plan = text(item["text"])
                return [e.PlanUpdated(key, text=self.plan), e.PlanEnded(key)]
        if (call := self._call(item)) is None:
            return None
        ok = item.get("status", "completed") == "completed" and not item.get("exitCode")
        changes = self.proposed.pop(key, ())
        self.changes += changes if ok else ()
        output = item.get("aggregatedOutput") or mapping(item.get("result")).get("content")
        return [e.ToolEnded(key, ok, as_text(output or mapping(item.get("error")).get("message")), *call)]

    def _change(self, change: Message) -> Change:
        path, kind, diff = relative(change["path"], self._workspace), change["kind"], text(change["diff"])
        if kind["type"] in ("add", "delete"):  # `diff` is then the file's content
            return rewritten(path, None, diff) if kind["type"] == "add" else rewritten(path, diff, None)
        if moved := kind.get("move_path"):
            return patched(relative(moved, self._workspace), "renamed", diff, path)
        return patched(path, "changed", diff)

    def _count(self, params: Message) -> None:
        totals = {name: count(params["tokenUsage"]["total"].get(name)) for name in _TOKENS}
        # Resuming replays the figure of an earlier turn.
        if params.get("turnId") == self.turn_id and totals != self.tokens:
            spent = {ours: max(totals[name] - self.tokens[name], 0) for name, ours in _TOKENS.items()}
            self.usage += Usage(**spent, model_calls=1)
        self.tokens = totals


def error_text(error: Message) -> str:
    said = as_text(error.get("message"))
    body = mapping(parse(said.encode(errors="replace")))  # it passes a provider's refusal on as it came
    parts = (
        as_text(mapping(body.get("error")).get("message")) or said,
        as_text(error.get("additionalDetails")),
    )
    return ": ".join(part for part in parts if part) or "Codex gave no reason."


def reason_of(error: Message) -> str:
    info = error.get("codexErrorInfo")
    statuses = [mapping(detail).get("httpStatusCode") for detail in mapping(info).values()]
    if info == "unauthorized" or 401 in statuses:
        return "not_logged_in"
    limited = info in ("usageLimitExceeded", "rateLimitExceeded") or 429 in statuses
    return "rate_limited" if limited else "provider_error"
