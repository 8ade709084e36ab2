"""Build the streams that providers send, and ask a model for one reply."""

import json
from types import SimpleNamespace

import pytest

from adaptive_agent.models import Message, ModelError, ReasoningPiece, Restart, TextPiece
from adaptive_agent.testing.model_server import RawReply

QUESTION = [Message("user", "Hello")]
DONE = b"data: [DONE]\n\n"


def event(payload):
    return f"data: {json.dumps(payload)}\n\n".encode()


def delta(finish=None, **fields):
    return event({"choices": [{"delta": fields, "finish_reason": finish}]})


def call(arguments=None, *, name=None, **fields):
    return delta(tool_calls=[{**fields, "function": {"name": name, "arguments": arguments}}])


def chunked(parts, *, ends=True):
    """Chunked encoding makes each part reach the parser alone, however TCP joins them."""
    body = b"".join(b"%x\r\n%s\r\n" % (len(part), part) for part in parts if part)
    return RawReply(body + (b"0\r\n\r\n" if ends else b""), headers={"transfer-encoding": "chunked"})


def stream(*parts):
    return RawReply(b"".join(parts))


def cut(data, random, longest):
    at = 0
    while at < len(data):
        size = random.randint(1, longest)
        yield data[at : at + size]
        at += size


class Pieces(list):
    async def __call__(self, piece):
        self.append(piece)

    def of(self, kind):
        return [piece for piece in self if isinstance(piece, kind)]

    def standing(self, kind):
        start = max((at for at, piece in enumerate(self) if isinstance(piece, Restart)), default=0)
        return "".join(piece.text for piece in self[start:] if isinstance(piece, kind))

    @property
    def text(self):
        return self.standing(TextPiece)

    @property
    def reasoning(self):
        return self.standing(ReasoningPiece)


async def ask(model, messages=QUESTION, pieces=None):
    async with model.connect() as connection:
        return await connection.complete(messages, Pieces() if pieces is None else pieces)


async def fail(model, messages=QUESTION, pieces=None):
    with pytest.raises(ModelError) as caught:
        await ask(model, messages, pieces)
    return SimpleNamespace(kind=caught.value.kind, message=str(caught.value))
