"""Read Ollama's stream of JSON lines."""

import json
from typing import Any

from msgspec import Struct, convert

from ..core.result import Usage
from .reply import Reply

_REPEATS_OF_A_LOOP = 25  # Ollama ends a stream, without saying so, after about 30 equal tokens in a row


class _Function(Struct):
    name: str = ""
    arguments: Any = None


class _Call(Struct):
    function: _Function
    id: str = ""


class _Message(Struct):
    content: str | None = None
    thinking: str | None = None
    tool_calls: list[_Call] | None = None


class _Line(Struct):
    message: _Message | None = None
    done: bool = False
    done_reason: str | None = None
    prompt_eval_count: int = 0
    eval_count: int = 0


class OllamaReply(Reply):
    json_lines = True

    def __init__(self, *, may_call: bool = False) -> None:
        super().__init__()
        self._may_call = may_call
        self._token, self._repeats = "", 0

    def is_whole(self) -> bool:
        return self.ended or self.stopped_early

    def echo(self) -> Any:
        return {"ollama": self.reasoning} if self.calls and self.reasoning else None

    def read_payload(self, payload: dict[str, Any]) -> None:
        line = convert(payload, _Line)
        if line.message is None and not line.done:
            raise ValueError("neither a message nor the end")
        message = line.message or _Message()
        self.add_reasoning(message.thinking or "")
        self.add_text(message.content or "")
        for sent in message.tool_calls or []:
            call = self.open_call(sent.id, sent.function.name)
            self.add_arguments(call, json.dumps(sent.function.arguments, ensure_ascii=False))
        self.is_writing &= not self._may_call  # a call is written in silence, and arrives whole
        token = (message.thinking or message.content or "").strip()
        self._token, self._repeats = token, self._repeats + 1 if token == self._token else 1
        self.stopped_early = not line.done and self._repeats >= _REPEATS_OF_A_LOOP
        self.finish_reason = "repetition" if self.stopped_early else line.done_reason or None
        if line.done:
            self.ended = True
            self.usage = Usage(
                input_tokens=line.prompt_eval_count, output_tokens=line.eval_count, model_calls=1
            )
