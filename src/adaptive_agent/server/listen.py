"""Runs the app on uvicorn."""

from __future__ import annotations

import asyncio
import ipaddress
import secrets
import signal
import socket
import threading
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Unpack
from urllib.parse import quote

import uvicorn
from starlette.types import ASGIApp

from ..core.agent import Agent
from ..core.errors import Unsupported
from ..core.tasks import uninterrupted
from ..stores.store import SqlStore
from .app import App, create_app
from .options import ServerOptions

_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_SHUTDOWN_SECONDS = 5
_UNACKNOWLEDGED_MS = 120_000


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # they are the caller's

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        # uvicorn waits for responses before it tells the app, and a stream would wait for its run.
        if isinstance(self.config.app, App):
            await self.config.app.__aexit__()
        await super().shutdown(sockets)
        for connection in list(self.server_state.connections):
            connection.transport.abort()


@asynccontextmanager
async def serving(app: ASGIApp, *, host: str = "127.0.0.1", port: int = 0) -> AsyncIterator[str]:
    """Serve `app` as it is for the length of the block, and give its URL. Port 0 takes a free one."""
    config = uvicorn.Config(
        app, ws="none", log_config=None, access_log=False, timeout_graceful_shutdown=_SHUTDOWN_SECONDS
    )
    server = _Server(config)
    with _listen(host, port) as listener:
        url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        task = asyncio.create_task(server.serve([listener]))
        try:
            while not (server.started or task.done()):
                await asyncio.wait([task], timeout=0.005)
            if task.done():
                raise RuntimeError("The app failed to start.") from task.exception()
            yield url
        finally:
            server.should_exit = True
            await uninterrupted(task)


def serve(
    agent: Agent, *, host: str = "127.0.0.1", port: int = 8080, **options: Unpack[ServerOptions]
) -> None:
    """Serve the agent and its page until Ctrl-C. With no `token`, it makes one and prints it in the link."""
    made = options.get("token") is None
    options["token"] = secrets.token_urlsafe(24) if made else options["token"]
    options.setdefault("files", True)
    if (names := options.get("hosts")) or _is_loopback(host):
        options["hosts"] = [*_LOOPBACK, host, *(names or ())]
    app = create_app(agent, **options)

    async def main() -> None:
        if isinstance(agent.store, SqlStore):
            await agent.store.open()
        with _stop_signal() as stopped:
            async with serving(app, host=host, port=port) as url:
                # Browsers send no fragment, so the token stays out of logs.
                fragment = f"#token={quote(options['token'] or '')}" if made else ""
                print(f"Serving {agent.driver.name} at {url}/{fragment}", flush=True)
                await stopped.wait()

    asyncio.run(main())


@contextmanager
def _stop_signal() -> Iterator[asyncio.Event]:
    loop, stopped = asyncio.get_running_loop(), asyncio.Event()
    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
        numbers.append(signal.SIGHUP)
    if threading.current_thread() is not threading.main_thread():
        numbers = []  # only the main thread gets signals
    for number in numbers:
        loop.add_signal_handler(number, stopped.set)
    try:
        yield stopped
    finally:
        for number in numbers:
            loop.remove_signal_handler(number)


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, OverflowError, TypeError) as error:
        reason = str(getattr(error, "strerror", None) or error).partition(" (while")[0].rstrip(".")
        raise Unsupported(
            f"Cannot listen on {host}:{port}: {reason}. Choose another host or port."
        ) from error
    # Accepted sockets inherit both. ASGI has no way to drop a peer that never reads; the kernel has.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if hasattr(socket, "TCP_USER_TIMEOUT"):
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, _UNACKNOWLEDGED_MS)
    return listener


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
