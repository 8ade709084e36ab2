"""Get from a model's name to a GGUF file. Every step can be interrupted, and continues on the next try."""

import shutil
import time
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from ..protocol import ModelError
from .cache import CONVERTED_PREFIX, DEFAULT, FALLBACK, Cache, Source, choose_gguf
from .checkpoint import INDEX, read_description, weight_files
from .job import OnProgress
from .machine import usable_memory

_MEMORY_FOR_DEFAULT = 7e9
_FAILED = "failed"
_SECONDS_BETWEEN_TRIES = 24 * 3600
_DESCRIPTIONS = ("config.json", "tokenizer.json", "tokenizer_config.json")


def prepare_default(cache: Cache, on_progress: OnProgress) -> Path:
    """The default model if it can be had, and else a smaller one, by preference one that is on disk."""
    if on_disk := cache.find(source := cache.default_source()):
        return on_disk if source == DEFAULT else _better_than(source, cache, on_progress) or on_disk
    reason = f"{DEFAULT.name} needs {_MEMORY_FOR_DEFAULT / 1e9:.0f} GB of memory, more than this machine has."
    if usable_memory() >= _MEMORY_FOR_DEFAULT:
        try:
            return prepare(DEFAULT, cache, on_progress)
        except ModelError as error:
            has_begun = any(file.stat().st_size for file in cache.folder(DEFAULT).rglob("*.part"))
            if error.kind == "unreachable" and has_begun:
                raise  # another 6 GB is too much to pay for one dropped connection
            reason = str(error)
    on_progress(f"{reason} Falling back to {FALLBACK.name}, which is smaller and errs more often.", 0, None)
    return prepare(FALLBACK, cache, on_progress)


def _better_than(small: Source, cache: Cache, on_progress: OnProgress) -> Path | None:
    """Try the default again. After a second failure that is done daily, so offline runs start quickly."""
    failed, told = cache.folder(DEFAULT) / _FAILED, False

    def on_download(label: str, done: int, total: int | None) -> None:
        nonlocal told
        if not told:
            told = True
            stay = f"To stay with {small.name}, set AGENT_PROVIDER=local and AGENT_MODEL to that name."
            on_progress(f"The better model {DEFAULT.name} can now be downloaded. {stay}", 0, None)
        on_progress(label, done, total)

    with suppress(OSError):  # a cache that cannot be written still serves the small one
        is_due = not (failed.exists() and 0 <= time.time() - failed.stat().st_mtime < _SECONDS_BETWEEN_TRIES)
        if is_due and usable_memory() >= _MEMORY_FOR_DEFAULT:
            try:
                return prepare(DEFAULT, cache, on_download)
            except ModelError as error:
                on_progress(f"{error} Going on with {small.name}.", 0, None)
                failed.touch()
    if small != FALLBACK:
        advice = f"For better answers, set AGENT_PROVIDER=local and AGENT_MODEL={FALLBACK.name}."
        on_progress(f"Using the small model {small.name}. {advice}", 0, None)
    return None


def prepare(source: Source, cache: Cache, on_progress: OnProgress) -> Path:
    if file := cache.find(source):
        return file
    cache.folder(source).mkdir(parents=True, exist_ok=True)
    lock = FileLock(cache.folder(source) / "lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        on_progress(f"Waiting for another process that is preparing {source.name}.", 0, None)
        lock.acquire()
    try:
        if file := cache.find(source):
            return file
        if source.is_path:
            return _convert(source, Path(source.location), cache, on_progress)
        file = _from_hub_cache(source, cache, on_progress) or _from_hub(source, cache, on_progress)
        cache.mark_ready(source, file)
        shutil.rmtree(cache.folder(source) / "safetensors", ignore_errors=True)
        return file
    finally:
        lock.release()


def _from_hub_cache(source: Source, cache: Cache, on_progress: OnProgress) -> Path | None:
    from .hub import cached_snapshot

    if not (snapshot := cached_snapshot(source.location)):
        return None
    names = [file.relative_to(snapshot).as_posix() for file in snapshot.rglob("*") if file.is_file()]
    if chosen := choose_gguf(names, source.selector):
        is_whole = "-of-" not in chosen[0] or chosen[0].endswith(f"-of-{len(chosen):05}.gguf")
        return snapshot / chosen[0] if is_whole else None
    if not source.selector and {*_DESCRIPTIONS, *weight_files(snapshot)} <= set(names):
        return _convert(source, snapshot, cache, on_progress)
    return None


def _from_hub(source: Source, cache: Cache, on_progress: OnProgress) -> Path:
    from .hub import Repository

    repository = Repository(source.location)
    if chosen := choose_gguf(repository.files, source.selector):
        files = [repository.download(name, cache.folder(source), on_progress) for name in chosen]
        return files[0]
    if source.selector or not {"model.safetensors", INDEX} & set(repository.files):
        wanted = f"GGUF file matching {source.selector!r}" if source.selector else "GGUF or safetensors model"
        raise ModelError("unavailable", f"{source.location} has no {wanted}.")
    folder = cache.folder(source) / "safetensors"
    folder.mkdir(exist_ok=True)
    for name in (*_DESCRIPTIONS, "chat_template.jinja", INDEX):
        if name in repository.files:
            repository.download(name, folder, on_progress)
    read_description(folder, source.name)  # refuse what cannot be converted before fetching gigabytes
    for name in weight_files(folder):
        repository.download(name, folder, on_progress)
    return _convert(source, folder, cache, on_progress)


def _convert(source: Source, folder: Path, cache: Cache, on_progress: OnProgress) -> Path:
    from .convert import convert

    target = cache.converted_file(source, folder)
    for stale in target.parent.glob(f"{CONVERTED_PREFIX}*"):
        if not stale.name.startswith(target.name):
            stale.unlink()
    if not target.is_file():
        convert(folder, target, source.name, on_progress)
    return target
