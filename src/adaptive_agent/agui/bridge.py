"""Our events to AG-UI events. Pure: no I/O and no clock.

Whatever it is fed, the output is legal: one start, one terminal event, nothing left open, no id used
twice. Ids begin with our run's id, since AG-UI wants them unique across a whole thread.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import Literal, get_args

from msgspec import structs

from ..core import events as e
from ..core.decisions import Question
from ..core.policy import Capabilities
from ..core.wire import to_json
from . import frames, interrupts
from .frames import Frame
from .items import Call, Message
from .marks import Mark

DecisionMode = Literal["tool_call", "custom", "interrupt"]


class Bridge:
    """One AG-UI run. `run_id` is ours; `client_run_id` is what the frames call it, if that differs.

    To go on where a client left off, give its mark as `after` and feed the run from its first event.
    A call of one of `client_tools` is shown only when `interrupt` hands it over, since its id must hold
    the client's place.
    """

    def __init__(
        self,
        run_id: str,
        *,
        thread_id: str | None = None,
        client_run_id: str | None = None,
        capabilities: Capabilities | None = None,
        decisions: DecisionMode = "tool_call",
        after: Mark | None = None,
        client_tools: Collection[str] = (),
    ) -> None:
        if decisions not in get_args(DecisionMode):
            raise ValueError(f"decisions must be tool_call, custom or interrupt, not {decisions!r}.")
        self.ended = False
        self.waiting: dict[str, e.DecisionStarted] = {}
        self.after = after  # None once the bridge has caught up with it
        self._run_id, self._mode = run_id, decisions
        self._ids = (run_id if thread_id is None else thread_id, client_run_id or run_id)
        self._shows_reasoning = capabilities is None or capabilities.reasoning
        self._streams_arguments = capabilities is None or capabilities.tool_arguments
        self._client_tools = client_tools
        self._started = False
        self._seq = 0
        self._open: dict[tuple[str, str], Message | Call] = {}
        self._unshown: set[tuple[str, str]] = set()
        self._uses: dict[tuple[str, str], int] = {}
        self._parent: str | None = None  # the assistant message that the next tool call joins
        self._said: list[str] = []

    @property
    def mark(self) -> str:
        """The client's place, once it has all frames so far. See `Mark`."""
        if self.after is not None:
            return "-".join([str(self.after.seq), *(item.written() for item in self.after.items)])
        mark = f"{self._seq}"
        for item in self._open.values():
            mark = f"{mark}-{item.progress.written()}"
        return mark

    @property
    def due(self) -> bool:
        """Whether the client can answer only in a new request."""
        return self._mode == "interrupt" or all(map(self._is_clients, self.waiting.values()))

    def start(self) -> list[Frame]:
        """`feed` calls this, unless the bridge goes on from a mark."""
        if self._started:
            return []
        self._started = True
        return [frames.run_started(*self._ids) | {"metadata": {"runId": self._run_id}}]

    def feed(self, event: e.Event) -> list[Frame]:
        if self.ended:
            return []
        if self.after is not None:
            return self._catch_up(self.after, event)
        self._seq = event.seq
        if type(event) is e.TextDelta and (message := self._open.get(("text", event.id))):
            return message.grow(event.text)  # nearly every event of a run
        return self._translate(event) if self._started else self.start() + self._translate(event)

    def interrupt(self) -> list[Frame]:
        """End this AG-UI run on the decisions in `waiting`. Our run goes on waiting."""
        if self.ended or not self.waiting:
            return []
        self._restore()
        self.ended = True
        out = [frame for item in self._open.values() for frame in item.cut()]
        ours = [one for one in self.waiting.values() if not self._is_clients(one)]
        if not ours:
            return out + self._hand_over()
        asked = [interrupts.interrupt(self._run_id, one, self.mark) for one in ours]
        return [*out, frames.run_finished(*self._ids, {"type": "interrupt", "interrupts": asked})]

    def _hand_over(self) -> list[Frame]:
        out, ids = [], []
        parent = f"{self._run_id}:client:{self.mark}"
        for decision in self.waiting.values():
            asked = decision.request
            assert isinstance(asked, Question)
            ids.append(call := interrupts.pause_id(self._run_id, decision.id, self.mark))
            out += [
                frames.call_start(call, asked.tool, parent),
                *frames.call_arguments(call, asked.arguments),
            ]
            out.append(frames.call_end(call))
        return [*out, frames.run_finished(*self._ids, {"type": "success", "pendingToolCallIds": ids})]

    def _is_clients(self, decision: e.DecisionStarted | e.DecisionEnded) -> bool:
        return isinstance(decision.request, Question) and decision.request.tool in self._client_tools

    def fail(self, code: str, message: str) -> list[Frame]:
        """End a stream whose source broke off."""
        if self.ended:
            return []
        self._restore()
        return [*self.start(), *self._close(), frames.run_error(code, message)]

    def _catch_up(self, after: Mark, event: e.Event) -> list[Frame]:
        self._started = True
        if event.seq <= after.seq:
            self._translate(event)
            return []
        self._restore()
        if isinstance(event, e.Dropped):
            event = structs.replace(event, count=event.seq - after.seq)
        return self.feed(event)

    def _restore(self) -> None:
        if self.after is not None:
            for item, progress in zip(self._open.values(), self.after.items, strict=False):
                item.go_on_from(progress)
            self._seq, self.after = self.after.seq, None

    def _translate(self, event: e.Event) -> list[Frame]:
        match event:
            case e.TextStarted() | e.TextDelta() | e.TextEnded():
                return self._prose("text", event)
            case e.ReasoningStarted() | e.ReasoningDelta() | e.ReasoningEnded():
                return self._prose("reasoning", event) if self._shows_reasoning else []
            case (
                e.ToolArgumentsDelta()
                | e.ToolStarted()
                | e.ToolCalled()
                | e.ToolOutputDelta()
                | e.ToolEnded()
            ):
                return self._tool(event)
            case e.PlanUpdated() | e.PlanEnded():
                plan = {"steps": event.steps, "text": event.text, "done": isinstance(event, e.PlanEnded)}
                return [frames.activity(frames.clean(f"{self._run_id}:plan:{event.id}"), "plan", plan)]
            case e.DecisionStarted():
                return self._ask(event)
            case e.DecisionEnded():
                return self._settle(event)
            case e.RunStarted() | e.PlanStarted():
                return []
            case e.RunEnded():
                return self._end(event)
            case e.Dropped():
                for item in self._open.values():
                    item.progress.gapped = True
        return [frames.passed_on(event)]

    def _new_id(self, kind: str, key: str) -> str:
        key = frames.clean(key)
        uses = self._uses[kind, key] = self._uses.get((kind, key), 0) + 1
        return f"{self._run_id}:{kind}{uses if uses > 1 else ''}:{key}"

    def _parent_id(self) -> str:
        if self._parent is None:
            self._parent = self._new_id("calls", "")
        return self._parent

    def _prose(self, kind: str, event: e.Event) -> list[Frame]:
        key, out = (kind, getattr(event, "id", "")), []
        if not isinstance(message := self._open.get(key), Message):
            message = self._open[key] = Message(self._new_id(*key), kind)
            out = message.start()
            self._parent = message.id if kind == "text" else None
        if isinstance(event, e.TextDelta | e.ReasoningDelta):
            out += message.grow(event.text)
        elif isinstance(event, e.TextEnded | e.ReasoningEnded):
            del self._open[key]
            out += message.end(event.text, superseded=event.superseded)
            if event.superseded:
                self._parent = None
            elif kind == "text":
                self._said.append(event.text)
        return out

    def _tool(
        self, event: e.ToolStarted | e.ToolArgumentsDelta | e.ToolCalled | e.ToolOutputDelta | e.ToolEnded
    ) -> list[Frame]:
        key, out = ("tool", event.id), []
        if not isinstance(call := self._open.get(key), Call):
            name = getattr(event, "name", "") or "tool"
            if name in self._client_tools or key in self._unshown:
                self._unshown.add(key)
                return []
            call = self._open[key] = Call(self._new_id(*key), name, self._parent_id())
            out = call.start()
        match event:
            case e.ToolArgumentsDelta() if self._streams_arguments:
                out += call.grow(event.text)
            case e.ToolCalled():
                whole = event.text or ("" if call.progress.sent else to_json(event.arguments).decode())
                out += call.call(whole)
            case e.ToolOutputDelta():
                out.append(frames.custom("tool_output_delta", {"toolCallId": call.id, "text": event.text}))
            case e.ToolEnded():
                del self._open[key]
                self._parent = None
                out += call.end(event.output, ok=event.ok, arguments=to_json(event.arguments).decode())
        return out

    def _ask(self, event: e.DecisionStarted) -> list[Frame]:
        if ("decision", event.id) in self._uses:
            return []
        self._uses["decision", event.id] = 1
        self.waiting[event.id] = event
        asked = {"runId": self._run_id, "decisionId": event.id, "request": event.request}
        if guarded := self._open.get(("tool", getattr(event.request, "tool_id", None) or "")):
            asked["toolCallId"] = guarded.id
        if self._mode == "custom" or self._is_clients(event):
            return [frames.custom("decision_started", asked)]
        call_id = interrupts.call_id(self._run_id, event.id)
        return [
            frames.call_start(call_id, frames.DECISION_TOOLS[type(event.request)], self._parent_id()),
            *frames.call_arguments(call_id, to_json(asked).decode()),
            frames.call_end(call_id),
        ]

    def _settle(self, event: e.DecisionEnded) -> list[Frame]:
        out = self._ask(e.DecisionStarted(event.id, event.request))
        if self.waiting.pop(event.id, None) is None:
            return out
        self._parent = None
        settled = {"reply": event.reply, "by": event.by}
        if self._mode == "custom" or self._is_clients(event):
            names = {"runId": self._run_id, "decisionId": event.id}
            return [*out, frames.custom("decision_ended", names | settled)]
        call_id = interrupts.call_id(self._run_id, event.id)
        return [*out, frames.call_result(call_id, to_json(settled).decode(), ok=True)]

    def _end(self, end: e.RunEnded) -> list[Frame]:
        out = self._close()
        # A driver may return an answer that it never streamed. A chat must still show it.
        if end.status == "completed" and _squeezed(end.result.text) not in _squeezed("".join(self._said)):
            answer = Message(self._new_id("answer", ""), "text")
            out += answer.start() + answer.end(end.result.text)
        if findings := frames.findings(end.result):
            out.append(frames.activity(self._new_id("result", ""), "result", findings))
        return [*out, frames.run_ended(*self._ids, end)]

    def _close(self) -> list[Frame]:
        self.ended = True
        out = [frame for item in self._open.values() for frame in item.end()]
        self._open.clear()
        self.waiting.clear()
        return out


def _squeezed(text: str) -> str:
    return "".join(text.split())
