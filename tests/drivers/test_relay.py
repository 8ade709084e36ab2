import asyncio

import pytest

from .support import idle_relay


async def test_a_cancel_during_the_cleanup_after_a_deadline_leaves_no_task():
    relay, cleaning, release = idle_relay(), asyncio.Event(), asyncio.Event()

    async def converse():
        relay.spawn("guidance", asyncio.Event().wait())
        try:
            await asyncio.Event().wait()
        finally:
            cleaning.set()
            await release.wait()

    before = asyncio.all_tasks()
    run = asyncio.create_task(relay.supervise(converse(), None, 0.01))
    await cleaning.wait()
    run.cancel()
    release.set()
    with pytest.raises(asyncio.CancelledError):
        await run
    assert asyncio.all_tasks() == before
