"""What the worker is told, and what it says back, one JSON line each."""

from collections.abc import Callable

from msgspec import Struct

from ..protocol import Kind
from .cache import Source

OnProgress = Callable[[str, int, int | None], None]  # label, done, total


class Job(Struct, frozen=True, kw_only=True):
    source: Source | None
    cache: str
    context_window: int
    threads: int | None
    port: int = 0
    api_key: str = ""


class Working(Struct, frozen=True, tag=True):
    label: str
    done: int = 0
    total: int | None = None


class Ready(Struct, frozen=True, tag=True):
    address: str
    prefixes: str  # the folder where the engine may save its state, or "" if there is none
    fingerprint: str  # changes with the model file and with the engine


class Failed(Struct, frozen=True, tag=True):
    kind: Kind
    message: str


Report = Working | Ready | Failed
