"""The real engine and the 135M model that .ci/setup-models fetches, with a hub on loopback."""

import asyncio
import json
import os
import signal
from pathlib import Path

import pytest

from adaptive_agent.models import Auto, Local, Message, ModelError, Progress, TextPiece
from adaptive_agent.models.local.cache import DEFAULT, EARLIER_FALLBACK, FALLBACK, Cache, parse_source
from adaptive_agent.models.local.engine import Engine
from adaptive_agent.models.local.machine import usable_memory
from tests.models.hub import run_hub
from tests.models.support import Pieces, ask, fail

pytestmark = [pytest.mark.external, pytest.mark.timeout(300)]

WEIGHTS = Path(__file__).parents[2] / ".cache/models/SmolLM2-135M-Instruct"
CAPITAL = [Message("user", "What is the capital of France?")]


def small(model, **options):
    """One thread, as two are many times slower while other tests have the cores."""
    return Local(model, **{"threads": 1, "max_tokens": 12, "context_window": 512, **options})


def prepare(source, cache, on_progress=lambda *_: None):
    from adaptive_agent.models.local.prepare import prepare

    return prepare(parse_source(source), Cache(cache), on_progress)


@pytest.fixture(scope="module")
def gguf(tmp_path_factory):
    assert WEIGHTS.is_dir(), "run .ci/setup-models"
    return prepare(WEIGHTS, tmp_path_factory.mktemp("converted"))


@pytest.fixture(autouse=True)
def hub(bare_environment, monkeypatch):
    with run_hub() as hub:
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        yield hub


@pytest.fixture
def workers(monkeypatch):
    started, spawn = [], Engine.spawn

    async def noting():
        engine = await spawn()
        started.append(engine._process)
        return engine

    monkeypatch.setattr(Engine, "spawn", noting)
    return started


async def test_with_nothing_configured_the_fallback_is_fetched_converted_and_kept(hub, closed_url, tmp_path):
    hub.repositories[FALLBACK.name] = {file.name: file.read_bytes() for file in WEIGHTS.glob("[!.]*")}
    assert isinstance(await Auto(ollama_url=closed_url).resolve(), Local)
    model, pieces = small(None), Pieces()
    assert "will be downloaded" in (await model.check()).detail
    assert "Paris" in (await ask(model, CAPITAL, pieces)).text
    assert DEFAULT.name in pieces[0].label
    assert f"Falling back to {FALLBACK.name}" in pieces[0].label
    finished = {piece.label for piece in pieces.of(Progress) if piece.done == piece.total}
    assert finished == {f"Downloading {FALLBACK.name}", f"Converting {FALLBACK.name}"}
    assert not list(tmp_path.rglob("*.safetensors"))

    hub.repositories.clear()
    assert "Paris" in (await ask(small(None), CAPITAL)).text
    assert model.name == FALLBACK.name


async def test_a_dropped_download_of_the_default_continues_instead_of_falling_back(hub, gguf):
    name = None if usable_memory() >= 7e9 else DEFAULT.name
    hub.repositories[DEFAULT.name] = {"m-f16.gguf": b"unwanted", "m-q4_k_m.gguf": gguf.read_bytes()}
    hub.spoil = lambda content: content[:1_000_000]
    assert "continues where it stopped" in (await fail(small(name))).message
    hub.spoil, hub.downloads = lambda content: content, []
    assert "Paris" in (await ask(small(name), CAPITAL)).text
    assert hub.downloads == [("m-q4_k_m.gguf", 1_000_000)]


@pytest.mark.parametrize("small_one", [FALLBACK, EARLIER_FALLBACK])
def test_a_model_on_disk_serves_until_the_default_can_be_had(small_one, gguf, tmp_path, monkeypatch):
    from adaptive_agent.models.local import prepare as preparing

    def start():
        said.clear()
        return preparing.prepare_default(cache, lambda label, *_: said.append(label))

    def download(source, cache, on_progress):
        if (outcome := outcomes.pop(0)) is None:
            raise ModelError("unreachable", "No network.")
        on_progress("Downloading", 1, 1)
        return outcome

    cache, said, outcomes = Cache(tmp_path), [], [None, tmp_path / "default.gguf"]
    monkeypatch.setattr(preparing, "usable_memory", lambda: 16e9)
    monkeypatch.setattr(preparing, "_from_hub", download)
    cache.folder(small_one).mkdir(parents=True)
    cache.mark_ready(small_one, gguf)
    assert (start(), said[0]) == (gguf, f"No network. Going on with {small_one.name}.")
    assert (start(), len(outcomes)) == (gguf, 1)
    os.utime(cache.folder(DEFAULT) / "failed", (0, 0))
    assert start() == tmp_path / "default.gguf"
    assert f"To stay with {small_one.name}" in said[0]


async def test_the_opening_of_a_prompt_is_kept_on_disk_and_nothing_after_it(gguf, tmp_path):
    rules = Message("system", "You answer questions on geography in one short sentence. " * 6)
    opening = [
        rules,
        Message("user", "And Peru?", constant=True),
        Message("assistant", "Lima.", constant=True),
    ]
    first = await ask(small(gguf, cache_dir=tmp_path), [*opening, Message("user", "My secret is 4711. " * 9)])
    [kept] = tmp_path.rglob("*.bin")
    second = await ask(small(gguf, cache_dir=tmp_path), [*opening, *CAPITAL])
    assert "Paris" in second.text
    assert second.usage.input_tokens - second.usage.cached_tokens < 20 < second.usage.cached_tokens
    again = await ask(small(gguf, cache_dir=tmp_path), [*opening, Message("user", "My secret is 4711. " * 9)])
    assert (again.text, again.usage.cached_tokens) == (first.text, second.usage.cached_tokens)
    kept.write_bytes(kept.read_bytes()[:1000])
    assert (await ask(small(gguf, cache_dir=tmp_path), [*opening, *CAPITAL])).text == second.text
    assert kept.stat().st_size > 1000


async def test_conversations_that_take_turns_are_not_read_again(gguf):
    one, other = ([Message("system", f"{name} " * 40), *CAPITAL] for name in ("Write.", "Check!"))
    async with small(gguf).connect() as connection:
        first, _, back = [await connection.complete(messages, Pieces()) for messages in (one, other, one)]
    assert back.usage.cached_tokens >= first.usage.input_tokens - 1


async def test_a_damaged_download_is_not_kept(hub, tmp_path):
    hub.repositories["owner/name"], hub.spoil = {"m.gguf": b"GGUF right"}, lambda _: b"GGUF wrong"
    assert "arrived damaged" in (await fail(small("owner/name"))).message
    assert not list(tmp_path.rglob("m.gguf*"))


async def test_what_cannot_be_converted_is_refused_before_its_weights_are_fetched(hub):
    config = json.dumps({"model_type": "other"}).encode()
    hub.repositories["owner/name"] = {"config.json": config, "model.safetensors": b"large"}
    assert "cannot be converted" in (await fail(small("owner/name"))).message
    assert hub.downloads == [("config.json", 0)]


async def test_a_refused_repository_and_an_unreachable_hub_are_told_apart(closed_url, monkeypatch):
    assert "owner/name cannot be downloaded (HTTP 403)" in (await fail(small("owner/name"))).message
    monkeypatch.setenv("HF_ENDPOINT", closed_url)
    assert (await fail(small("owner/name"))).kind == "unreachable"


async def test_a_cache_that_cannot_be_written_is_explained(tmp_path):
    (tmp_path / "file").touch()
    assert "Cannot store the model" in (await fail(small(WEIGHTS, cache_dir=tmp_path / "file"))).message


async def test_a_broken_model_file_is_explained(gguf, tmp_path):
    (tmp_path / "cut.gguf").write_bytes(gguf.read_bytes()[:5_000_000])
    error = await fail(small(tmp_path / "cut.gguf"))
    assert "could not load" in error.message
    assert "It said:" in error.message


def test_an_interrupted_conversion_continues_to_the_same_bytes(gguf, tmp_path):
    def interrupt(_, done, total):
        if done > total / 2:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        prepare(WEIGHTS, tmp_path, interrupt)
    shares = []
    resumed = prepare(WEIGHTS, tmp_path, lambda _, done, total: shares.append(done / total))
    assert shares[0] > 0.5
    assert resumed.read_bytes() == gguf.read_bytes()


async def test_a_conversation_streams_reuses_its_prefix_and_ends_with_its_engine(gguf, workers, capfd):
    pieces, sentence = Pieces(), "The violet kettle owes nineteen coins to a sleepy heron."
    asked = [Message("user", f"Repeat this sentence exactly: {sentence}")]
    async with small(gguf, max_tokens=40).connect() as connection:
        first = await connection.complete(asked, pieces)
        second = await connection.complete([*asked, Message("assistant", first.text), *CAPITAL], Pieces())
    assert "nineteen coins to a sleepy heron" in first.text  # copying needs a right conversion
    assert pieces.text == first.text
    assert len(pieces.of(TextPiece)) > 5
    assert second.usage.cached_tokens >= first.usage.input_tokens > 0
    assert [worker.returncode is not None for worker in workers] == [True]
    assert capfd.readouterr() == ("", "")


async def test_the_engine_outlives_an_overflow_a_cut_off_and_a_cancel(gguf, workers):
    story = [Message("user", "Tell a very long story.")]

    async def cancel(_):
        asyncio.current_task().cancel()

    async with small(gguf).connect() as connection:
        with pytest.raises(ModelError) as caught:
            await connection.complete([Message("user", "word " * 600)], Pieces())
        assert caught.value.kind == "overflow"
        assert (await connection.complete(story, Pieces())).cut_off
        with pytest.raises(asyncio.CancelledError):
            await asyncio.create_task(connection.complete(story, cancel))
        assert "Paris" in (await connection.complete(CAPITAL, Pieces())).text
    assert len(workers) == 1


async def test_a_killed_engine_is_explained_and_started_again(gguf, workers):
    killed = []

    async def kill(_):
        if not killed:
            killed.append(os.kill(workers[0].pid, signal.SIGKILL))

    async with small(gguf, max_tokens=60).connect() as connection:
        with pytest.raises(ModelError, match="was killed"):
            await connection.complete([Message("user", "Tell a very long story.")], kill)
        assert "Paris" in (await connection.complete(CAPITAL, Pieces())).text


async def test_a_model_in_hugging_faces_own_cache_is_not_fetched_again(gguf, tmp_path, monkeypatch):
    repository = tmp_path / "hub" / "models--owner--name"
    (repository / "snapshots" / "abc").mkdir(parents=True)
    (repository / "snapshots" / "abc" / "m.gguf").symlink_to(gguf)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text("abc")
    monkeypatch.setenv("HF_HOME", str(tmp_path))
    assert "Paris" in (await ask(small("owner/name"), CAPITAL)).text


async def test_the_engine_ends_when_its_parents_pipe_closes(gguf, workers):
    async with small(gguf).connect() as connection:
        await connection.complete(CAPITAL, Pieces())
        workers[0].stdin.close()
        assert await workers[0].wait() == 0
