"""An ACP agent's process, and opening a session in it."""

from __future__ import annotations

from collections.abc import Mapping

from ... import __version__
from ...core.errors import DriverError, Unsupported
from ...process.channel import Refused
from ...process.child import Launch
from ...process.lines import Message
from ...process.rpc import Rpc
from ..program import session_lost
from ..shapes import mapping, mappings

AUTH_REQUIRED = -32000
_PROTOCOL = 1
_CATEGORIES = {"model": "model", "effort": "thought_level", "mode": "mode"}


class Connection(Rpc):
    """Serves one run at a time, so that stopping a run can stop the whole process."""

    def __init__(self, name: str, settings: Message, env: Mapping[str, str] = {}) -> None:
        super().__init__(name)
        self.settings = settings  # the folder and the MCP servers
        self.env = env
        self.hello: Message = {}
        self._opened: Message = {}  # the session's options, as they now stand
        self.session: str | None = None  # None while one is being opened, when history is replayed

    async def open(self, launch: Launch) -> None:
        await self.start(launch)
        client = {"name": "adaptive-agent", "version": __version__}
        self.hello = await self.request(
            "initialize", {"protocolVersion": _PROTOCOL, "clientCapabilities": {}, "clientInfo": client}
        )
        if (spoken := self.hello.get("protocolVersion")) != _PROTOCOL:
            problem = f"{self.name} speaks ACP version {spoken}, and version {_PROTOCOL} is needed."
            raise DriverError("protocol_error", f"{problem} Use a release of it that speaks that one.")

    def offers(self, ability: str) -> bool:
        can = mapping(self.hello.get("agentCapabilities"))
        if ability == "load":
            return bool(can.get("loadSession"))
        if ability in ("image", "http"):
            return bool(
                mapping(can.get("promptCapabilities" if ability == "image" else "mcpCapabilities")).get(
                    ability
                )
            )
        return mapping(can.get("sessionCapabilities")).get(ability) is not None

    def dispatch(self, message: Message, size: int) -> None:
        about = mapping(message.get("params")).get("sessionId")
        if self.session is not None and about in (None, self.session):
            super().dispatch(message, size)
        elif "id" in message:
            self.respond(message, None)

    async def open_session(self, earlier: str | None, *, fork: bool, auth_method: str | None) -> None:
        self.session = None
        if any("url" in server for server in self.settings["mcpServers"]) and not self.offers("http"):
            raise Unsupported(
                f"{self.name} cannot reach an MCP server by URL. Give it to Agent(mcp_servers=)."
            )
        try:
            reply = await self._open(earlier, fork)
        except Refused as error:
            if error.code != AUTH_REQUIRED or auth_method is None:
                raise
            await self.request("authenticate", {"methodId": auth_method})
            reply = await self._open(earlier, fork)
        session = reply.get("sessionId") or (None if fork else earlier)
        if not isinstance(session, str):
            raise DriverError("protocol_error", f"{self.name} opened a session but did not give its id.")
        self.session, self._opened = session, reply

    async def _open(self, earlier: str | None, fork: bool) -> Message:
        if earlier is None:
            return await self.request("session/new", self.settings)
        way = next(filter(self.offers, ["fork"] if fork else ["resume", "load"]), None)
        if way is None:
            raise Unsupported(f"{self.name} cannot {'fork' if fork else 'load'} a session.")
        try:
            return await self.request(f"session/{way}", self.settings | {"sessionId": earlier})
        except Refused as error:
            if error.code == AUTH_REQUIRED:
                raise
            raise session_lost(f"{self.name} said: {error}") from error

    def current(self, what: str) -> str | None:
        """The session's "model", "effort" or "mode"."""
        if option := self._option(what):
            return option.get("currentValue")
        return mapping(self._opened.get(f"{what}s")).get(f"current{what.title()}Id")

    async def choose(self, what: str, value: str) -> None:
        if self.current(what) == value:
            return
        if option := self._option(what):
            choice = {"sessionId": self.session, "configId": option.get("id"), "value": value}
            option["currentValue"] = value
            self._opened |= await self.request("session/set_config_option", choice)
        elif older := mapping(self._opened.get(f"{what}s")):
            await self.request(f"session/set_{what}", {"sessionId": self.session, f"{what}Id": value})
            older[f"current{what.title()}Id"] = value
        else:
            raise Unsupported(f"{self.name} does not let its client choose the {what}.")

    def _option(self, what: str) -> Message | None:
        options = mappings(self._opened.get("configOptions"))
        return next((one for one in options if one.get("category") == _CATEGORIES[what]), None)

    def login_advice(self) -> str:
        ways = [
            f"{way.get('description') or way.get('name')} (auth_method={way.get('id')!r})"
            for way in mappings(self.hello.get("authMethods"))
        ]
        return f"{'; '.join(ways) or 'Log in with its own command'}."
