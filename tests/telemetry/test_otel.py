"""Spans as a collector on loopback receives them."""

import json
import socket
import threading
from base64 import b64encode
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import adaptive_agent as a
from adaptive_agent.cli.exits import UsageError
from adaptive_agent.cli.settings import load_settings
from adaptive_agent.telemetry.otel import OtelSpans
from adaptive_agent.testing import ScriptedDriver
from adaptive_agent.testing.model_server import HttpFailure
from tests.cli.support import cli_fixture, python, respond  # noqa: F401
from tests.server.support import Hold

pytestmark = pytest.mark.slow


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.posts.append(
            (self.path, self.headers, self.rfile.read(int(self.headers["content-length"])))
        )
        self.send_response(self.server.status)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def collector():
    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.posts, server.status, server.url = [], 200, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def received(collector):
    requests = [ExportTraceServiceRequest.FromString(body) for _, _, body in collector.posts]
    return [span for one in requests for group in one.resource_spans for span in group.scope_spans[0].spans]


def attributes(span):
    return {one.key: getattr(one.value, one.value.WhichOneof("value")) for one in span.attributes}


def otlp(url):
    return {"AGENT_MONITORING": "otlp", "OTEL_EXPORTER_OTLP_ENDPOINT": url}


def test_a_run_is_one_tree_of_spans_with_no_content(cli, collector):
    cli.script(
        python("write_table('out.csv', [{'private': 1}])\nprint('private')"), respond("A private answer.")
    )
    env = otlp(collector.url) | {"OTEL_EXPORTER_OTLP_HEADERS": "X-Team=a%20b"}
    done = cli.spawn("run", "A private prompt", "--yes", "--session", "k", env=env)
    assert (done.code, "warning" in done.err) == (0, False)
    assert {(path, headers["x-team"]) for path, headers, _ in collector.posts} == {("/v1/traces", "a b")}
    assert not [body for _, _, body in collector.posts if b"private" in body]
    *children, root = received(collector)
    assert {(span.trace_id, span.parent_span_id) for span in children} == {(root.trace_id, root.span_id)}
    assert all(
        root.start_time_unix_nano <= one.start_time_unix_nano <= root.end_time_unix_nano for one in children
    )
    named = {span.name: attributes(span) for span in children}
    assert named["execute_tool runPython"]["gen_ai.operation.name"] == "execute_tool"
    assert named["decision permission"]["adaptive_agent.decision.reply"] == "allow"
    assert {one["gen_ai.evaluation.score.label"] for name, one in named.items() if "check" in name} == {
        "pass"
    }
    calls = [attributes(span) for span in children if span.name == "chat scripted"]
    assert [(one["gen_ai.provider.name"], one["session.id"]) for one in calls] == [
        ("openai-compatible", "k")
    ] * 2
    total = sum(one["gen_ai.usage.input_tokens"] for one in calls)
    assert (root.name, attributes(root)["gen_ai.usage.input_tokens"]) == ("invoke_agent builder", total)


def test_langfuse_gets_its_path_and_keys_and_content_when_asked(cli, collector):
    cli.script(HttpFailure(400, "No such model"))
    env = {"AGENT_MONITORING": "langfuse", "AGENT_TRACE_CONTENT": "on", "AGENT_API_KEY": "model-key"}
    env["OTEL_EXPORTER_OTLP_HEADERS"] = "Authorization=elsewhere,X-Key=elsewhere"
    keys = f"LANGFUSE_HOST={collector.url}/\nLANGFUSE_PUBLIC_KEY=pk-lf-1\nLANGFUSE_SECRET_KEY=sk-lf-2\n"
    (cli.folder / ".env").write_text(keys)
    assert cli.spawn("run", "합계 with model-key and sk-lf-2", env=env).code == 1
    [(path, headers, _)] = collector.posts
    assert (path, headers["x-langfuse-ingestion-version"]) == ("/api/public/otel/v1/traces", "4")
    assert headers["authorization"] == "Basic " + b64encode(b"pk-lf-1:sk-lf-2").decode()
    assert "elsewhere" not in str(headers)
    call, root = received(collector)
    assert [attributes(span)["error.type"] for span in (call, root)] == ["llm_call_failed", "llm_error"]
    assert (root.status.code, "No such model" in root.status.message) == (root.status.STATUS_CODE_ERROR, True)
    assert json.loads(attributes(root)["gen_ai.input.messages"]) == [
        {"role": "user", "parts": [{"type": "text", "content": "합계 with [REDACTED] and [REDACTED]"}]}
    ]


def test_the_warning_quotes_no_key_from_the_address(cli):
    cli.script(respond("Fine."))
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{dead.getsockname()[1]}/traces?k=hunter2"
        done = cli.spawn(
            "run", "Go", env={"AGENT_MONITORING": "otlp", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": url}
        )
    assert ("Traces may be lost" in done.err, "hunter2" in done.err) == (True, False)


@pytest.mark.parametrize("state", ["refusing", "silent", "unauthorized"])
def test_a_dead_collector_costs_one_warning(cli, collector, state):
    cli.script(respond("Fine."))
    collector.status = 401
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        if state == "silent":
            dead.listen()
        url = collector.url if state == "unauthorized" else f"http://127.0.0.1:{dead.getsockname()[1]}"
        done = cli.spawn("run", "Go", env=otlp(url) | {"OTEL_EXPORTER_OTLP_TIMEOUT": "600"})
    assert (done.code, done.out, done.err.count("Traces may be lost")) == (0, "Fine.\n", 1)
    assert ("does not answer" in done.err) == (state == "silent")


async def test_a_cancelled_run_ends_every_span_under_the_callers():
    provider, spans, hold = TracerProvider(shutdown_on_exit=False), InMemorySpanExporter(), Hold()
    provider.add_span_processor(SimpleSpanProcessor(spans))

    async def call_model(turn):
        turn.trace(a.Trace("llm_call_start", {"model": "m"}))

    driver = ScriptedDriver([a.ToolCalled("1", "odd\ud800", {"password": "hunter22"}), call_model, hold])
    with provider.get_tracer("host").start_as_current_span("request") as request:
        async with a.Agent(driver, observers=[OtelSpans(provider, content=True)]).start("Go"):
            await hold.reached.wait()
    tool, call, root, _ = spans.get_finished_spans()
    assert (tool.name, tool.attributes["error.type"]) == ("execute_tool odd\ufffd", "tool_error")
    assert json.loads(tool.attributes["gen_ai.tool.call.arguments"]) == {"password": "[REDACTED]"}
    assert (call.attributes["error.type"], root.attributes["adaptive_agent.run.status"]) == ("cancelled",) * 2
    assert (root.parent.span_id, root.status.is_ok) == (request.get_span_context().span_id, True)


@pytest.mark.parametrize(
    ("environment", "dotenv", "named"),
    [
        ({"AGENT_MONITORING": "langfuse"}, "", "LANGFUSE_PUBLIC_KEY"),
        (otlp("collector:4318"), "", "OTEL_EXPORTER_OTLP_ENDPOINT"),
        (otlp("http://127.0.0.1") | {"OTEL_EXPORTER_OTLP_HEADERS": "a=b%0D%0Ac: d"}, "", "name=value"),
        (otlp("http://127.0.0.1") | {"OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}, "", "gRPC"),
        (
            {"LANGFUSE_PUBLIC_KEY": "pk", "LANGFUSE_SECRET_KEY": "sk"},
            "AGENT_MONITORING=langfuse\nLANGFUSE_HOST=http://127.0.0.1",
            "must be there too",
        ),
        (
            {"TOKEN": "mine"},
            "AGENT_MONITORING=otlp\nOTEL_EXPORTER_OTLP_ENDPOINT=http://127.0.0.1/${TOKEN}",
            "may not take",
        ),
    ],
)
def test_wrong_settings_are_named(tmp_path, environment, dotenv, named):
    (tmp_path / ".env").write_text(dotenv)
    with pytest.raises(UsageError, match=named):
        load_settings(environment, tmp_path / ".env")


async def test_chat_spans_carry_usage_whoever_called_the_model():
    async def hosted(turn):
        await turn.spend(a.Usage(input_tokens=9, cached_tokens=4, cost_usd=0.5))

    async def own(turn):
        turn.trace(a.Trace("llm_call_start", {"model": "m"}))
        turn.trace(a.Trace("llm_call", {"inputTokens": 9, "cachedTokens": 4, "finishReason": "length"}))
        await hosted(turn)

    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    for cue in (hosted, own):
        await a.Agent(ScriptedDriver([cue]), observers=[OtelSpans(provider)]).run("Go")
    chats = [span.attributes for span in exporter.get_finished_spans() if span.name.startswith("chat")]
    names = ("usage.cache_read.input_tokens", "usage.cost", "response.finish_reasons")
    found = [tuple(chat.get(f"gen_ai.{name}") for name in names) for chat in chats]
    assert found == [(4, 0.5, None), (4, None, ("length",))]
