"""Past a limit there is a clear refusal, from a process that has too little memory to hold the input."""

import json
import re
import select
import sys
import zipfile
from contextlib import closing, suppress
from http.client import HTTPConnection
from itertools import chain, repeat

import pytest

from adaptive_agent.testing.model_server import RawReply
from tests.cli.support import cli_fixture, respond  # noqa: F401

pytestmark = pytest.mark.slow

MIB = 1 << 20
CAP_MIB = 384
PAST_THE_CAP = 512  # pieces of 1 MiB: endless to the reader, but a failing test still ends
CAPPED = (
    sys.executable,
    "-c",
    f"import resource, runpy; resource.setrlimit(resource.RLIMIT_AS, ({CAP_MIB * MIB},) * 2);"
    "runpy.run_module('adaptive_agent', run_name='__main__')",
)
# glibc reserves 64 MiB of address space for each thread, which is not memory in use.
ONE_ARENA = {"MALLOC_ARENA_MAX": "1"}
HEADERS = {"Authorization": "Bearer a-dummy-token", "Content-Type": "application/json"}


def refusal(cli, *argv):
    done = cli.spawn(*argv, command=CAPPED, env=ONE_ARENA)
    assert done.code == 1, done.err[-2000:]
    assert "Traceback" not in done.err
    return done.err.splitlines()[-1]


def post(address, body):
    with closing(HTTPConnection(address, timeout=60)) as client:
        client.request("POST", "/v1/chat", body, HEADERS)
        with client.getresponse() as response:
            return response.status, response.read().decode()


def post_until_answered(address, framing, piece):
    with closing(HTTPConnection(address, timeout=60)) as client:
        client.request("POST", "/v1/chat", headers=HEADERS | framing)
        with suppress(ConnectionError):
            for _ in range(PAST_THE_CAP):
                if select.select([client.sock], [], [], 0)[0]:
                    break
                client.send(piece)
        with client.getresponse() as response:
            return response.status, response.read().decode()


def nested(levels):
    message = {"id": "1", "role": "user", "content": "Hi"}
    head = json.dumps({"threadId": "t", "runId": "r", "messages": [message]}).removesuffix("}")
    return f'{head}, "state": {"[" * (levels - 1)}{"]" * (levels - 1)}}}'


def test_the_server_refuses_huge_and_deep_requests_and_goes_on(cli):
    cli.script(respond("Hello."))
    env = ONE_ARENA | {"AGENT_SERVER_TOKEN": "a-dummy-token"}
    with cli.process("serve", "--port", "0", command=CAPPED, env=env) as server:
        address = re.search(r"http://([^/]+)", server.stdout.readline())[1]
        for framing, piece in [
            ({"Content-Length": str(PAST_THE_CAP * MIB)}, b" " * MIB),
            ({"Transfer-Encoding": "chunked"}, b"%x\r\n%b\r\n" % (MIB, b" " * MIB)),
        ]:
            status, answer = post_until_answered(address, framing, piece)
            assert status == 413
            assert "limit of 16,777,216 bytes" in answer
        status, answer = post(address, nested(8_000_000))
        assert status == 400
        assert "nested too deeply. Keep it within 500 levels" in answer
        status, answer = post(address, nested(500))
        assert status == 200
        assert "RUN_FINISHED" in answer


def delta(**fields):
    return f"data: {json.dumps({'choices': [{'index': 0, 'delta': fields}]})}\n\n".encode()


@pytest.mark.parametrize(
    ("start", "piece", "cause"),
    [
        (b"", delta(content="word " * (MIB // 5)), "more than 2,000,000 characters"),
        (b"data: ", b"x" * MIB, "line or event of more than 4 MiB"),
    ],
    ids=["reply", "line"],
)
def test_a_model_that_never_stops_is_left(cli, start, piece, cause):
    cli.script(RawReply(chain([start], repeat(piece, PAST_THE_CAP))))
    assert cause in refusal(cli, "run", "Hi")


def test_a_workbook_that_expands_hugely_is_not_unpacked(cli):
    with zipfile.ZipFile(cli.folder / "big.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book:
        book.writestr("xl/workbook.xml", "<workbook/>")
        with book.open("xl/worksheets/sheet1.xml", "w") as sheet:
            sheet.writelines(repeat(b" " * MIB, CAP_MIB + 1))
    assert "unpacks to over 400 MB" in refusal(cli, "inspect", "big.xlsx")


@pytest.mark.parametrize(
    ("name", "start", "cause"),
    [
        ("big.csv", "a,b\n1,", "line of over 8,000,000"),
        ("big.jsonl", '{"a": 1}\n{"a": "', "8,000,000"),
    ],
)
def test_a_giant_line_is_not_read_whole(cli, name, start, cause):
    with (cli.folder / name).open("w") as file:
        file.writelines([start, *repeat("x" * MIB, 24)])
        file.truncate(PAST_THE_CAP * MIB)  # the rest is a hole, which takes no disk
    assert cause in refusal(cli, "inspect", name)
