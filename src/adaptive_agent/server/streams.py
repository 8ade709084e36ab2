"""A run's log as SSE frames, in either protocol. All frames that are ready go out in one write."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from ..agui.bridge import Bridge
from ..agui.frames import Frame
from ..agui.stream import FrameSource
from ..core.wire import to_json
from ..runs.protocol import Runs
from .sse import Write


def encoded(frames: Iterable[tuple[Frame, str]]) -> bytes:
    return b"".join(
        [
            b"event: %b\ndata: %b\nid: %b\n\n" % (frame["type"].encode(), to_json(frame), mark.encode())
            for frame, mark in frames
        ]
    )


async def write_agui(
    runs: Runs, run_id: str, bridge: Bridge, write: Write, *, interrupts: bool, answered: Collection[str] = ()
) -> None:
    async with runs.follow(run_id, 0) as reader:
        source = FrameSource(reader, bridge, interrupts=interrupts, answered=answered)
        if answered:  # a resume is a new run to the client
            await write(encoded((frame, bridge.mark) for frame in bridge.start()))
        while frames := await source.batch():
            await write(encoded(frames))


async def write_raw(runs: Runs, run_id: str, after: int, write: Write) -> None:
    async with runs.follow(run_id, after) as reader:
        while events := await reader.batch():
            frames = [
                b"event: %b\ndata: %b\nid: %d\n\n"
                % (str(event.__struct_config__.tag).encode(), to_json(event), event.seq)
                for event in events
            ]
            await write(b"".join(frames))
