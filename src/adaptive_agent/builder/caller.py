"""Calls a model in the dialect that suits it, and accounts for each call."""

from __future__ import annotations

import time
from collections.abc import Iterable, Sequence

from msgspec import structs

from ..core.driver import Turn
from ..core.errors import DriverError
from ..core.result import Usage
from ..core.tools import Tool
from ..models.protocol import (
    Completion,
    Connection,
    Message,
    Model,
    ModelError,
    OnPiece,
    ToolConnection,
    Traits,
)
from .dialects.base import Dialect, Role
from .dialects.native import Native
from .dialects.text.dialect import Text
from .options import Options
from .reporter import Reporter

_REASONS = {"unavailable": "model_unavailable", "rate_limited": "rate_limited"}
_MOST_RESULT_CHARS = 30_000


class ModelFailed(DriverError):
    def __init__(self, error: ModelError) -> None:
        super().__init__(_REASONS.get(error.kind, "llm_error"), str(error))
        self.overflow = error.kind == "overflow"


class Caller:
    def __init__(
        self,
        model: Model,
        connection: Connection,
        traits: Traits,
        options: Options,
        turn: Turn,
        reporter: Reporter,
    ) -> None:
        self._model, self._connection, self.traits, self._options = model, connection, traits, options
        self._spend, self._reporter = turn.spend, reporter
        is_native = options.dialect == "native" or (options.dialect == "auto" and not traits.local)
        self.dialect: Dialect = (Native if is_native else Text)(options.packages)

    @classmethod
    async def open(
        cls, model: Model, key: object, options: Options, turn: Turn, reporter: Reporter
    ) -> Caller:
        connection = await turn.keep(("model", key), model.connect)
        if isinstance(connection, ToolConnection):
            traits = await connection.traits()
        else:
            traits = Traits(local=True, tools=False, concurrent=False)
        caller = cls(model, connection, traits, options, turn, reporter)
        if caller.dialect.is_native and not traits.tools:
            await caller._do_without_tools()
        return caller

    @property
    def token_budget(self) -> int:
        """For the history. The rest of the model's window is for the opening and the reply."""
        window = self.traits.context_window or self._model.context_window
        bounds = [self._options.compaction_threshold, window and window * 3 // 5]
        return min(filter(None, bounds), default=self.dialect.history_tokens)

    @property
    def result_chars(self) -> int:
        """How much of one result the model is shown."""
        return min(max(self.token_budget // 2, 1000), _MOST_RESULT_CHARS)

    async def ask(
        self,
        role: Role,
        history: Sequence[Message],
        on_piece: OnPiece,
        *,
        hosts: Iterable[Tool] = (),
        instructions: str = "",
    ) -> Completion:
        name = self._model.name
        await self._spend(Usage(model_calls=1))
        self._reporter.trace("llm_call_start", model=name)
        began = time.monotonic()
        try:
            try:
                completion = await self._complete(role, history, on_piece, hosts, instructions)
            except ModelError as error:
                if error.kind != "no_tools" or not self.dialect.is_native:
                    raise
                await self._do_without_tools()
                completion = await self._complete(role, history, on_piece, hosts, instructions)
        except ModelError as error:
            self._reporter.trace("error", errorKind="llm_call_failed", message=str(error), model=name)
            raise ModelFailed(error) from error
        self._trace(completion, time.monotonic() - began)
        await self._spend(structs.replace(completion.usage, model_calls=0))
        return completion

    async def _complete(
        self,
        role: Role,
        history: Sequence[Message],
        on_piece: OnPiece,
        hosts: Iterable[Tool],
        instructions: str,
    ) -> Completion:
        system, *examples = self.dialect.opening(role)
        if instructions:
            system = Message("system", f"{system.content}\n\nFrom the application:\n{instructions}")
        seen = history if self.traits.images else [structs.replace(one, images=()) for one in history]
        tools = self.dialect.offer(role, hosts)
        return await self.dialect.complete(self._connection, [system, *examples, *seen], on_piece, tools)

    async def _do_without_tools(self) -> None:
        name = self._model.name
        if self._options.dialect == "native":
            raise DriverError("unsupported", f"{name} takes no tools. Set the dialect to auto or text.")
        self.dialect = Text(self._options.packages)
        await self._reporter.warn(f"{name} takes no tools, so it is asked to write its actions as text.")

    def _trace(self, completion: Completion, seconds: float) -> None:
        usage = completion.usage
        self._reporter.trace(
            "llm_call",
            model=self._model.name,
            response=Text.record(completion).content,
            durationMs=round(seconds * 1000),
            inputTokens=usage.input_tokens,
            outputTokens=usage.output_tokens,
            cacheHit=usage.cached_tokens > 0,
            cachedTokens=usage.cached_tokens,
            reasoningTokens=usage.reasoning_tokens,
            finishReason=completion.finish_reason,
            retries=completion.retries,
        )
