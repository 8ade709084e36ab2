"""The four APIs that `ScriptedServer` speaks. Each is written apart from our client for it.

A module's `read` takes a request, and raises `Refused` for one that the real service refuses. Its `write`
gives the stream of a reply, with a None at the point where the text has been sent and the end has not.
"""

from types import ModuleType

from . import anthropic, chat, ollama, responses


def api_at(path: str) -> ModuleType:
    endings = {"/responses": responses, "/messages": anthropic, "/api/chat": ollama}
    return next((api for ending, api in endings.items() if path.endswith(ending)), chat)
