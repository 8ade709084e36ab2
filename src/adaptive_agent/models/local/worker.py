"""The child process: read a job from stdin, prepare the model, and serve it until stdin closes."""

import os
import sys
import threading
import time
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec

from ..protocol import ModelError
from .cache import Cache
from .job import Failed, Job, Ready, Report, Working
from .machine import usable_cores
from .prepare import prepare, prepare_default

_SECONDS_BETWEEN_REPORTS = 0.2
_SLOW_LOAD_SECONDS = 5


class _Reporter:
    def __init__(self) -> None:
        self._output = os.fdopen(os.dup(1), "wb", buffering=0)
        os.dup2(2, 1)  # whatever the engine prints must not mix with the reports
        self._quiet_until = 0.0

    def send(self, report: Report) -> None:
        self._output.write(msgspec.json.encode(report) + b"\n")

    def progress(self, label: str, done: int, total: int | None) -> None:
        if total is None or done == total or time.monotonic() >= self._quiet_until:
            self._quiet_until = time.monotonic() + _SECONDS_BETWEEN_REPORTS
            self.send(Working(label, done, total))


def main() -> None:
    reporter = _Reporter()
    job = msgspec.json.decode(sys.stdin.buffer.readline(), type=Job)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    cache = Cache(Path(job.cache))
    try:
        if job.source:
            file = prepare(job.source, cache, reporter.progress)
        else:
            file = prepare_default(cache, reporter.progress)
        prefixes = cache.make_prefix_folder()
        slow = threading.Timer(_SLOW_LOAD_SECONDS, reporter.progress, ("The model is being loaded.", 0, None))
        slow.start()
        try:
            server = _start_engine(file, job, prefixes)
        finally:
            slow.cancel()
            slow.join()
    except ModelError as error:
        reporter.send(Failed(error.kind, str(error)))
    except OSError as error:
        advice = "Mend that, or set XDG_CACHE_HOME to another folder; the work so far is kept."
        reporter.send(
            Failed("unavailable", f"Cannot store the model in {cache.root}: {error.strerror}. {advice}")
        )
    else:
        stat = file.stat()
        fingerprint = f"{version('xllamacpp')} {stat.st_size} {stat.st_mtime_ns} {file}"
        reporter.send(Ready(server.listening_address, prefixes, fingerprint))
        threading.Event().wait()


def _exit_with_parent() -> None:
    while os.read(0, 1024):
        pass
    os._exit(0)


def _start_engine(file: Path, job: Job, prefixes: str) -> Any:
    try:
        import xllamacpp  # type: ignore[import-untyped]
    except ImportError as error:
        raise ModelError("unavailable", f"The embedded engine cannot run on this machine: {error}.") from None

    settings = xllamacpp.CommonParams()
    settings.model.path = str(file)
    settings.model_alias = {"local"}
    settings.hostnames = ["127.0.0.1"]
    settings.port = job.port
    settings.api_keys = [job.api_key]
    settings.ui = settings.endpoint_slots = settings.warmup = False
    settings.verbosity = 1  # errors only
    settings.n_ctx = job.context_window
    settings.n_parallel = 1
    settings.cache_ram_mib = 1024  # for the prefixes of conversations that take turns
    settings.slot_save_path = prefixes and prefixes + os.sep
    settings.cpuparams.poll = settings.cpuparams_batch.poll = 0  # wait asleep, in builds without OpenMP too
    settings.force_pure_content_parser = True  # the reply reaches us as the model wrote it
    settings.cpuparams.n_threads = settings.cpuparams_batch.n_threads = job.threads or usable_cores()
    if all(device["name"] in ("CPU", "BLAS") for device in xllamacpp.get_device_info()):
        # The engine notices a cancelled request only between batches, and a CPU gains little from large ones.
        settings.n_batch = settings.n_ubatch = 64
    try:
        return xllamacpp.Server(settings)
    except RuntimeError:
        raise ModelError("provider", f"The embedded engine could not load {file}.") from None


if __name__ == "__main__":
    main()
