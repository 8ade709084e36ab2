"""Choose a model when none is configured. Both candidates run on the user's own machine."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from copy import copy
from typing import Self

from . import local
from .dialect import Effort, without_none
from .ollama import DEFAULT_MODEL, DEFAULT_URL, Ollama
from .protocol import Completion, Health, Message, ModelError, OnPiece, ToolConnection, ToolSchema, Traits

_PROBE_TIMEOUT = 3

_WAYS = f"""\
No model is available. {{ollama}}
Any one of these gets you one:
  - The embedded model, from the [local] extra, with no key and no server. Run: {{install}}
  - Ollama, from https://ollama.com. With it running, run: ollama pull {DEFAULT_MODEL}
  - A hosted model. Set AGENT_PROVIDER, AGENT_MODEL and AGENT_API_KEY, as in .env.example."""


class Auto:
    """Ollama if it answers and has qwen2.5-coder:7b, or else the embedded model if it is installed.

    An option that is left as None takes the default of whichever is chosen.
    """

    def __init__(
        self,
        *,
        ollama_url: str = DEFAULT_URL,
        timeout: float = 60,
        temperature: float | None = None,
        max_tokens: int | None = None,
        effort: Effort | None = None,
        context_window: int | None = None,
    ) -> None:
        self._options = without_none(
            {"temperature": temperature, "max_tokens": max_tokens, "context_window": context_window}
        )
        self._ollama = Ollama(base_url=ollama_url, timeout=timeout, effort=effort, **self._options)
        self._probe = Ollama(base_url=ollama_url, timeout=_PROBE_TIMEOUT)
        self._timeout = timeout
        self._other_name: str | None = None
        self._chosen: Ollama | local.Local | None = None

    def __repr__(self) -> str:
        return f"Auto({self._chosen!r})" if self._chosen else "Auto()"

    @property
    def name(self) -> str:
        return self._chosen.name if self._chosen else "auto"

    @property
    def context_window(self) -> int | None:
        return self._chosen.context_window if self._chosen else None

    @property
    def host(self) -> str | None:
        """Where requests go, or None if that is this machine."""
        return (self._chosen or self._ollama).host

    def variant(self, *, name: str | None = None, effort: Effort | None = None) -> Self:
        """Another model of whichever kind is chosen, or this one at another effort."""
        other = copy(self)
        other._ollama = self._ollama.variant(name=name, effort=effort)
        other._other_name = name or self._other_name
        other._chosen = self._chosen and self._chosen.variant(name=name, effort=effort)
        return other

    async def resolve(self) -> Ollama | local.Local:
        """The choice is made once. With no model to be had, ModelError lists the ways to get one."""
        if self._chosen is None:
            ollama = await self._probe.check()
            if not ollama.ok and not local.is_installed():
                from ..core.extras import install_command

                ways = _WAYS.format(ollama=ollama.detail, install=install_command("local"))
                raise ModelError("unavailable", ways)
            self._chosen = (
                self._ollama
                if ollama.ok
                else local.Local(self._other_name, timeout=self._timeout, **self._options)
            )
        return self._chosen

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[ToolConnection]:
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
        self._connection: ToolConnection | None = None

    async def traits(self) -> Traits:
        try:
            return await (await self._open()).traits()
        except ModelError:
            return Traits(local=True, tools=False, concurrent=False)  # `complete` will say what is wrong

    async def complete(
        self, messages: Sequence[Message], on_piece: OnPiece, tools: Sequence[ToolSchema] = ()
    ) -> Completion:
        return await (await self._open()).complete(messages, on_piece, tools)

    async def _open(self) -> ToolConnection:
        async with self._opening:
            if self._connection is None:
                model = await self._auto.resolve()
                self._connection = await self._resources.enter_async_context(model.connect())
        return self._connection
