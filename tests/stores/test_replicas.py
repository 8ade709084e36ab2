"""Two `serve` processes behind nginx, set up as docs/deployment.md says."""

import asyncio
import re
import socket
import subprocess
from contextlib import AsyncExitStack, asynccontextmanager, suppress

import httpx2
import pytest

import adaptive_agent as a
from adaptive_agent.testing.model_server import Hang, ScriptedServer
from tests.agui.judge import Thread
from tests.cli.support import respond, write
from tests.server.support import HELLO, Hold, client_for, refusal, served

from .support import ROOT, child, counter, free_port, sql, until

pytestmark = pytest.mark.external
TOKEN = {"Authorization": "Bearer test-token"}


@asynccontextmanager
async def nginx(folder, urls):
    site, port = (
        re.search(r"```nginx\n(.*?)```", (ROOT / "docs/deployment.md").read_text(), re.S)[1],
        free_port(),
    )
    for number, url in enumerate(urls, 1):
        site = site.replace(f"10.0.0.{number}:8080", url.removeprefix("http://"))
    site = site.replace("listen 80;", f"listen 127.0.0.1:{port}; add_header X-Replica $upstream_addr always;")
    assert re.findall(r"(?:server|listen) ([\d.]+)", site) == ["127.0.0.1"] * 3
    paths = "".join(
        f"{kind}_temp_path {folder}/{kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    head = f"daemon off; master_process off; pid {folder}/pid; events {{}}"
    (folder / "nginx.conf").write_text(f"{head} http {{ access_log off; {paths} {site} }}")

    async def listening():
        assert process.poll() is None
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    with subprocess.Popen(
        ["/usr/sbin/nginx", "-e", f"{folder}/error.log", "-c", f"{folder}/nginx.conf"], env={}
    ) as process:
        try:
            await until(listening)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()


@pytest.fixture
async def site(cluster, tmp_path):
    """A client of the proxy, with the model, and the replicas by address."""
    async with AsyncExitStack() as stack:
        model = stack.enter_context(ScriptedServer())
        env = {"HOME": str(tmp_path), "AGENT_STORE": cluster.database(), "AGENT_SERVER_TOKEN": "test-token"}
        env |= {"AGENT_BASE_URL": model.base_url, "AGENT_MODEL": "scripted", "AGENT_VERIFY": "checks"}
        command = ("adaptive_agent", "serve", "--port", 0)
        started = [await stack.enter_async_context(child(*command, cwd=tmp_path, **env)) for _ in range(2)]
        urls = [re.search(r"http://[\d.:]+", (await one.stdout.readline()).decode())[0] for one in started]
        client = await stack.enter_async_context(
            client_for(await stack.enter_async_context(nginx(tmp_path, urls)))
        )
        client.headers.update(TOKEN)
        client.model, client.store = model, env["AGENT_STORE"]
        client.replicas = {url.removeprefix("http://"): one for url, one in zip(urls, started, strict=True)}
        yield client


def replica(response):
    return response.headers["x-replica"].split(", ")[-1]


def ask(prompt):
    return {"prompt": prompt, "sessionKey": "k", "detach": True}


async def prompts(site):
    return [one["prompt"] for one in (await site.get("/v1/sessions/k")).json()["exchanges"]]


async def approve_elsewhere(site, first):
    """Round robin: after a request to the owner, the next goes to the other."""

    async def next_is_elsewhere():
        return replica(await site.get("/healthz")) == replica(first.response)

    await until(next_is_elsewhere)
    mark = {"Last-Event-ID": first.frames[-1].id}
    async with site.opened("GET", f"/v1/runs/{first.run_id}/events", headers=mark) as second:
        await until(next_is_elsewhere)
        reply = await site.post(f"/v1/runs/{first.run_id}/decisions/decision-1", json={"approved": True})
        assert reply.status_code == 200
        assert replica(second.response) == replica(reply) != replica(first.response)
        return Thread().read(first.frames + await second.rest())


async def until_asked(site, prompt):
    async with site.chatting(ask(prompt)) as stream:
        while (await stream.until("TOOL_CALL_START"))["toolCallName"] == "writeFile":
            pass
    return stream


async def test_start_on_one_approve_on_the_other_then_kill_the_owner(site, tmp_path):
    site.model.replies += [write("out.txt", "kept\n"), respond("Written.")]
    assert (await approve_elsewhere(site, await until_asked(site, "Write"))).text == "Written."
    assert (tmp_path / "workspace/out.txt").read_text() == "kept\n"

    site.model.replies += [Hang('{"action": "respond", "text": "Half an answer that never'), respond("Back.")]
    async with site.chatting(ask("Doomed")) as stream:
        await stream.until("TEXT_MESSAGE_CONTENT")

        async def start_is_stored():
            return sql(
                site.store,
                f"SELECT 1 FROM batches WHERE run_id = '{stream.run_id}' AND events ~ 'text_started'",
            )

        await until(start_is_stored)
        site.replicas[replica(stream.response)].kill()
        with pytest.raises(httpx2.TransportError):
            await stream.rest()
    async with asyncio.timeout(15):  # the promise in the docs
        rest = await site.replay(stream.run_id, stream.frames[-1].id)
    assert rest[-1]["code"] == "server_lost"
    assert Thread().read(stream.frames + rest).text == "Half an answer that never"
    assert Thread().read(await site.chat(ask("Again"))).text == "Back."
    assert await prompts(site) == ["Write", "Again"]
    assert site.model.requests[-1][:3] == site.model.requests[1][:3]
    assert "Doomed" not in repr(site.model.requests[-1])


async def test_a_waiting_run_and_every_turn_survive_a_crash_of_the_database(site, cluster):
    site.model.replies += [
        respond("One."),
        write("out.txt", "x"),
        respond("Two."),
        respond("3"),
        respond("4"),
    ]
    await site.chat(ask("First"))
    waiting = await until_asked(site, "Second")
    await asyncio.to_thread(cluster.stop)
    await asyncio.to_thread(cluster.start)
    assert (await approve_elsewhere(site, waiting)).text == "Two."
    for prompt in ("Third", "Fourth"):
        await site.chat(ask(prompt))
    assert await prompts(site) == ["First", "Second", "Third", "Fourth"]


async def test_an_outage_longer_than_a_lease_costs_no_run_and_no_turn(cluster):
    url, hold, idle = cluster.database(), Hold(), Hold()
    async with AsyncExitStack() as stack:
        mine, theirs = [await stack.enter_async_context(a.PostgresStore(url, lease_seconds=2)) for _ in "ab"]
        owner = await stack.enter_async_context(served(agent=counter(mine, hold, *HELLO)))
        other = await stack.enter_async_context(served(agent=counter(theirs)))
        stream = await stack.enter_async_context(owner.chatting(ask("Go")))
        far = await stack.enter_async_context(other.opened("GET", f"/v1/runs/{stream.run_id}/events"))
        cancelled = await stack.enter_async_context(counter(mine, idle).start("Go", session="cancelled"))
        await asyncio.to_thread(cluster.stop)
        try:
            hold.released.set()
            await stream.until("TEXT_MESSAGE_END")
            await cancelled.cancel()
            assert refusal(await other.get("/v1/sessions")) == (503, "unavailable")  # after ten seconds
        finally:
            await asyncio.to_thread(cluster.start)
        assert (await stream.rest())[-1]["type"] == "RUN_FINISHED"
        assert await far.rest() == stream.frames
        assert ((await theirs.get("k")).state, sql(url, "SELECT * FROM leases")) == (1, [])


async def test_an_owner_gets_a_whole_lease_to_come_back_however_long_recovery_took(cluster):
    url = cluster.database()
    async with a.PostgresStore(url) as gone, gone.claim("k", "run"):
        sql(url, "INSERT INTO owners SELECT 'slow', min(seen_at) - 600 FROM owners")
        sql(url, "UPDATE leases SET owner = 'slow', run_id = 'its'")
    sql(url, "TRUNCATE uptime")  # as recovery leaves it
    async with a.PostgresStore(url, lease_seconds=60) as store:
        with pytest.raises(a.SessionBusy):
            await counter(store).run("Go", session="k")

        async def aged():
            return sql(url, "UPDATE uptime SET since = since - 60 RETURNING 1")

        await until(aged)
        assert (await counter(store).run("Go", session="k")).text == "turn 1"
