import asyncio
import os
import sys
from contextlib import asynccontextmanager
from pathlib import Path

from adaptive_agent.process.channel import Channel
from adaptive_agent.process.child import Launch
from adaptive_agent.process.inbox import Inbox


def running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


async def until(condition):
    """For what no event announces, such as another process ending."""
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.01)


def python(code):
    return Launch([sys.executable, "-IS", "-c", code], "/", {"PATH": os.defpath})


@asynccontextmanager
async def talking_to(launch, kind=Channel):
    channel, inbox = kind("The child"), Inbox()
    try:
        with channel.attached(inbox):
            await channel.start(launch)
            yield channel, inbox
    finally:
        await channel.stop()
        inbox.close()


async def message(inbox):
    while not isinstance(item := await inbox.get(), dict):
        pass
    return item
