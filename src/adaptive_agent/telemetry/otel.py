"""Runs as OpenTelemetry spans, named as the GenAI conventions say. It needs only the API package."""

from __future__ import annotations

import asyncio
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from .. import __version__
from ..core import events as e
from ..core.decisions import Permission
from ..core.driver import Trace
from ..core.errors import MissingExtra
from ..core.result import Check, Usage
from ..core.wire import to_json, well_formed
from .masking import Masker
from .records import cleaned

try:
    from opentelemetry import trace
    from opentelemetry.trace import Span, SpanKind, StatusCode
except ImportError as error:
    raise MissingExtra("otel", "Tracing") from error

if TYPE_CHECKING:
    from opentelemetry.context import Context

    from ..core.run import Run

# A span's attribute, and the field of a model call's Trace that it comes from.
_TOKENS = {
    "input_tokens": "inputTokens",
    "output_tokens": "outputTokens",
    "cache_read.input_tokens": "cachedTokens",
    "reasoning.output_tokens": "reasoningTokens",
}


class OtelSpans:
    """An observer: `Agent(driver, observers=[OtelSpans()])`. A run's span is a child of the current one.

    With `content`, spans also hold prompts, answers, and tools' arguments and results, cut short and with
    `secrets` masked. `provider` names who serves the model.
    """

    def __init__(
        self,
        tracer_provider: trace.TracerProvider | None = None,
        *,
        content: bool = False,
        secrets: Iterable[str] = (),
        provider: str | None = None,
    ) -> None:
        self._tracer = trace.get_tracer("adaptive_agent", __version__, tracer_provider)
        self._content, self._secrets, self._provider = content, tuple(secrets), provider
        self._runs: WeakKeyDictionary[Run, _Spans] = WeakKeyDictionary()

    def __call__(self, run: Run, record: e.Event | Trace) -> None:
        if isinstance(record, e.RunStarted):
            masker = Masker(self._secrets) if self._content else None
            self._runs[run] = _Spans(self._tracer, record, masker, self._provider)
        elif isinstance(record, e.RunEnded):
            self._runs.pop(run).end(record)
        elif spans := self._runs.get(run):
            spans.add(record)


class _Spans:
    """One run's. With no masker, no content is recorded."""

    def __init__(
        self, tracer: trace.Tracer, start: e.RunStarted, masker: Masker | None, provider: str | None
    ) -> None:
        self._tracer, self._masker, self._provider = tracer, masker, provider
        # Langfuse groups by `session.id`, and wants it on every span.
        self._shared = {"gen_ai.conversation.id": start.session, "session.id": start.session}
        self._open: dict[tuple[str, object], Span] = {}
        self._checked: set[Check] = set()
        self._saw_calls = False
        self._inside: Context | None = None
        self._root = self._start(
            f"invoke_agent {start.driver}",
            {
                "gen_ai.operation.name": "invoke_agent",
                "gen_ai.agent.name": start.driver,
                "gen_ai.provider.name": provider,
                "gen_ai.input.messages": self._message("user", start.prompt),
                "adaptive_agent.run.id": start.run_id,
            },
        )
        self._inside = trace.set_span_in_context(self._root)

    def add(self, record: e.Event | Trace) -> None:
        match record:
            case e.ToolCalled():
                self._start_tool(record)
            case e.ToolEnded() if span := self._open.pop(("tool", record.id), None):
                result = {"gen_ai.tool.call.result": self._shown(record.output)}
                _finish(span, result, None if record.ok else "tool_error")
            case e.DecisionStarted(request=request):
                action = request.action if isinstance(request, Permission) else None
                self._open["decision", record.id] = self._start(
                    f"decision {request.__struct_config__.tag}", {"adaptive_agent.decision.action": action}
                )
            case e.DecisionEnded() if span := self._open.pop(("decision", record.id), None):
                reply = record.reply.__struct_config__.tag
                _finish(
                    span, {"adaptive_agent.decision.reply": reply, "adaptive_agent.decision.by": record.by}
                )
            case e.Retrying():
                self._root.add_event("retry", {"adaptive_agent.retry.attempt": record.attempt})
            case Trace(kind="verify", fields=fields):
                self._check(Check(fields["check"], fields["verifyPassed"], fields["verifyReason"]))
            case Trace():
                self._model_call(record.kind, record.fields)

    def end(self, end: e.RunEnded) -> None:
        result, usage = end.result, end.result.usage
        for span in self._open.values():
            _finish(span, {}, "cancelled")
        if not self._saw_calls and usage != Usage():
            self._all_calls(usage)
        traced = {(check.name, check.passed) for check in self._checked}
        for check in result.checks:
            if (check.name, check.passed) not in traced:
                self._check(check)
        attributes = {
            "gen_ai.usage.input_tokens": usage.input_tokens or None,  # 0: the agent did not say
            "gen_ai.usage.output_tokens": usage.output_tokens or None,
            "gen_ai.usage.cache_read.input_tokens": usage.cached_tokens or None,
            "gen_ai.output.messages": self._message(
                "assistant", result.text, finish_reason=_finish_reason(end)
            ),
            "adaptive_agent.run.status": end.status,
            "adaptive_agent.run.verdict": result.verdict,
            "adaptive_agent.run.files_changed": len(result.changes),
        }
        _finish(
            self._root, attributes, end.reason if end.status == "failed" else None, self._shown(end.message)
        )

    def _all_calls(self, usage: Usage) -> None:
        """A hosted agent's, as one span: collectors price `chat` spans, and not the agent's."""
        counts = (usage.input_tokens, usage.output_tokens, usage.cached_tokens, usage.reasoning_tokens)
        attributes = {f"gen_ai.usage.{name}": n or None for name, n in zip(_TOKENS, counts, strict=True)}
        more = {"gen_ai.operation.name": "chat", "gen_ai.usage.cost": usage.cost_usd}
        self._start("chat", attributes | more, SpanKind.CLIENT).end()

    def _start_tool(self, call: e.ToolCalled) -> None:
        self._open["tool", call.id] = self._start(
            f"execute_tool {call.name}",
            {
                "gen_ai.operation.name": "execute_tool",
                "gen_ai.tool.name": call.name,
                "gen_ai.tool.call.id": call.id,
                "gen_ai.tool.call.arguments": self._shown(call.arguments),
            },
        )

    def _model_call(self, kind: str, fields: Mapping[str, Any]) -> None:
        key = ("chat", asyncio.current_task())  # calls may overlap, but not within one task
        if kind == "llm_call_start":
            self._saw_calls = True
            if abandoned := self._open.pop(key, None):
                _finish(abandoned, {}, "cancelled")
            attributes: dict[str, Any] = {
                "gen_ai.operation.name": "chat",
                "gen_ai.request.model": fields["model"],
            }
            attributes["gen_ai.provider.name"] = self._provider
            self._open[key] = self._start(f"chat {fields['model']}", attributes, SpanKind.CLIENT)
        elif kind == "llm_call" and (span := self._open.pop(key, None)):
            why = fields.get("finishReason")
            reply = self._message("assistant", fields.get("response"), finish_reason=why or "stop")
            attributes = {f"gen_ai.usage.{name}": fields.get(field) for name, field in _TOKENS.items()}
            attributes["gen_ai.response.finish_reasons"] = [why] if why else None
            _finish(span, {**attributes, "gen_ai.output.messages": reply})
        elif kind == "error" and (span := self._open.pop(key, None)):
            _finish(span, {}, fields.get("errorKind", "_OTHER"), self._shown(fields.get("message")))

    def _check(self, check: Check) -> None:
        self._checked.add(check)
        attributes = {
            "gen_ai.evaluation.name": check.name,
            "gen_ai.evaluation.score.label": "pass" if check.passed else "fail",
            "gen_ai.evaluation.explanation": self._shown(check.detail),
        }
        self._start(f"check {check.name}", attributes).end()

    def _start(self, name: str, attributes: Mapping[str, Any], kind: SpanKind = SpanKind.INTERNAL) -> Span:
        return self._tracer.start_span(
            well_formed(name), self._inside, kind, _set({**self._shared, **attributes})
        )

    def _shown(self, value: object) -> str | None:
        if self._masker is None or not value:
            return None
        return well_formed(cleaned({"toolOutput": value}, self._masker)["toolOutput"])

    def _message(self, role: str, text: str | None, **more: str) -> str | None:
        if (shown := self._shown(text)) is None:
            return None
        return to_json([{"role": role, "parts": [{"type": "text", "content": shown}], **more}]).decode()


def _finish_reason(end: e.RunEnded) -> str:
    return "stop" if end.status == "completed" else "error"


def _set(attributes: Mapping[str, Any]) -> dict[str, Any]:
    given = {name: value for name, value in attributes.items() if value is not None}
    return {name: well_formed(value) if isinstance(value, str) else value for name, value in given.items()}


def _finish(
    span: Span, attributes: Mapping[str, Any], error: str | None = None, why: str | None = None
) -> None:
    span.set_attributes(_set({**attributes, "error.type": error}))
    if error is not None:
        span.set_status(StatusCode.ERROR, why)
    span.end()
