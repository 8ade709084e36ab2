"""The one way to run any driver."""

from __future__ import annotations

import asyncio
import os
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, TypedDict, Unpack

from .driver import Driver
from .errors import Unsupported
from .gate import DecisionHandler
from .log import Buffer
from .policy import Capabilities, Policy, require_enforceable
from .resources import Resources
from .result import Result
from .run import Observer, Run, RunSpec
from .schemas import schema_fault
from .sessions import MemoryStore, Store
from .tasks import uninterrupted
from .wire import well_formed


class RunOptions(TypedDict, total=False):
    """What one call may set. A value given here beats the agent's; None leaves it."""

    session: str | None
    fork: str | None  # start `session` as a copy of this one
    stream: bool | None
    policy: Policy | None
    workspace: str | os.PathLike[str] | None
    on_decision: DecisionHandler | None
    buffer: Buffer | None
    output_schema: Mapping[str, Any] | None
    context: str | None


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
    ) -> None:
        self.driver = driver
        self.workspace = Path(workspace).resolve()
        self.policy = policy or Policy()
        self.store: Store = MemoryStore() if store is None else store
        self._stream = stream
        self._on_decision = on_decision
        self._buffer = buffer or Buffer()
        self._observers = tuple(observers)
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
        _validate(prompt, options)
        policy = self.policy.merged(options.get("policy"))
        self._require_supported(policy, options)
        stream, workspace = options.get("stream"), options.get("workspace")
        return Run(
            RunSpec(
                driver=self.driver,
                prompt=well_formed(prompt),
                workspace=self.workspace if workspace is None else Path(workspace).resolve(),
                policy=policy,
                stream=bool(self._stream if stream is None else stream),
                buffer=options.get("buffer") or self._buffer,
                session=options.get("session"),
                fork=options.get("fork"),
                output_schema=options.get("output_schema"),
                context=well_formed(options.get("context") or ""),
                on_decision=options.get("on_decision") or self._on_decision,
                attended=attended,
                store=self.store,
                observers=self._observers,
                resources=self._using_resources,
            )
        )

    def _require_supported(self, policy: Policy, options: RunOptions) -> None:
        name, can = self.driver.name, self.capabilities
        for option, supported, what in (
            ("session", can.resume, "continue a session"),
            ("fork", can.fork, "fork a session"),
            ("output_schema", can.typed_output, "give typed output"),
        ):
            if options.get(option) is not None and not supported:
                raise Unsupported(f"The {name} driver cannot {what}.")
        require_enforceable(policy, can, name)
        self.driver.check(policy)


def _validate(prompt: str, options: RunOptions) -> None:
    if unknown := options.keys() - RunOptions.__optional_keys__:
        raise TypeError(f"Unknown run option: {', '.join(sorted(unknown))}")
    if not isinstance(prompt, str) or not prompt.strip():
        raise ValueError("The request is empty. Say what you want done.")
    for key in (options.get("session"), options.get("fork")):
        if key is not None and (not isinstance(key, str) or not key or key != well_formed(key)):
            raise ValueError("A session key must be a string of valid text, and not empty.")
    schema = options.get("output_schema")
    if schema is not None and (fault := schema_fault(schema)):
        raise ValueError(f"output_schema is not a valid JSON Schema: {fault}")
