"""Each extra gets an environment of its own, so that none can lean on what another brings."""

import json
import re
import shutil
import tarfile
import threading
import zipfile
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import urlsplit

import pytest

from adaptive_agent import __version__
from adaptive_agent.cli.demo.examples import EXAMPLES
from adaptive_agent.cli.demo.script import Script
from adaptive_agent.testing import ScriptedServer
from tests.cli.support import python, respond
from tests.stores.support import running_cluster

from .installs import ROOT, Release, User

pytestmark = [pytest.mark.external, pytest.mark.timeout(600)]


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    return Release(tmp_path_factory.mktemp("release"))


@pytest.fixture
def newcomer(tmp_path):
    with ScriptedServer() as model:
        yield User(tmp_path, model)


@pytest.fixture
def user(newcomer, release):
    """Has installed the wheel with no extra, and thrown the file away."""
    wheel = newcomer.home / release.wheel.name
    shutil.copy(release.wheel, wheel)
    newcomer.install_with_uv(wheel)
    wheel.unlink()
    return newcomer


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


def assert_the_page_works(user, release):
    user.follow_advice("server", "serve", "--port", "0")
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
        assets = [name.rpartition("/")[2] for name in release.files if "/server/page/" in name]
        assert assets
        assert all(fetch(f"/page/{name}") for name in assets)
        stream = fetch("/v1/chat", json.dumps({"prompt": "Hi"}))
        assert b"".join(re.findall(rb'"delta":"(.*?)"', stream)) == b"Hello."


def test_the_wheel_holds_the_package_and_the_demo_files_and_no_more(release):
    with zipfile.ZipFile(release.wheel) as wheel:
        names = set(wheel.namelist())
    package = {name.removeprefix("src/") for name in release.files if name.startswith("src/")}
    demo = {f"adaptive_agent/cli/demo/{name}" for name in release.files if name.startswith("demorsc/")}
    about = ("METADATA", "WHEEL", "RECORD", "entry_points.txt", "licenses/LICENSE")
    assert names == package | demo | {f"adaptive_agent-{__version__}.dist-info/{name}" for name in about}
    assert {"adaptive_agent/py.typed", "adaptive_agent/__init__.pyi"} <= names
    assert release.wheel.name.endswith("-py3-none-any.whl")


def test_the_sdist_holds_the_source_and_the_manual_and_no_more(release):
    with tarfile.open(release.sdist) as sdist:
        names = {name.partition("/")[2] for name in sdist.getnames()}
    kept = {name for name in release.files if name.startswith(("src/", "demorsc/", "docs/"))}
    assert names == kept | {
        ".env.example",
        ".gitignore",
        "LICENSE",
        "PKG-INFO",
        "README.md",
        "pyproject.toml",
    }


def test_the_wheel_alone_does_the_main_job(user):
    assert_the_main_job_works(user)
    on_first_use = "from adaptive_agent import *; import adaptive_agent.models.transport.network"
    user.run("-c", f"{on_first_use}, python_calamine, adaptive_agent.cli.chat.terminal", program="python")


def test_pip_installs_from_a_git_url(newcomer, release):
    newcomer.install_with_pip(f"git+{release.repository.as_uri()}")
    assert_the_main_job_works(newcomer)
    assert_the_page_works(newcomer, release)


def test_the_server_extra(user, release):
    assert_the_page_works(user, release)


def test_the_data_extra(user):
    code = 'write_table("out.xlsx", read_table("events.csv"))'
    user.model.replies.append(python(code))
    assert "pip install openpyxl" in user.run("run", "To Excel", code=1, AGENT_MAX_FIX_RETRIES="0").stderr
    user.obey(re.search(r"\[data\]: (.*)", user.run("doctor", AGENT_MODEL="scripted").stdout)[1])
    code += """
import duckdb, matplotlib.pyplot as plt
plt.plot(duckdb.sql("select amount from 'events.csv'").fetchall())
plt.savefig("chart.png")
print(len(read_table("out.xlsx")))"""
    user.model.replies.extend([python(code), respond("Done.")])
    user.run("run", "To Excel, with a chart", "--yes", AGENT_TOOL_TIMEOUT_SEC="200")
    assert (user.workspace / "chart.png").read_bytes().startswith(b"\x89PNG")
    assert "amount" in user.run("inspect", "out.xlsx").stdout


def test_the_mcp_extra(user):
    play(user, "D1", "--yes")
    user.follow_advice("mcp", "mcp")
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


def test_the_postgres_extra(user):
    with running_cluster() as cluster:
        store = {"AGENT_STORE": cluster.database()}
        user.follow_advice("postgres", "sessions", "list", **store)
        play(user, "D1", "--session", "monsters", **store)
        assert "186.67" in user.run("sessions", "show", "monsters", **store).stdout


def test_the_otel_extra(user):
    received = []

    class Collector(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(self.rfile.read(int(self.headers["content-length"])))
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Collector) as collector:
        url = f"http://127.0.0.1:{collector.server_port}"
        tracing = {"AGENT_MONITORING": "otlp", "OTEL_EXPORTER_OTLP_ENDPOINT": url}
        user.follow_advice("otel", "run", "Hi", **tracing)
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


def test_the_local_extra(user):
    weights = ROOT / ".cache/models/SmolLM2-135M-Instruct"
    assert weights.is_dir(), "run .ci/setup-models"
    user.follow_advice("local", "run", "Hi", AGENT_PROVIDER="local", AGENT_BASE_URL="")
    assert "Paris" in user.run("-c", ASK_THE_MODEL, weights, program="python").stdout
