"""What a client asks for: the short form, or an AG-UI RunAgentInput.

Of the history that an AG-UI client resends, only the newest user message and the results of its own tools
are read. The session on the server is the record, so nothing that a client replays or forges can run or
approve anything.
"""

from __future__ import annotations

from base64 import b64decode
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
from ag_ui.core import AssistantMessage, Context, RunAgentInput, TextPart, ToolMessage, UserMessage
from msgspec import Struct, structs
from pydantic import ValidationError

from ..core.content import File, Image
from ..core.errors import Unsupported
from ..core.tools import ClientTool
from .interrupts import handed_over_at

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
    fork: str | None = None
    output_schema: dict[str, Any] | None = None
    model: object = None  # counts only if the host lists it, as does the effort
    effort: object = None
    images: tuple[Image, ...] = ()
    files: tuple[File, ...] = ()
    tools: tuple[ClientTool, ...] = ()
    calls: tuple[Resume, ...] = ()  # the latest calls of those tools; one with no result is cancelled
    ignored: tuple[str, ...] = ()  # fields that nothing acts on


class _Entry(Struct):
    description: str
    value: str


class Picture(Struct):
    """A PNG, JPEG, GIF or WebP."""

    data: bytes
    name: str = ""


class Props(Struct, rename="camel", kw_only=True):
    """What both forms take. A RunAgentInput has them in `forwardedProps`."""

    detach: bool = False
    fork: str | None = None
    output_schema: dict[str, Any] | None = None
    model: Any = None
    effort: Any = None


class ShortForm(Props, rename="camel", kw_only=True):
    prompt: str
    session_key: str | None = None
    context: str | list[_Entry] | None = None
    images: list[Picture] | None = None
    files: list[File] | None = None


def read_request(body: object) -> ChatRequest:
    """Raises ValueError for a malformed request, and Unsupported for content that no agent takes."""
    if isinstance(body, dict) and "prompt" in body:
        request = _short_form(body)
    elif isinstance(body, dict) and "messages" in body:
        request = _run_agent_input(body)
    else:
        raise ValueError('Send {"prompt": "..."} or an AG-UI RunAgentInput.')
    if max(len(key or "") for key in (request.session, request.run_id, request.fork)) > _LONGEST_ID:
        raise ValueError(f"A session key, thread id or run id may have at most {_LONGEST_ID} characters.")
    return request


def _read(fields: dict[str, Any], kind: Any, what: str) -> Any:
    try:
        return msgspec.convert(fields, kind)
    except msgspec.ValidationError as error:
        raise ValueError(f"{what} is not valid: {error}.") from None


def _shared(props: Props) -> dict[str, Any]:
    return {name: getattr(props, name) for name in Props.__struct_fields__} | {"fork": props.fork or None}


def _unknown(fields: dict[str, Any], kind: type[Struct], prefix: str = "") -> list[str]:
    known = kind.__struct_encode_fields__
    return [prefix + name for name, value in fields.items() if name not in known and value is not None]


def _short_form(body: dict[str, Any]) -> ChatRequest:
    form: ShortForm = _read(body, ShortForm, "The request")
    return ChatRequest(
        form.prompt,
        form.session_key or None,
        form.context if isinstance(form.context, str) else _joined(form.context or ()),
        images=tuple(Image(one.data, name=one.name) for one in form.images or ()),
        files=tuple(form.files or ()),
        ignored=tuple(_unknown(body, ShortForm)),
        **_shared(form),
    )


def _run_agent_input(body: dict[str, Any]) -> ChatRequest:
    try:
        given = RunAgentInput.model_validate(body)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise ValueError(f"This is not a valid RunAgentInput: {place}: {first['msg'][:200]}.") from None
    if not (given.thread_id and given.run_id):
        raise ValueError("threadId and runId must not be empty.")
    forwarded = given.forwarded_props if isinstance(given.forwarded_props, dict) else {}
    ignored = [*(given.model_extra or ()), *_unknown(forwarded, Props, "forwardedProps.")]
    ignored += ["state"] if given.state else []
    ignored += sorted(
        {f"{one.role} messages" for one in given.messages if one.role in ("system", "developer")}
    )
    request = ChatRequest(
        "",
        given.thread_id,
        _joined(given.context or ()),
        run_id=given.run_id,
        resume=tuple(
            Resume(one.interrupt_id, one.status == "cancelled", one.payload) for one in given.resume or ()
        ),
        tools=tuple(ClientTool(one.name, one.description, one.parameters or {}) for one in given.tools or ()),
        calls=_latest_calls(given.messages),
        ignored=tuple(ignored),
        **_shared(_read(forwarded, Props, "forwardedProps")),
    )
    if request.resume:
        return request
    spoken = [message for message in given.messages if message.role in ("user", "assistant", "tool")]
    if spoken and isinstance(spoken[-1], ToolMessage) and request.calls:
        return structs.replace(request, resume=request.calls)
    if not spoken or not isinstance(spoken[-1], UserMessage):
        raise ValueError("There is nothing new to run. End the messages with a user message, or send resume.")
    return _with_message(request, spoken[-1])


def _with_message(request: ChatRequest, message: UserMessage) -> ChatRequest:
    images, files = [], []
    for part in () if isinstance(message.content, str) else message.content:
        if isinstance(part, TextPart):
            continue
        if part.type not in ("image", "document") or part.source.type != "data":
            raise Unsupported(
                "A message may hold text, and images and documents sent as data. The server fetches no URL."
            )
        try:
            data = b64decode("".join(part.source.value.split()), validate=True)
        except ValueError:
            raise ValueError(f"The data of the {part.type} is not base64.") from None
        if part.type == "image":
            images.append(Image(data))
        else:
            files.append(File(_file_name(part.metadata, part.source.mime_type), data))
    return structs.replace(request, prompt=_text(message.content), images=tuple(images), files=tuple(files))


def _file_name(metadata: object, media_type: str | None) -> str:
    from mimetypes import guess_extension

    if isinstance(metadata, dict) and isinstance(name := metadata.get("filename"), str):
        return name
    return f"document{guess_extension(media_type or '') or ''}"


def _text(content: str | Sequence[object]) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(part.text for part in content if isinstance(part, TextPart))


def _latest_calls(messages: Sequence[object]) -> tuple[Resume, ...]:
    calls: dict[str, Resume] = {}
    for message in messages:
        if isinstance(message, AssistantMessage):
            calls |= {one.id: Resume(one.id, True, None) for one in message.tool_calls or ()}
        elif isinstance(message, ToolMessage):
            failed = {"approved": False, "reason": message.error}
            payload = failed if message.error else {"answer": _text(message.content)}
            calls[message.tool_call_id] = Resume(message.tool_call_id, False, payload)
    ours = [(place, call) for key, call in calls.items() if (place := handed_over_at(key))]
    return tuple(call for place, call in ours if place == ours[-1][0])


def _joined(entries: Iterable[Context | _Entry]) -> str:
    return "\n".join(f"{entry.description}: {entry.value}" for entry in entries)
