"""What the base package and each extra are for, as done by a user who has installed them."""

import json
import re
import threading
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import urlsplit

from adaptive_agent import __version__
from adaptive_agent.cli.demo.examples import EXAMPLES
from adaptive_agent.cli.demo.script import Script
from tests.cli.support import python, respond
from tests.stores.support import running_cluster

from .installs import ROOT

TO_EXCEL = 'write_table("out.xlsx", read_table("events.csv"))'


def play(user, name, *flags, **settings):
    user.model.replies.extend([Script(EXAMPLES[name], "en")] * len(EXAMPLES[name].moves))
    return user.run("run", EXAMPLES[name].typed[0].en, *flags, **settings)


def assert_the_main_job_works(user):
    assert user.run("version").stdout.split()[-1] == __version__
    assert "186.67" in play(user, "D1").stdout
    assert "verdict: checked" in play(user, "D2", "--yes").stderr
    assert len((user.workspace / "events-clean.csv").read_text().splitlines()) == 6
    user.run("undo")
    assert not (user.workspace / "events-clean.csv").exists()
    assert "clean-csv" in user.run("skills", "list").stdout
    assert "== D9" in user.run("demo").stdout
    on_first_use = "from adaptive_agent import *; import adaptive_agent.models.remote"
    user.run("-c", f"{on_first_use}, python_calamine, adaptive_agent.cli.chat.terminal", program="python")


def assert_the_page_works(user):
    user.model.replies.append(respond("Hello."))
    with user.process("serve", "--port", "0") as server:
        link = urlsplit(re.search(r"http://\S+", server.stdout.readline())[0])
        headers = {"Authorization": f"Bearer {link.fragment.removeprefix('token=')}"}

        def fetch(path, body=None):
            client = HTTPConnection(link.netloc)
            client.request(
                "POST" if body else "GET", path, body, headers | {"Content-Type": "application/json"}
            )
            with client.getresponse() as response:
                status, content = response.status, response.read()
            client.close()
            assert status == 200, (path, content)
            return content

        assert b"<html" in fetch("/")
        assets = [path.name for path in (ROOT / "src/adaptive_agent/server/page").iterdir()]
        assert assets
        assert all(fetch(f"/page/{name}") for name in assets)
        stream = fetch("/v1/chat", json.dumps({"prompt": "Hi"}))
        assert b"".join(re.findall(rb'"delta":"(.*?)"', stream)) == b"Hello."


def assert_workbooks_and_charts_work(user):
    code = (
        TO_EXCEL
        + """
import duckdb, matplotlib.pyplot as plt
plt.plot(duckdb.sql("select amount from 'events.csv'").fetchall())
plt.savefig("chart.png")
print(len(read_table("out.xlsx")))"""
    )
    user.model.replies.extend([python(code), respond("Done.")])
    user.run("run", "To Excel, with a chart", "--yes", AGENT_TOOL_TIMEOUT_SEC="200")
    assert (user.workspace / "chart.png").read_bytes().startswith(b"\x89PNG")
    assert "amount" in user.run("inspect", "out.xlsx").stdout


def assert_skills_are_served(user):
    play(user, "D1", "--yes")
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}}
    call = {"name": "strong-monsters", "arguments": {"path": "monsters.json", "least": 100}}
    with user.process("mcp") as server:

        def send(method, **fields):
            print(json.dumps({"jsonrpc": "2.0", "method": method, **fields}), file=server.stdin, flush=True)

        send("initialize", id=1, params=hello)
        assert "serverInfo" in server.stdout.readline()
        send("notifications/initialized")
        send("tools/call", id=2, params=call)
        assert "186.67" in server.stdout.readline()


def assert_postgres_keeps_sessions(user):
    with running_cluster() as cluster:
        store = {"AGENT_STORE": cluster.database()}
        play(user, "D1", "--session", "monsters", **store)
        assert "186.67" in user.run("sessions", "show", "monsters", **store).stdout


def assert_traces_are_sent(user):
    received = []

    class Collector(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(self.rfile.read(int(self.headers["content-length"])))
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Collector) as collector:
        url = f"http://127.0.0.1:{collector.server_port}"
        tracing = {"AGENT_MONITORING": "otlp", "OTEL_EXPORTER_OTLP_ENDPOINT": url}
        threading.Thread(target=collector.serve_forever, daemon=True).start()
        play(user, "D1", **tracing)
        collector.shutdown()
    assert b"strong-monsters" in b"".join(received)


ASK_THE_MODEL = """
import asyncio, sys
from adaptive_agent.models import Local, Message

async def main():
    async with Local(sys.argv[1], threads=1, max_tokens=12, context_window=512).connect() as model:
        question = Message("user", "What is the capital of France?")
        reply = await model.complete([question], lambda _: asyncio.sleep(0))
    print(reply.text)

asyncio.run(main())
"""


def assert_the_local_model_answers(user):
    weights = ROOT / ".cache/models/SmolLM2-135M-Instruct"
    assert weights.is_dir(), "run .ci/setup-models"
    assert "Paris" in user.run("-c", ASK_THE_MODEL, weights, program="python").stdout


OF_EXTRA = {
    "data": assert_workbooks_and_charts_work,
    "local": assert_the_local_model_answers,
    "mcp": assert_skills_are_served,
    "otel": assert_traces_are_sent,
    "postgres": assert_postgres_keeps_sessions,
    "server": assert_the_page_works,
}
