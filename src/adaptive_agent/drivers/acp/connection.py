"""An ACP agent's process, and opening a session in it."""

from __future__ import annotations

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


class Connection(Rpc):
    """Serves one run at a time, so that stopping a run can stop the whole process."""

    def __init__(self, name: str, settings: Message) -> None:
        super().__init__(name)
        self.settings = settings  # the folder and the MCP servers
        self.hello: Message = {}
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
        return mapping(can.get("sessionCapabilities")).get(ability) is not None

    def dispatch(self, message: Message, size: int) -> None:
        about = mapping(message.get("params")).get("sessionId")
        if self.session is not None and about in (None, self.session):
            super().dispatch(message, size)
        elif "id" in message:
            self.respond(message, None)

    async def open_session(self, earlier: str | None, *, fork: bool, model: str | None) -> None:
        self.session = None
        if earlier is None:
            reply = await self.request("session/new", self.settings)
        else:
            reply = await self._reopen(earlier, fork)
        session = reply.get("sessionId") or (None if fork else earlier)
        if not isinstance(session, str):
            raise DriverError("protocol_error", f"{self.name} opened a session but did not give its id.")
        if model is not None:
            await self._choose(model, session, reply)
        self.session = session

    async def _reopen(self, earlier: str, fork: bool) -> Message:
        way = next(filter(self.offers, ["fork"] if fork else ["resume", "load"]), None)
        if way is None:
            raise Unsupported(f"{self.name} cannot {'fork' if fork else 'load'} a session.")
        try:
            return await self.request(f"session/{way}", self.settings | {"sessionId": earlier})
        except Refused as error:
            if error.code == AUTH_REQUIRED:
                raise
            raise session_lost(f"{self.name} said: {error}") from error

    async def _choose(self, model: str, session: str, opened: Message) -> None:
        for option in mappings(opened.get("configOptions")):
            if option.get("category") == "model":
                choice = {"sessionId": session, "configId": option.get("id"), "value": model}
                await self.request("session/set_config_option", choice)
                return
        if not opened.get("models"):
            raise Unsupported(f"{self.name} does not let its client choose the model.")
        await self.request("session/set_model", {"sessionId": session, "modelId": model})

    def login_advice(self) -> str:
        ways = [m.get("description") or m.get("name") for m in mappings(self.hello.get("authMethods"))]
        return f"{'; '.join(str(way) for way in ways if way) or 'Log in with its own command'}."
