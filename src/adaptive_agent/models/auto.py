"""Choose a model when none is configured. Both candidates run on the user's own machine."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager

from . import local
from .ollama import DEFAULT_MODEL, DEFAULT_URL, Ollama
from .protocol import Completion, Connection, Health, Message, ModelError, OnPiece

_PROBE_TIMEOUT = 3

_WAYS = f"""\
No model is available. {{ollama}}
Any one of these gets you one:
  - The embedded model, from the [local] extra, with no key and no server. Run: {{install}}
  - Ollama, from https://ollama.com. With it running, run: ollama pull {DEFAULT_MODEL}
  - A hosted model. Set AGENT_PROVIDER, AGENT_MODEL and AGENT_API_KEY, as in .env.example."""


class Auto:
    """Ollama if it answers and has qwen2.5-coder:7b, or else the embedded model if it is installed."""

    def __init__(self, *, ollama_url: str = DEFAULT_URL, timeout: float = 60) -> None:
        self._ollama = Ollama(base_url=ollama_url, timeout=timeout)
        self._probe = Ollama(base_url=ollama_url, timeout=_PROBE_TIMEOUT)
        self._timeout = timeout
        self._chosen: Ollama | local.Local | None = None

    def __repr__(self) -> str:
        return f"Auto({self._chosen!r})" if self._chosen else "Auto()"

    @property
    def name(self) -> str:
        return self._chosen.name if self._chosen else "auto"

    @property
    def context_window(self) -> int | None:
        return self._chosen.context_window if self._chosen else None

    async def resolve(self) -> Ollama | local.Local:
        """The choice is made once. With no model to be had, ModelError lists the ways to get one."""
        if self._chosen is None:
            ollama = await self._probe.check()
            if not ollama.ok and not local.is_installed():
                from ..core.extras import install_command

                ways = _WAYS.format(ollama=ollama.detail, install=install_command("local"))
                raise ModelError("unavailable", ways)
            self._chosen = self._ollama if ollama.ok else local.Local(timeout=self._timeout)
        return self._chosen

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[Connection]:
        async with AsyncExitStack() as resources:
            yield _AutoConnection(self, resources)

    async def check(self) -> Health:
        try:
            return await (await self.resolve()).check()
        except ModelError as error:
            return Health(False, str(error))


class _AutoConnection:
    def __init__(self, auto: Auto, resources: AsyncExitStack) -> None:
        self._auto = auto
        self._resources = resources
        self._opening = asyncio.Lock()
        self._connection: Connection | None = None

    async def complete(self, messages: Sequence[Message], on_piece: OnPiece) -> Completion:
        async with self._opening:
            if self._connection is None:
                model = await self._auto.resolve()
                self._connection = await self._resources.enter_async_context(model.connect())
        return await self._connection.complete(messages, on_piece)
