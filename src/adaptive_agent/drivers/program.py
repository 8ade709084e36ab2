"""What the drivers share: their options, finding and starting the program, deadlines and health."""

from __future__ import annotations

import asyncio
import os
import re
import shutil
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from ..core.driver import Outcome, Turn
from ..core.errors import AgentError, DriverError, Unsupported
from ..core.mcp import McpServer, check_servers
from ..core.options import check_environment
from ..core.policy import Capabilities, Policy
from ..process.child import Child, Launch
from ..process.pool import Pool
from .environment import inherited
from .host_calls import SERVER
from .relay import Relay
from .shapes import as_data, new_instructions, prompt_of

if TYPE_CHECKING:
    from ..models.protocol import Health

_PROBE_SECONDS = 30.0
_STATE_VERSION = 1


@dataclass(frozen=True)
class Product:
    """What to tell a user whose program is missing, old or logged out."""

    title: str
    install: str
    login: str
    oldest: tuple[int, ...] = ()

    def require_version(self, reported: object) -> None:
        if found := older_than(reported, self.oldest):
            oldest = ".".join(map(str, self.oldest))
            problem = f"{self.title} {found} is too old: {oldest} or later is needed. {self.install}"
            raise DriverError("cli_too_old", problem)

    def logged_out(self, said: str = "") -> DriverError:
        advice = f"{self.title} is not logged in, or its key was refused. {self.login}"
        return DriverError("not_logged_in", f"{advice} It said: {said}" if said else advice)


@dataclass(frozen=True, kw_only=True, eq=False)
class ProgramDriver(ABC):
    """The options are described in docs/drivers.md."""

    model: str | None = None
    instructions: str | None = None
    mcp_servers: Mapping[str, McpServer] = field(default_factory=dict)
    skills: str | os.PathLike[str] | None = None
    commands: bool = False
    extra_args: Sequence[str] = ()
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    inherit_env: bool | Sequence[str] = True
    withhold: Sequence[str] = field(default=(), repr=False)
    idle_timeout: float | None = 900.0
    timeout: float | None = 14400.0
    max_warm: int = 8
    warm_seconds: float = 300.0

    name: ClassVar[str]
    capabilities: ClassVar[Capabilities]

    def __post_init__(self) -> None:
        for option in ("extra_args", "inherit_env", "withhold"):
            if isinstance(getattr(self, option), str):
                raise TypeError(f"{option} takes a list of strings, not one string.")
        for option in ("idle_timeout", "timeout"):
            if (seconds := getattr(self, option)) is not None and not 0 < seconds < float("inf"):
                raise ValueError(f"{option} must be a number of seconds above zero, or None for no limit.")
        if not (self.max_warm >= 0 and self.warm_seconds >= 0):
            raise ValueError("max_warm and warm_seconds must be zero or more.")
        check_servers(self.mcp_servers)
        check_environment(self.env)
        if not all(
            isinstance(word, str) and "\0" not in word for word in (*self.extra_args, self.model or "")
        ):
            raise TypeError("model and extra_args take strings with no NUL in them.")
        if self.skills is not None:
            if "skills" in self.mcp_servers:
                raise ValueError("The skill library is the MCP server named 'skills'. Rename yours.")
            object.__setattr__(self, "skills", os.path.abspath(os.path.expanduser(self.skills)))

    def check(self, policy: Policy) -> None:  # noqa: B027 - most mixes are fine
        """Raise Unsupported for a mix of settings that `capabilities` alone does not rule out."""

    def owns_tool_name(self, name: str) -> bool:
        """A server of the host's under our server's name leaves no name for a host tool."""
        return SERVER in self.mcp_servers

    def own_files(self, turn: Turn) -> list[Path]:
        """What checkpoints must leave alone: putting back its transcripts or login would lose a session."""
        env = self._environment(turn.env)
        kept = self._state_paths(Path(env.get("HOME") or os.path.expanduser("~")), env)
        return [*kept, *map(Path, filter(None, (self.skills, turn.skills_dir)))]

    async def run(self, turn: Turn) -> Outcome:
        if not turn.workspace.is_dir():
            raise DriverError("workspace_missing", f"The workspace {turn.workspace} is not a folder.")
        if turn.tools and SERVER in self.mcp_servers:
            raise Unsupported(f"Host tools are the MCP server named {SERVER!r}. Rename yours.")
        return await self._attempt(turn, again=True)

    async def _attempt(self, turn: Turn, *, again: bool) -> Outcome:
        relay = Relay(turn, self.name)
        try:
            return await relay.supervise(self._equipped(relay), self.idle_timeout, self.timeout)
        except DriverError as error:
            if error.reason != "agent_crashed" or relay.heard:
                raise
            if not (again and relay.reused):
                if self._product.oldest:
                    await self._version()  # an old program dies of flags that it does not know
                raise
        return await self._attempt(turn, again=False)  # the warm process was dying as we took it

    async def _equipped(self, relay: Relay) -> Outcome:
        if not relay.turn.tools:
            return await self._converse(relay)
        from .tool_server import ToolServer

        with (await relay.turn.keep(ToolServer, ToolServer)).serving(relay) as relay.tool_server:
            return await self._converse(relay)

    async def health(self) -> Health:
        """Whether the program is there, new enough and logged in. No model is called."""
        from ..models.protocol import Health

        try:
            async with asyncio.timeout(_PROBE_SECONDS):
                return Health(True, await self._examine())
        except AgentError as error:
            return Health(False, str(error))
        except TimeoutError:
            return Health(False, f"{self._product.title} did not answer in {_PROBE_SECONDS:g} s.")

    @property
    @abstractmethod
    def _product(self) -> Product: ...

    @abstractmethod
    def _programs(self) -> Sequence[str | os.PathLike[str]]:
        """The names to look for on PATH, in order."""

    @abstractmethod
    def _own_variables(self, host: Mapping[str, str]) -> Sequence[str]:
        """Patterns for the host's variables that belong to this program."""

    @abstractmethod
    def _state_paths(self, home: Path, env: Mapping[str, str]) -> Sequence[Path]:
        """Where the program keeps its own things."""

    @abstractmethod
    async def _converse(self, relay: Relay) -> Outcome: ...

    @abstractmethod
    async def _examine(self) -> str: ...

    def _whole_prompt(self, turn: Turn, state: dict[str, Any]) -> str:
        """For an agent that takes nothing but the user's message."""
        told = filter(None, (None if state else self.instructions, new_instructions(turn, state)))
        words = prompt_of(turn, instructions="\n\n".join(told), schema=True)
        return words if self.commands else as_data(words)

    def _environment(self, given: Mapping[str, str]) -> dict[str, str]:
        env = {**self.env, **given}
        if self.inherit_env is False:
            return env
        more = () if self.inherit_env is True else self.inherit_env
        wanted = [*self._own_variables({**os.environ, **env}), *more]
        return inherited(os.environ, wanted, self.withhold) | env

    def _launch(
        self, arguments: Sequence[str], cwd: str | os.PathLike[str] = "/", env: Mapping[str, str] = {}
    ) -> Launch:
        env = self._environment(env)
        for program in self._programs():
            if found := shutil.which(os.path.expanduser(program), path=env.get("PATH", os.defpath)):
                return Launch([os.path.abspath(found), *arguments], os.fspath(cwd), env)
        sought = os.fspath(self._programs()[0])
        where = "is not a program" if os.sep in sought else "is not on PATH"
        raise DriverError("cli_missing", f"`{sought}` {where}. {self._product.install}")

    def _servers(self, relay: Relay) -> dict[str, McpServer]:
        turn, servers = relay.turn, dict(self.mcp_servers)
        if relay.tool_server is not None:
            servers[SERVER] = relay.tool_server
        if self.skills is not None:
            from ..skills.handover import SERVER_NAME, library_server

            servers[SERVER_NAME] = library_server(turn.skills_dir or self.skills, turn.workspace, turn.policy)
        return servers

    async def _pool(self, turn: Turn) -> Pool[Any]:
        return await turn.keep(self, lambda: Pool(self.max_warm, self.warm_seconds))

    async def _probe(self, *arguments: str) -> tuple[int | None, str]:
        """The exit status and output of a short command of the program's."""
        lines: list[bytes] = []
        child, launch = Child(lines.append, lambda _: None), self._launch(arguments)
        try:
            await child.start(launch)
            child.close_input()
            await asyncio.wait([child.exited], timeout=_PROBE_SECONDS)
        except OSError as error:
            raise DriverError(
                "cli_missing", f"Could not run {launch.command[0]}: {error.strerror}."
            ) from error
        finally:
            await child.stop()
        end = await child.exited
        return end.status, b"\n".join(lines).decode(errors="replace").strip() or end.stderr

    async def _version(self) -> str:
        status, said = await self._probe("--version")
        if status != 0:
            problem = f"{self._product.title} does not start: {said[:500]} {self._product.install}"
            raise DriverError("agent_crashed", problem)
        self._product.require_version(said)
        found = re.search(r"\d+\.\d+\S*", said)
        return f"{self._product.title} {found[0]}" if found else self._product.title


def older_than(reported: object, needed: tuple[int, ...]) -> str | None:
    """The version, if so. An unreadable one, or a source build's 0.0.0, gets the benefit of the doubt."""
    found = re.search(r"(\d+)\.(\d+)\.(\d+)", str(reported))
    return found[0] if found and (0, 0, 0) < tuple(map(int, found.groups())) < needed else None


def usual_places(name: str, home: Path, env: Mapping[str, str]) -> list[Path]:
    """Where a program of this name keeps its things, if it follows custom."""
    bases = {"CONFIG": ".config", "DATA": ".local/share", "STATE": ".local/state", "CACHE": ".cache"}
    below = [Path(env.get(f"XDG_{kind}_HOME") or home / base, name) for kind, base in bases.items()]
    return [home / f".{name}", *below]


def started_as(server: McpServer) -> dict[str, Any]:
    return {"command": os.fspath(server.command), "args": list(server.args), "env": dict(server.env)}


def saved(**fields: Any) -> dict[str, Any]:
    """A session's state, for the store."""
    return {"version": _STATE_VERSION, **fields}


def restored(turn: Turn, *names: str) -> dict[str, Any]:
    """The state that `saved` made, with a string under each of these names; empty for a new session."""
    state = turn.state
    if state is None:
        return {}
    known = isinstance(state, dict) and state.get("version") == _STATE_VERSION
    if not (known and all(isinstance(state.get(name), str) for name in names)):
        raise session_lost("its saved state is damaged, or from a newer version of this package")
    return dict(state)


def session_lost(why: object) -> DriverError:
    return DriverError("session_lost", f"The session cannot be continued ({why}). Use a new session key.")
