"""Runs reading and comparing in a thread that ends soon after its caller is cancelled."""

import asyncio
import threading
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from ..tables.stopping import should_stop

P = ParamSpec("P")
T = TypeVar("T")


async def offload(work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Only for work that can be dropped half-way: never for a commit."""
    unwanted = threading.Event()

    def stoppable() -> T:
        should_stop.set(unwanted.is_set)
        return work(*args, **kwargs)

    try:
        return await asyncio.to_thread(stoppable)
    finally:
        unwanted.set()
