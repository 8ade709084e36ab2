import asyncio

import pytest

from adaptive_agent import DriverError, Raw
from adaptive_agent.process.channel import Refused
from adaptive_agent.process.inbox import Inbox
from adaptive_agent.process.lines import LineSplitter, LineTooLong, parse
from adaptive_agent.process.pool import Pool
from adaptive_agent.process.rpc import Rpc

from .support import message, python, talking_to


@pytest.mark.parametrize("size", range(1, 12))
def test_lines_do_not_depend_on_where_reads_end(size):
    data, splitter = "a\n\n한글\nlast".encode(), LineSplitter()
    lines = [line for at in range(0, len(data), size) for line in splitter.feed(data[at : at + size])]
    assert [*lines, splitter.flush()] == [b"a", b"", "한글".encode(), b"last"]


def test_the_cap_is_exact():
    splitter = LineSplitter(4)
    assert splitter.feed(b"12") + splitter.feed(b"34\n123") == [b"1234"]
    with pytest.raises(LineTooLong):
        splitter.feed(b"45\n")


@pytest.mark.parametrize(
    ("line", "value"),
    [
        (b'{"a": "\\ud83d"}', {"a": "\ufffd"}),
        (b'{"a": "\xff"}\r', {"a": "\ufffd"}),
        (b"[1]", None),
        (b'{"cut', None),
        pytest.param(b'{"a":' + b"[" * 100_000, None, id="deep"),
    ],
)
def test_parsing_never_raises(line, value):
    assert parse(line) == value


@pytest.mark.parametrize(("depth", "taken"), [(200, True), (201, False)])
def test_nesting_is_capped(depth, taken):
    line = b'{"a":' + b"[" * (depth - 1) + b"]" * (depth - 1) + b"}"
    assert (parse(line) is not None) == taken


async def test_megabytes_pass_on_all_three_pipes_at_once():
    code = "import sys; sys.stderr.write('e' * 2_000_000); sys.stdout.write(sys.stdin.readline().strip())"
    async with talking_to(python(code)) as (channel, inbox):
        channel.send(big := {"text": "x" * 12_000_000})
        assert await message(inbox) == big  # and it had no line end


async def test_a_line_past_the_cap_stops_the_child():
    async with talking_to(python("import os\nwhile True: os.write(1, b'x' * 2**20)")) as (_, inbox):
        with pytest.raises(DriverError, match="more than 64 MiB") as failed:
            await message(inbox)
    assert failed.value.reason == "line_too_long"


async def test_a_childs_request_with_our_id_is_not_our_reply():
    code = """
input(); print('garbled'); print('{"id": [1]}'); print('{"id": 1, "method": "ask"}')
print('{"id": 1, "error": {"code": 5, "message": "No", "data": {"details": "never"}}}', flush=True); input()
"""
    async with talking_to(python(code), Rpc) as (rpc, inbox):
        with pytest.raises(Refused, match="No: never"):
            await rpc.request("go", {})
        items = [await inbox.get() for _ in range(3)]
        assert Raw("The child", "garbled") in items
        assert {"id": 1, "method": "ask"} in items
        for _ in range(2):  # as it dies, and once it is dead
            with pytest.raises(DriverError, match="exited with 0"):
                await rpc.request("go", {})


async def test_a_backlog_goes_to_disk_and_keeps_its_order():
    inbox, taken = Inbox(memory_bytes=10), []
    for number in range(100):
        inbox.put({"n": number}, 4)
        if number % 3 == 0:
            taken.append(await inbox.get())
    inbox.fail(KeyError())
    taken += [await inbox.get() for _ in range(100 - len(taken))]
    assert taken == [{"n": number} for number in range(100)]
    with pytest.raises(KeyError):
        await inbox.get()


async def test_a_backlog_past_the_disk_cap_fails_the_run():
    inbox = Inbox(memory_bytes=1, disk_bytes=1)
    for number in range(4):
        inbox.put(number, 1)
    assert [await inbox.get(), await inbox.get()] == [0, 1]
    with pytest.raises(DriverError, match="too far behind"):
        await inbox.get()


class Item:
    def __init__(self):
        self.alive, self.stopped = True, asyncio.Event()

    async def stop(self):
        self.stopped.set()


async def test_the_pool_evicts_the_oldest_skips_the_dead_and_stops_the_rest():
    oldest, dead, taken, left = items = [Item() for _ in range(4)]
    async with Pool(3, 100) as pool:
        for key, item in enumerate(items):
            pool.put(key, item)
        dead.alive = False
        await oldest.stopped.wait()
        assert [pool.take(key) for key in (0, 1, 2, 2)] == [None, None, taken, None]
    assert [item.stopped.is_set() for item in (dead, taken, left)] == [True, False, True]
