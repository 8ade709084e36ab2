"""A server for tests to kill or freeze. Each run streams a little, then asks before it finishes."""

import asyncio
import sys

import adaptive_agent as a
from adaptive_agent.server import create_app, serving

from .support import counter, store_at


async def main(place):
    cues = (a.TextDelta("t", "Hel"), a.TextDelta("t", "lo"), a.Permission("write_file", "Save?"))
    async with serving(create_app(counter(store_at(place, lease_seconds=2), *cues))) as url:
        print(url, flush=True)
        await asyncio.Event().wait()


asyncio.run(main(sys.argv[1]))
