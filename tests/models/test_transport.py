"""TLS, proxies, and servers that do not speak HTTP as they should."""

import asyncio
import re
import ssl
import subprocess
import sys
from contextlib import asynccontextmanager, suppress

import pytest
import trustme

from adaptive_agent.models import Message, OpenAI
from tests.models.support import DONE, QUESTION, Pieces, ask, delta, fail

BODY = delta("stop", content="ok") + DONE
OK = b"HTTP/1.1 200 OK\r\ncontent-length: %d\r\n\r\n%s" % (len(BODY), BODY)


@asynccontextmanager
async def raw_server(answer, *, tls=None, keep_alive=False):
    """Gives its address and its connections."""
    connections = []

    async def handle(reader, writer):
        connections.append(writer)
        with suppress(asyncio.IncompleteReadError, OSError):
            while True:
                head = await reader.readuntil(b"\r\n\r\n")
                await reader.readexactly(int(re.search(rb"(?i)content-length: (\d+)", head)[1]))
                writer.write(answer)
                if not keep_alive:
                    break
        writer.close()

    server = await asyncio.start_server(handle, "127.0.0.1", 0, ssl=tls)
    try:
        yield f"127.0.0.1:{server.sockets[0].getsockname()[1]}", connections
    finally:
        server.close()
        for writer in connections:
            writer.transport.abort()
        await asyncio.sleep(0)


@pytest.fixture
def tls(tmp_path):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    return context


async def test_https_reuses_one_connection(tls, tmp_path, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "authority.pem"))
    async with (
        raw_server(OK, tls=tls, keep_alive=True) as (address, connections),
        OpenAI("m", base_url=f"https://{address}").connect() as connection,
    ):
        assert [(await connection.complete(QUESTION, Pieces())).text for _ in range(3)] == ["ok"] * 3
    assert len(connections) == 1


async def test_an_untrusted_certificate_is_refused(tls):
    async with raw_server(OK, tls=tls) as (address, connections):
        error = await fail(OpenAI("m", base_url=f"https://{address}"))
    assert (error.kind, connections) == ("unreachable", [])
    assert "certificate" in error.message.lower()


async def test_a_missing_certificate_file_is_explained(closed_url, tmp_path, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "missing.pem"))
    error = await fail(OpenAI("m", base_url=closed_url.replace("http", "https")))
    assert "certificate settings" in error.message


async def test_a_proxy_is_never_used_for_this_machine(serve, monkeypatch):
    proxy, server = serve("proxied"), serve("direct")
    monkeypatch.setenv("ALL_PROXY", proxy.base_url.removesuffix("/v1"))
    assert (await ask(OpenAI("m", base_url=server.base_url))).text == "direct"


async def test_a_proxy_is_used_for_other_hosts(serve, monkeypatch):
    proxy = serve("proxied")
    monkeypatch.setenv("HTTP_PROXY", proxy.base_url.removesuffix("/v1"))
    assert (await ask(OpenAI("m", base_url="http://model.invalid/v1"))).text == "proxied"
    assert proxy.received[0].path == "http://model.invalid/v1/chat/completions"


@pytest.mark.parametrize("answer", [b"", b"SSH-2.0-Other\r\n\r\n", OK[:20], OK[:-40]])
async def test_broken_http_is_one_clear_error(answer):
    async with raw_server(answer) as (address, _):
        error = await fail(OpenAI("m", base_url=f"http://{address}", retries=0))
    assert error.kind == "provider"
    assert re.search(f"{address} (broke the connection|closed the connection|does not speak)", error.message)


async def test_an_interim_response_is_skipped_and_a_large_request_arrives():
    async with raw_server(b"HTTP/1.1 100 Continue\r\n\r\n" + OK) as (address, _):
        reply = await ask(OpenAI("m", base_url=f"http://{address}"), [Message("user", "x" * 5_000_000)])
    assert reply.text == "ok"


async def test_concurrent_requests_get_their_own_replies(serve):
    server = serve(*[lambda messages: messages[0].content * 40] * 10)
    async with OpenAI("m", base_url=server.base_url).connect() as connection:
        asked = (connection.complete([Message("user", str(n))], Pieces()) for n in range(10))
        assert [reply.text for reply in await asyncio.gather(*asked)] == [str(n) * 40 for n in range(10)]


def test_a_request_to_a_server_loads_nothing_of_the_embedded_model(serve):
    program = """
import asyncio, sys
from adaptive_agent.models import Message, OpenAI

async def main():
    async with OpenAI("m", base_url=sys.argv[1]).connect() as connection:
        print((await connection.complete([Message("user", "x")], lambda _: asyncio.sleep(0))).text)

asyncio.run(main())
print(sorted({"numpy", "huggingface_hub", "xllamacpp"} & set(sys.modules)))
"""
    output = subprocess.check_output([sys.executable, "-c", program, serve("ok").base_url], text=True)
    assert output.split() == ["ok", "[]"]
