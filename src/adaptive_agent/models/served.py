"""What the models behind an HTTP API share."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from copy import copy
from typing import Self, get_args

from msgspec.structs import replace

from .dialect import Dialect, Effort, Options
from .endpoint import Endpoint, optional_count, require_name
from .protocol import ToolConnection, Traits


class ServedModel(ABC):
    def __init__(self, model: str, endpoint: Endpoint, context_window: int | None, options: Options) -> None:
        self.name = require_name(model)
        self.context_window = optional_count("context_window", context_window)
        self._endpoint = endpoint
        self._options = replace(
            options,
            max_tokens=optional_count("max_tokens", options.max_tokens),
            effort=require_effort(options.effort),
        )

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r}, base_url={self._endpoint.shown!r})"

    @property
    def host(self) -> str | None:
        """Where requests go, or None if that is this machine."""
        return None if self._endpoint.is_loopback else self._endpoint.host

    def variant(self, *, name: str | None = None, effort: Effort | None = None) -> Self:
        """Another model at the same provider, or this one at another effort. All else is kept."""
        other = copy(self)
        other.name = self.name if name is None else require_name(name)
        other._options = replace(self._options, effort=require_effort(effort) or self._options.effort)
        return other

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[ToolConnection]:
        from .http import open_client
        from .remote import RemoteConnection

        endpoint, local = self._named_endpoint(), self._is_local()
        assumed = Traits(local=local, images=True, concurrent=not local, context_window=self.context_window)
        async with open_client(endpoint, self._headers()) as client:
            yield RemoteConnection(client, endpoint, self._dialect(), assumed)

    @abstractmethod
    def _dialect(self) -> Dialect: ...

    def _headers(self) -> dict[str, str]:
        return self._endpoint.bearer()

    def _is_local(self) -> bool:
        return self._endpoint.is_loopback

    def _named_endpoint(self) -> Endpoint:
        """The endpoint, with any advice that names this model."""
        return self._endpoint


def require_effort(effort: Effort | None) -> Effort | None:
    if effort is not None and effort not in get_args(Effort):
        raise ValueError(f"effort must be one of {', '.join(get_args(Effort))}.")
    return effort
