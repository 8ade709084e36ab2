"""The log on disk: one file for each `JsonlLog`, one whole JSON object on each line."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from ..core.wire import to_json
from .masking import Masker
from .records import Recorder, cleaned

if TYPE_CHECKING:
    from ..core.driver import Trace
    from ..core.events import Event
    from ..core.run import Run

FORMAT_VERSION = 1


class JsonlLog:
    """An observer: `Agent(driver, observers=[JsonlLog("logs")])`.

    Nothing is created before the first run. `secrets` are masked wherever they appear.
    """

    def __init__(self, folder: str | os.PathLike[str], *, secrets: Iterable[str] = ()) -> None:
        name = f"session-{datetime.now(UTC):%Y%m%dT%H%M%S%fZ}-{os.urandom(4).hex()}.jsonl"
        self.path = Path(os.path.abspath(folder)) / name
        self.files = (self.path.parent, self.path)  # which checkpoints leave alone
        self._secrets = tuple(secrets)
        self._runs: WeakKeyDictionary[Run, _Followed] = WeakKeyDictionary()
        self._lock = threading.Lock()  # `run_sync` may be called from several threads

    def __call__(self, run: Run, record: Event | Trace) -> None:
        now = time.monotonic()
        with self._lock:
            if (followed := self._runs.get(run)) is None:
                followed = self._runs[run] = _Followed(now, self._secrets)
            for trace in followed.recorder.traces(record, now):
                common = {
                    "ts": datetime.now(UTC).isoformat(timespec="microseconds"),
                    "kind": trace.kind,
                    "traceId": followed.trace_id,
                    "sessionId": self.path.stem,
                    "spanId": os.urandom(8).hex(),
                    "parentSpanId": None,
                    "formatVersion": FORMAT_VERSION,
                }
                self._append(to_json({**common, **cleaned(trace.fields, followed.masker), **common}) + b"\n")

    def _append(self, line: bytes) -> None:
        """Opened anew each time, so there is nothing to close, and the file may be moved or deleted."""
        try:
            descriptor = self._open()
        except OSError as error:
            raise OSError(f"{self.path.parent} cannot be written ({error.strerror}).") from error
        size = os.fstat(descriptor).st_size
        try:
            while line:
                line = line[os.write(descriptor, line) :]
        except OSError as error:
            with suppress(OSError):
                os.ftruncate(descriptor, size)  # half a line would stop every reader of the file
            raise OSError(f"{self.path} cannot be written ({error.strerror}).") from error
        finally:
            os.close(descriptor)

    def _open(self) -> int:
        flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT
        try:
            return os.open(self.path, flags, 0o600)
        except FileNotFoundError:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            return os.open(self.path, flags, 0o600)


class _Followed:
    def __init__(self, now: float, secrets: Iterable[str]) -> None:
        self.trace_id = os.urandom(16).hex()
        self.recorder = Recorder(now)
        self.masker = Masker(secrets)
