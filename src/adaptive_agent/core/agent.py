"""The one way to run any driver."""

from __future__ import annotations

import asyncio
import os
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, Unpack, get_origin

from .budget import Budget
from .checkpoints import Checkpoints
from .driver import Driver
from .equipment import Equipment
from .gate import DecisionHandler
from .log import Buffer
from .mcp import McpServer
from .options import GivenTool, RunOptions, combined, require_supported, validate
from .policy import Capabilities, Policy, require_enforceable
from .resources import Resources
from .result import Result
from .run import Observer, Run, RunSpec
from .schemas import schema_fault, schema_of
from .sessions import MemoryStore, Store
from .tasks import uninterrupted
from .tools import as_tools
from .wire import well_formed

__all__ = ["Agent", "RunOptions"]


class Agent:
    """A driver, a workspace and the rules to run them by.

    Inside `async with agent:`, child processes stay warm between runs.
    """

    def __init__(
        self,
        driver: Driver,
        *,
        workspace: str | os.PathLike[str] = ".",
        policy: Policy | None = None,
        store: Store | None = None,
        stream: bool | None = None,
        on_decision: DecisionHandler | None = None,
        buffer: Buffer | None = None,
        observers: Sequence[Observer] = (),
        tools: Sequence[GivenTool] = (),
        mcp_servers: Mapping[str, McpServer] | None = None,
        instructions: str | None = None,
        budget: Budget | None = None,
        timeout: float | None = None,
        checkpoints: bool | Checkpoints = False,
    ) -> None:
        self.driver = driver
        self.workspace = Path(workspace).resolve()
        self.policy = policy or Policy()
        self.store: Store = MemoryStore() if store is None else store
        self.checkpoints = Checkpoints() if checkpoints is True else checkpoints or None
        self._stream = stream
        self._on_decision = on_decision
        self._buffer = buffer or Buffer()
        self.observers = tuple(observers)
        self._given = RunOptions(
            tools=tools, mcp_servers=mcp_servers, instructions=instructions, budget=budget, timeout=timeout
        )
        validate(self._given)
        self._given["tools"] = as_tools(tools)
        # By event loop, since `run_sync` may be called from several threads.
        self._resources: dict[asyncio.AbstractEventLoop, Resources] = {}

    @property
    def capabilities(self) -> Capabilities:
        return self.driver.capabilities

    def start(self, prompt: str, **options: Unpack[RunOptions]) -> Run:
        """A run to enter with `async with`, then read, answer or cancel."""
        return self._prepare(prompt, options, attended=True)

    async def run(self, prompt: str, **options: Unpack[RunOptions]) -> Result:
        """Run to the end. A decision that neither policy nor `on_decision` answers is denied at once."""
        async with self._prepare(prompt, options, attended=False) as run:
            return await run.result()

    def run_sync(self, prompt: str, **options: Unpack[RunOptions]) -> Result:
        """`run`, for code that has no event loop."""
        try:
            asyncio.get_running_loop()
        except RuntimeError:
            pass
        else:
            raise RuntimeError("An event loop is running here. Use: await agent.run(...)")
        return asyncio.run(self.run(prompt, **options))

    async def __aenter__(self) -> Agent:
        self._acquire()
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        loop = asyncio.get_running_loop()
        resources = self._resources[loop]
        resources.users -= 1
        if resources.users == 0:
            del self._resources[loop]
            await uninterrupted(resources.close())

    def _acquire(self) -> Resources:
        resources = self._resources.setdefault(asyncio.get_running_loop(), Resources())
        resources.users += 1
        return resources

    @asynccontextmanager
    async def _using_resources(self) -> AsyncIterator[Resources]:
        try:
            yield self._acquire()
        finally:
            await self.__aexit__()

    def _prepare(self, prompt: str, options: RunOptions, *, attended: bool) -> Run:
        if not isinstance(prompt, str):
            raise ValueError("The request must be a string. Send pictures as images=, and data as files=.")
        if not prompt.strip():
            raise ValueError("The request is empty. Say what you want done.")
        options, policy = self._settled(options)
        schema, output_type = _output(options.get("output_schema"))
        stream, folder = options.get("stream"), options.get("workspace")
        workspace = self.workspace if folder is None else Path(folder).resolve()
        return Run(
            RunSpec(
                driver=self.driver,
                prompt=well_formed(prompt),
                workspace=workspace,
                policy=policy,
                stream=bool(self._stream if stream is None else stream),
                buffer=options.get("buffer") or self._buffer,
                session=options.get("session"),
                fork=options.get("fork"),
                output_schema=schema,
                output_type=output_type,
                equipment=Equipment.read(options, self._given["mcp_servers"] or {}, workspace),
                budget=options.get("budget") or Budget(),
                timeout=options.get("timeout"),
                context=well_formed(options.get("context") or ""),
                on_decision=options.get("on_decision") or self._on_decision,
                attended=attended,
                store=self.store,
                checkpoints=self.checkpoints,
                observers=self.observers,
                resources=self._using_resources,
            )
        )

    def check(self, **options: Unpack[RunOptions]) -> None:
        """Raise what `start` would raise for options that the driver cannot honour."""
        as_tools(self._settled(options)[0].get("tools") or ())

    def _settled(self, given: RunOptions) -> tuple[RunOptions, Policy]:
        validate(given)
        options, policy = combined(self._given, given), self.policy.merged(given.get("policy"))
        require_supported(options, self.capabilities, self.driver.name)
        require_enforceable(policy, self.capabilities, self.driver.name)
        self.driver.check(policy)
        return options, policy


def _output(wanted: Any) -> tuple[Mapping[str, Any] | None, Any]:
    """The schema, and the type that it was made from, if any."""
    if isinstance(wanted, type) or get_origin(wanted):
        return schema_of(wanted), wanted
    if wanted is not None and (fault := schema_fault(wanted)):
        raise ValueError(f"output_schema is not a valid JSON Schema: {fault}")
    return wanted, None
