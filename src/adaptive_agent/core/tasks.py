"""Waiting for tasks so that cleanup always happens and never hangs."""

import asyncio
from collections.abc import Awaitable
from typing import Any, TypeVar

T = TypeVar("T")
STOP_SECONDS = 10.0


async def stop_task(task: asyncio.Task[Any]) -> None:
    """Cancel a task and wait for it. One that ignores two cancellations is left behind."""
    for _ in range(2):
        if task.cancel():
            await asyncio.wait([task], timeout=STOP_SECONDS)
    if task.done() and not task.cancelled():
        task.exception()  # the owner has moved on; this keeps asyncio from logging it


async def uninterrupted(work: Awaitable[T]) -> T:
    """Finish `work` even if the caller is cancelled, then let the cancellation through."""
    future = asyncio.ensure_future(work)
    cancelled: asyncio.CancelledError | None = None
    while not future.done():
        try:
            await asyncio.wait([future])
        except asyncio.CancelledError as error:
            cancelled = error
    if cancelled is not None:
        if not future.cancelled():
            future.exception()
        raise cancelled
    return future.result()
