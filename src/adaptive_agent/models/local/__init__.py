"""A model run by an embedded llama.cpp.

The engine, the download and the conversion all live in one child process (`worker`): the engine takes over
signal handlers, writes to the terminal and aborts on a bad file, and a process can be stopped at any moment.
"""

import os
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from copy import copy
from importlib.util import find_spec
from pathlib import Path
from typing import Self

from msgspec.structs import replace

from ...core.errors import MissingExtra
from ..dialect import Effort, Options
from ..endpoint import optional_count, require_name, require_positive
from ..protocol import Health, ModelError, ToolConnection
from .cache import Cache, Source, default_cache_folder, parse_source
from .job import Job

_FIRST_TOKEN_TIMEOUTS = 10


def is_installed() -> bool:
    return all(find_spec(package) for package in ("xllamacpp", "gguf", "huggingface_hub"))


class Local:
    """`model` is a Hugging Face repository (`owner/name` or `owner/name:Q8_0`), a GGUF file or a folder.

    With none, the default model is used. It is downloaded and loaded on the first request. `timeout` is the
    longest silence, in seconds; the first token gets ten times that. Raises MissingExtra without `[local]`.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | None = None,
        *,
        timeout: float = 60,
        first_token_timeout: float | None = None,
        temperature: float = 0,
        max_tokens: int = 2048,
        context_window: int = 8192,
        threads: int | None = None,
        cache_dir: str | os.PathLike[str] | None = None,
    ) -> None:
        if not is_installed():
            raise MissingExtra("local", "The embedded model")
        if first_token_timeout is None:
            first_token_timeout = timeout * _FIRST_TOKEN_TIMEOUTS
        self.context_window = int(require_positive("context_window", context_window))
        self._timeout = require_positive("timeout", timeout)
        self._first_token_timeout = require_positive("first_token_timeout", first_token_timeout)
        self._options = Options(temperature=temperature, max_tokens=optional_count("max_tokens", max_tokens))
        self._cache = Cache(Path(cache_dir or default_cache_folder()).expanduser().absolute())
        self._job = Job(
            source=None if model is None else parse_source(_named(model)),
            cache=str(self._cache.root),
            context_window=self.context_window,
            threads=None if threads is None else int(require_positive("threads", threads)),
        )

    def __repr__(self) -> str:
        return f"Local({self.name!r})"

    @property
    def name(self) -> str:
        return self._chosen().name

    @property
    def host(self) -> None:
        """Requests stay on this machine."""

    def variant(self, *, name: str | None = None, effort: Effort | None = None) -> Self:
        """Another embedded model, with the same settings. It has no effort to set."""
        other = copy(self)
        if name is not None:
            other._job = replace(self._job, source=parse_source(_named(name)))
        return other

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[ToolConnection]:
        from .connection import LocalConnection

        connection = LocalConnection(self._job, self._options, self._timeout, self._first_token_timeout)
        async with aclosing(connection):
            yield connection

    async def check(self) -> Health:
        """Look on disk. A model that is yet to be downloaded counts as healthy."""
        source = self._chosen()
        try:
            file = self._cache.find(source)
        except ModelError as error:
            return Health(False, str(error))
        if file:
            return Health(True, f"{source.name} is ready at {file}.")
        work = "converted" if source.is_path else "downloaded"
        return Health(True, f"{source.name} will be {work} on first use, into {self._cache.root}.")

    def _chosen(self) -> Source:
        return self._job.source or self._cache.default_source()


def _named(model: str | os.PathLike[str]) -> str | Path:
    return require_name(model) if isinstance(model, str) else Path(model)
