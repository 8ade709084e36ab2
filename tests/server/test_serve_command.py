import asyncio
import re
import signal
import socket
import sys
from contextlib import asynccontextmanager

from adaptive_agent.testing import ScriptedServer
from tests.agui.judge import Thread

from .support import client_for, refusal


@asynccontextmanager
async def command(folder, *flags, **env):
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "adaptive_agent", "serve", *flags),
        cwd=folder,
        env={"HOME": str(folder), "PATH": "/usr/bin:/bin", "AGENT_VERIFY": "checks", **env},
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
    )
    try:
        yield process
    finally:
        if process.returncode is None:
            process.kill()
        await process.communicate()


async def test_serve_prints_a_link_guards_itself_and_stops_cleanly(tmp_path):
    with ScriptedServer([{"action": "ask_user", "question": "Which file?"}]) as model:
        env = {
            "AGENT_PROVIDER": "openai",
            "AGENT_BASE_URL": model.base_url,
            "AGENT_MODEL": "m",
            "AGENT_API_KEY": "x",
        }
        async with command(tmp_path, "--port", "0", **env) as process:
            line = (await process.stdout.readline()).decode()
            url, token = re.search(r"(http://127\.0\.0\.1:\d+)/#token=(\S{32})", line).groups()
            async with client_for(url) as client:
                assert refusal(await client.get("/v1/files")) == (401, "unauthorized")
                client.headers["Authorization"] = f"Bearer {token}"
                assert (await client.get("/v1/files")).json()["files"] == []
                assert refusal(await client.get("/", headers={"Host": "other.example"})) == (
                    403,
                    "wrong_host",
                )
                async with client.chatting() as stream:
                    await stream.until("TOOL_CALL_END")
                    process.send_signal(signal.SIGTERM)
                    frames = await stream.rest()
            assert (await process.wait(), await process.stderr.read()) == (0, b"")
    assert "ask_question" in Thread().read(frames).names.values()
    assert frames[-1]["outcome"] == {"type": "cancelled"}


async def test_a_taken_port_is_a_usage_error(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        async with command(tmp_path, "--port", str(taken.getsockname()[1])) as process:
            assert await process.wait() == 2
            assert b"Address already in use" in await process.stderr.read()
