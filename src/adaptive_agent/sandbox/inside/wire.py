"""The messages between host, supervisor and worker, and their framing.

Trusted senders use marshal. The worker is not trusted, so what it sends is JSON.
"""

from __future__ import annotations

import marshal
import os

HEADER_BYTES = 8
RESULT_BYTES = 32 << 20
STARTED = "started.flag"  # appears in the server's folder before its first fork
# The server answers each request with one byte. A channel comes with a descriptor, a load with a frame.
CHANNEL, LOAD, DONE = b"d", b"l", b"."

NAMESPACES, LANDLOCK, LANDLOCK_COPY, SEATBELT, OFF = (
    "namespaces",
    "landlock",
    "landlock-copy",
    "seatbelt",
    "off",
)
BROKERED_TIERS = (NAMESPACES, LANDLOCK)
NAMESPACES_COPY = "namespaces-copy"
LINUX_TIERS = (*BROKERED_TIERS, LANDLOCK_COPY, NAMESPACES_COPY)

# No such folder is granted, so a write to `~/x` is refused instead of landing somewhere unseen.
HOME = "/home/sandbox"


class Message:
    """A record of plain values. Dataclasses would double the server's start-up time."""

    def __init__(self, **fields: object) -> None:
        self.__dict__.update(fields)

    def encode(self) -> bytes:
        return frame(marshal.dumps(self.__dict__))


class Plan(Message):
    """All that a call needs before its code is known."""

    tier: str
    root: str
    copy: str  # the folder to run in, on tiers without a broker
    stages: str  # a folder that holds the stage
    runtime: list[str]
    hidden: list[str]  # relative paths, beyond those that are hidden by name
    sites: list[str]  # the folders of installed packages
    packages: list[str]  # those that a tool may import
    network: bool
    timeout: float
    output_bytes: int
    memory_bytes: int
    disk_bytes: int
    processes: int


class Order(Message):
    """The code to run, and the pending changes that it must see."""

    code: str
    entrypoint: str | None
    input: str  # JSON
    args: list[str]
    stdin: str
    staged: str
    removed: list[str]


class Report(Message):
    """How a call ended. With a `failure` of our own, only `began` goes with it."""

    failure = ""
    began = False  # if not, confinement could not be set up and nothing ran
    stopped: str  # "", or the limit that ended the call: time, disk or result
    exit_code: int
    result: bytes  # the worker's JSON
    stdout: bytes
    stderr: bytes
    truncated: bool
    denials: list[tuple[str, str]]  # kind, subject
    read: list[str]
    upper: str  # holds what was written
    written: list[str]
    removed: list[str]


def frame(body: bytes) -> bytes:
    return len(body).to_bytes(HEADER_BYTES) + body


def send(fd: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(fd, rest) :]


def receive(fd: int) -> bytes:
    """One frame's body. Raises EOFError when the other side has gone."""
    return _read_exactly(fd, int.from_bytes(_read_exactly(fd, HEADER_BYTES)))


def _read_exactly(fd: int, size: int) -> bytes:
    parts = []
    while size:
        part = os.read(fd, min(size, 1 << 20))
        if not part:
            raise EOFError
        parts.append(part)
        size -= len(part)
    return b"".join(parts)
