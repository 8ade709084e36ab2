"""One call to the model, with its accounting, and the action in its reply."""

from __future__ import annotations

import json
import time
from collections.abc import Sequence

from ..core.errors import DriverError
from ..core.wire import scrubbed, well_formed
from ..models.protocol import Completion, Connection, Message, ModelError, OnPiece, Piece, Restart, TextPiece
from .actions import Action, BadReply, native_call, to_action
from .futility import Futile, Watch
from .replies import parse_reply
from .work import Work

# Leaving a stream loses its token counts, so a model that is about to finish may do so.
_PATIENCE_SECONDS = 1.0
_LOOPING = "it kept repeating itself"


class ModelFailed(DriverError):
    def __init__(self, error: ModelError) -> None:
        super().__init__("model_unavailable" if error.kind == "unavailable" else "llm_error", str(error))
        self.overflow = error.kind == "overflow"


async def consult(work: Work, messages: Sequence[Message], on_piece: OnPiece) -> Completion:
    model = work.options.model
    work.trace("llm_call_start", model=model.name)
    began = time.monotonic()
    try:
        completion = await _complete(work.connection, messages, on_piece)
    except ModelError as error:
        work.trace("error", errorKind="llm_call_failed", message=str(error), model=model.name)
        raise ModelFailed(error) from error
    usage = completion.usage
    work.turn.usage += usage
    work.trace(
        "llm_call",
        model=model.name,
        response=as_message(completion).content,
        durationMs=round((time.monotonic() - began) * 1000),
        inputTokens=usage.input_tokens,
        outputTokens=usage.output_tokens,
        cacheHit=usage.cached_tokens > 0,
        retries=completion.retries,
    )
    return completion


class _Abandoned(Exception):
    def __init__(self, futile: Futile) -> None:
        self.futile = futile


async def _complete(connection: Connection, messages: Sequence[Message], on_piece: OnPiece) -> Completion:
    """A slow model is not left to spend minutes on a reply that is already of no use."""
    watch, last_of_use = Watch(), time.monotonic()

    async def watching(piece: Piece) -> None:
        nonlocal watch, last_of_use
        await on_piece(piece)
        if isinstance(piece, Restart):
            watch = Watch()
        elif isinstance(piece, TextPiece) and watch.found is None:
            watch.feed(piece.text)
            last_of_use = time.monotonic()
        elif watch.found and time.monotonic() - last_of_use >= _PATIENCE_SECONDS:
            raise _Abandoned(watch.found)

    try:
        return await connection.complete(messages, watching)
    except _Abandoned as abandoned:
        text, is_looping = abandoned.futile.text, abandoned.futile.is_looping
        return Completion(text=text, cut_off=is_looping, finish_reason=_LOOPING if is_looping else None)


def action_in(completion: Completion) -> Action:
    if completion.cut_off:
        why = f" ({completion.finish_reason})" if completion.finish_reason else ""
        raise BadReply(f"It was cut off{why}, so it was not run. Keep it shorter.")
    if completion.tool_calls:
        call = completion.tool_calls[0]
        return to_action(scrubbed(native_call(call.name, call.arguments)))
    return parse_reply(well_formed(completion.text))


def as_message(completion: Completion) -> Message:
    """The reply as history holds it. A native tool call is kept as the action that it stands for."""
    text = completion.text
    for call in completion.tool_calls[:1]:
        text = json.dumps({"action": call.name, "input": call.arguments}, ensure_ascii=False)
    return Message("assistant", well_formed(text).strip() or "(empty)", completion.echo)
