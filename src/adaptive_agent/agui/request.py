"""What a client asks for: the short form, or an AG-UI RunAgentInput.

Of the history that an AG-UI client resends, only the newest user message is read. The session on the
server is the record, so nothing that a client replays or forges can run or approve anything.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import msgspec
from ag_ui.core import Context, RunAgentInput, TextPart, UserMessage
from msgspec import Struct
from pydantic import ValidationError

from ..core.errors import Unsupported

_LONGEST_ID = 1024


class Resume(Struct, frozen=True):
    """A client's answer to one interrupt, not yet checked."""

    interrupt_id: str
    cancelled: bool
    payload: Any


class ChatRequest(Struct, frozen=True):
    """What a request decoder returns. It has no field that could loosen policy."""

    prompt: str
    session: str | None = None
    context: str = ""
    detach: bool = False  # the run outlives the connection
    run_id: str | None = None  # the client's own name for the run; only a RunAgentInput has one
    resume: tuple[Resume, ...] = ()


class _Entry(Struct):
    description: str
    value: str


class _ShortForm(Struct, rename="camel"):
    prompt: str
    session_key: str | None = None
    context: str | list[_Entry] | None = None
    detach: bool = False


def read_request(body: object) -> ChatRequest:
    """Raises ValueError for a malformed request, and Unsupported for content that is not text."""
    if isinstance(body, dict) and "prompt" in body:
        request = _short_form(body)
    elif isinstance(body, dict) and "messages" in body:
        request = _run_agent_input(body)
    else:
        raise ValueError('Send {"prompt": "..."} or an AG-UI RunAgentInput.')
    if max(len(request.session or ""), len(request.run_id or "")) > _LONGEST_ID:
        raise ValueError(f"A session key, thread id or run id may have at most {_LONGEST_ID} characters.")
    return request


def _short_form(body: dict[str, Any]) -> ChatRequest:
    try:
        form = msgspec.convert(body, _ShortForm)
    except msgspec.ValidationError as error:
        raise ValueError(f"The request is not valid: {error}.") from None
    context = form.context if isinstance(form.context, str) else _joined(form.context or ())
    return ChatRequest(form.prompt, form.session_key or None, context, form.detach)


def _run_agent_input(body: dict[str, Any]) -> ChatRequest:
    try:
        given = RunAgentInput.model_validate(body)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise ValueError(f"This is not a valid RunAgentInput: {place}: {first['msg'][:200]}.") from None
    if not (given.thread_id and given.run_id):
        raise ValueError("threadId and runId must not be empty.")
    detach = given.forwarded_props.get("detach", False) if isinstance(given.forwarded_props, dict) else False
    if not isinstance(detach, bool):
        raise ValueError("forwardedProps.detach must be true or false.")
    resume = tuple(
        Resume(entry.interrupt_id, entry.status == "cancelled", entry.payload) for entry in given.resume or ()
    )
    prompt = "" if resume else _prompt(given)
    return ChatRequest(prompt, given.thread_id, _joined(given.context or ()), detach, given.run_id, resume)


def _prompt(given: RunAgentInput) -> str:
    spoken = [message for message in given.messages if message.role in ("user", "assistant", "tool")]
    if not spoken or not isinstance(last := spoken[-1], UserMessage):
        raise ValueError("There is nothing new to run. End the messages with a user message, or send resume.")
    if isinstance(last.content, str):
        return last.content
    for part in last.content:
        if not isinstance(part, TextPart):
            raise Unsupported(
                f"Messages may hold only text, not {part.type} content. "
                "Put the file in the workspace and name it in the message."
            )
    return "\n".join(part.text for part in last.content if isinstance(part, TextPart))


def _joined(entries: Iterable[Context | _Entry]) -> str:
    return "\n".join(f"{entry.description}: {entry.value}" for entry in entries)
