"""The ASGI app: its routes, its checks on every request, and its lifetime."""

from __future__ import annotations

import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any, Unpack

from starlette.applications import Starlette
from starlette.convertors import PathConvertor, register_url_convertor
from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from .. import __version__
from ..core.agent import Agent
from ..runs.local import LocalRuns
from ..runs.protocol import Runs
from ..runs.stored import StoredRuns
from ..stores.store import SqlStore
from . import pages
from .access import Caller, caller_of, origin_fault
from .chat import Chat
from .errors import HANDLERS, json_response
from .exports import Exports
from .granting import exposure
from .history import History
from .libraries import skill_options
from .options import Config, ServerOptions
from .pending import PendingChanges
from .sse import BODY_SEND

Endpoint = Callable[[Request, Caller], Awaitable[Response]]


class _AnyText(PathConvertor):
    """Starlette's `path` stops at a line break, which a session key or a file name may hold."""

    regex = "(?s:.*)"


class App:
    """Made by `create_app`.

    A mounted app is told nothing of start-up and shutdown, so put `async with app:` in the outer app's
    lifespan. Inside it the agent stays warm, and leaving it ends every run.
    """

    def __init__(self, agent: Agent, config: Config) -> None:
        self._agent, self._config = agent, config
        store, limit = agent.store, config.max_runs
        self._runs: Runs = StoredRuns(store, limit) if isinstance(store, SqlStore) else LocalRuns(limit)
        self._held = AsyncExitStack()
        self._has_skills = config.files and skill_options(agent, config) is not None
        self._inner: ASGIApp = Starlette(
            routes=self._routes(), exception_handlers=HANDLERS, lifespan=self._lifespan
        )
        if config.cors_origins:
            self._inner = CORSMiddleware(
                self._inner,
                allow_origins=config.cors_origins,
                allow_methods=["GET", "POST", "PUT", "PATCH", "DELETE"],
                allow_headers=["*"],
                allow_credentials="*" not in config.cors_origins,
                expose_headers=["X-Run-Id", "Retry-After", "Content-Disposition"],
            )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and (fault := origin_fault(self._config, Headers(scope=scope))):
            await fault.response()(scope, receive, send)
        else:
            scope[BODY_SEND] = send
            await self._inner(scope, receive, send)

    async def __aenter__(self) -> App:
        if warning := exposure(self._agent, self._config):
            logging.getLogger("adaptive_agent").warning(warning)
        await self._held.enter_async_context(self._agent)
        self._held.push_async_callback(self._runs.close)
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self._held.aclose()

    def openapi(self, prefix: str = "") -> dict[str, Any]:
        """Its routes as an OpenAPI document. `prefix` is where the app is mounted."""
        from .openapi import document

        return document(self._described, prefix, token=self._config.token is not None)

    async def _openapi(self, request: Request) -> Response:
        return json_response(self.openapi() | {"servers": [{"url": request.scope.get("root_path") or "/"}]})

    @asynccontextmanager
    async def _lifespan(self, _: Starlette) -> AsyncIterator[None]:
        async with self:
            yield

    def _routes(self) -> list[Route]:
        register_url_convertor("any_text", _AnyText())
        chat, history = (
            Chat(self._agent, self._config, self._runs),
            History(self._agent, self._config, self._runs),
        )
        pending = PendingChanges(self._runs)
        api: list[tuple[str, str, Endpoint]] = [
            ("POST", "/v1/chat", chat.start),
            ("GET", "/v1/runs/{run}/events", chat.follow),
            ("POST", "/v1/runs/{run}/decisions/{decision}", chat.decide),
            ("GET", "/v1/runs/{run}/decisions/{decision}/changes/{path:any_text}", pending.changes),
            ("POST", "/v1/runs/{run}/messages", chat.steer),
            ("DELETE", "/v1/runs/{run}", chat.cancel),
            ("GET", "/v1/sessions", history.sessions),
            ("GET", "/v1/sessions/{key:any_text}/export", Exports(self._agent.store, history).export),
            ("GET", "/v1/sessions/{key:any_text}", history.session),
            ("PATCH", "/v1/sessions/{key:any_text}", history.rename),
            ("DELETE", "/v1/sessions/{key:any_text}", history.delete),
            ("GET", "/v1/capabilities", self._capabilities),
        ]
        public = [Route("/healthz", _health), Route("/openapi.json", self._openapi)]
        if self._config.files:
            from .files import Files
            from .undo import Undo

            files = Files(self._agent, self._config)
            undo = Undo(files.workspace, self._config)
            api += [
                ("GET", "/v1/runs/{run}/decisions/{decision}/files/{path:any_text}", pending.staged_file),
                ("GET", "/v1/files", files.listing),
                ("GET", "/v1/files/{path:any_text}", files.download),
                ("PUT", "/v1/files/{path:any_text}", files.upload),
                ("PATCH", "/v1/files/{path:any_text}", files.rename),
                ("DELETE", "/v1/files/{path:any_text}", files.delete),
                ("GET", "/v1/history", undo.history),
                ("POST", "/v1/undo", undo.undo),
                ("POST", "/v1/redo", undo.redo),
            ]
        if self._has_skills:
            from .skills import Skills

            skills = Skills(self._agent, self._config, self._runs)
            api += [
                ("GET", "/v1/skills", skills.listing),
                ("POST", "/v1/skills/{name}/runs", skills.run),
                ("POST", "/v1/skills/{name}/rollback", skills.rollback),
                ("DELETE", "/v1/skills/{name}", skills.remove),
            ]
        if self._config.page:
            api.append(("POST", "/v1/markdown", pages.markdown))
            public += [Route("/", pages.asset), Route("/page/{name}", pages.asset)]
        self._described: list[tuple[str, str, Callable[..., Any]]] = [*api, ("GET", "/healthz", _health)]
        return [*(self._guarded(*route) for route in api), *public]

    def _guarded(self, method: str, path: str, endpoint: Endpoint) -> Route:
        async def guarded(request: Request) -> Response:
            return await endpoint(request, await caller_of(self._config, request))

        return Route(path, guarded, methods=[method], name=endpoint.__name__)

    async def _capabilities(self, request: Request, caller: Caller) -> Response:
        """Tell what the agent can do, and the server's limits."""
        config = self._config
        lack = await _choose_model(self._agent.driver) if "choose" in request.query_params else {}
        model = _model_of(self._agent.driver)
        return json_response(
            {
                "version": __version__,
                "agent": self._agent.driver.name,
                "capabilities": self._agent.capabilities,
                "protocol": config.protocol,
                "models": [*config.models],
                "efforts": [*config.efforts],
                "files": config.files,
                "skills": self._has_skills,
                "model": model and model | lack,
                "network": self._agent.policy.merged(config.run_options.get("policy")).network is True,
                "maxBodyBytes": config.max_body_bytes,
                "maxUploadBytes": config.max_upload_bytes,
            }
        )


def create_app(agent: Agent, **options: Unpack[ServerOptions]) -> App:
    """An ASGI app for the agent, to run or to mount. Without `token` or `identify`, anyone may call it."""
    if unknown := options.keys() - ServerOptions.__optional_keys__:
        raise TypeError(f"Unknown server option: {', '.join(sorted(unknown))}")
    config = Config(**options)
    for model in config.models:
        agent.check(model=model)
    for effort in config.efforts:
        agent.check(effort=effort)
    return App(agent, config)


async def _choose_model(driver: object) -> dict[str, object]:
    """With none configured, choose now what the first request would, or tell why there is none."""
    from ..models import Auto, ModelError

    if isinstance(model := getattr(driver, "model", None), Auto):
        try:
            await model.resolve()
        except ModelError as error:
            return {"unavailable": str(error)}
    return {}


def _model_of(driver: object) -> dict[str, object] | None:
    """`hosts` are the other machines that its requests go to, or None if a model does not tell."""
    models: list[Any] = [one for name in ("model", "second_model") if (one := getattr(driver, name, None))]
    if not (models and hasattr(models[0], "connect")):  # a hosted agent keeps its own
        return None
    known = all(hasattr(one, "host") for one in models)
    hosts = [*dict.fromkeys(one.host for one in models if one.host)] if known else None
    return {"name": models[0].name, "hosts": hosts}


async def _health(request: Request) -> Response:
    """Tell that the server is up."""
    return json_response({"status": "ok"})
