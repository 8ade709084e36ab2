"""Naming a local model, finding its file, and sizing the engine. None of it needs the engine."""

import os

import pytest

from adaptive_agent.models import ModelError
from adaptive_agent.models.local.cache import DEFAULT, FALLBACK, Cache, Source, choose_gguf, parse_source
from adaptive_agent.models.local.machine import require_space, usable_cores, usable_memory


def write(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)
    return file


def test_a_name_is_a_repository_unless_it_is_a_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my" / "folder").mkdir(parents=True)
    assert parse_source("owner/name:Q8_0") == Source("owner/name", "Q8_0")
    for name in ("my/folder", "models/missing.gguf", "./owner/name", "word"):
        assert parse_source(name) == Source(str(tmp_path / name), is_path=True)


@pytest.mark.parametrize(
    ("names", "selector", "chosen"),
    [
        (["m-f16.gguf", "m-Q4_K_M.gguf", "m-q8_0.gguf", "README.md"], "", ["m-Q4_K_M.gguf"]),
        (["m-bf16.gguf", "long-m-f16.gguf"], "F16", ["long-m-f16.gguf"]),
        (["m-q4_k_m-00001-of-00002.gguf", "m-q4_k_m.gguf"], "", ["m-q4_k_m.gguf"]),
        (
            ["m-00002-of-00002.gguf", "m-00001-of-00002.gguf"],
            "",
            [f"m-0000{n}-of-00002.gguf" for n in (1, 2)],
        ),
        (["mmproj-q8_0.gguf"], "", []),
        (["m-q8_0.gguf"], "q2_k", []),
    ],
)
def test_one_models_files_are_chosen(names, selector, chosen):
    assert choose_gguf(names, selector) == chosen


def test_a_download_counts_once_it_is_marked_and_while_it_is_there(tmp_path):
    cache = Cache(tmp_path)
    file = write(cache.folder(FALLBACK) / "m.gguf", "GGUF")
    assert (cache.find(FALLBACK), cache.default_source()) == (None, DEFAULT)
    cache.mark_ready(FALLBACK, file)
    assert (cache.find(FALLBACK), cache.default_source()) == (file, FALLBACK)
    file.unlink()
    assert cache.find(FALLBACK) is None


def test_changed_weights_are_converted_again(tmp_path):
    cache, weights = Cache(tmp_path / "cache"), write(tmp_path / "m" / "model.safetensors", "old")
    source = parse_source(weights.parent)
    converted = write(cache.converted_file(source, weights.parent), "GGUF")
    assert cache.find(source) == converted
    weights.write_text("newer")
    assert cache.find(source) is None


@pytest.mark.parametrize(
    ("name", "said"), [("missing", "no model at"), ("", "holds no GGUF"), ("notes.txt", "is not a GGUF file")]
)
def test_a_path_with_no_model_is_explained(tmp_path, name, said):
    write(tmp_path / "notes.txt", "hello")
    with pytest.raises(ModelError, match=said):
        Cache(tmp_path / "cache").find(parse_source(tmp_path / name))


@pytest.mark.parametrize(("quota", "cores"), [("max 100000", 8), ("250000 100000", 2), ("50000 100000", 1)])
def test_threads_follow_physical_cores_and_the_container(tmp_path, monkeypatch, quota, cores):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(16)), raising=False)
    for cpu in range(16):
        write(
            tmp_path / f"devices/system/cpu/cpu{cpu}/topology/thread_siblings_list",
            f"{cpu % 8},{cpu % 8 + 8}",
        )
    write(tmp_path / "fs/cgroup/cpu.max", quota)
    assert usable_cores(tmp_path) == cores


def test_memory_follows_the_container(tmp_path):
    write(tmp_path / "fs/cgroup/memory.max", "1000\n")
    assert usable_memory(tmp_path) == 1000


def test_too_little_disk_is_found_before_the_work(tmp_path):
    with pytest.raises(ModelError, match=r"Downloading needs .* GB more in .* Free some space"):
        require_space(tmp_path, 10**18, "Downloading")
