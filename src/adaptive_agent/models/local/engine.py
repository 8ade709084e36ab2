"""Start and stop the worker process."""

import asyncio
import os
import re
import signal
import sys
from asyncio.subprocess import PIPE, Process
from contextlib import suppress
from typing import Self

import msgspec

from ..protocol import ModelError, OnPiece, Progress
from .job import Failed, Job, Ready, Report, Working

_LOG_TAIL_BYTES = 4096
_EXIT_SECONDS = 10


class Engine:
    """Its standard error is kept off the terminal, and quoted if it fails."""

    def __init__(self, process: Process) -> None:
        self._process = process
        self._log = b""
        self._log_reader = asyncio.create_task(self._read_log())

    @classmethod
    async def spawn(cls) -> Self:
        try:
            # -P: the current folder holds the user's files, which must not shadow a module.
            process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", f"{__package__}.worker"),
                stdin=PIPE,
                stdout=PIPE,
                stderr=PIPE,
                # Threads that spin while they wait for each other crawl as soon as one core is busy.
                env={"OMP_WAIT_POLICY": "passive", **os.environ, "HF_HUB_DISABLE_TELEMETRY": "1"},
                start_new_session=True,  # Ctrl-C cancels a turn, and the model stays loaded
            )
        except OSError as error:
            raise ModelError("provider", f"The embedded engine could not start: {error.strerror}.") from None
        return cls(process)

    @property
    def is_running(self) -> bool:
        return self._process.returncode is None and not self._log_reader.done()

    async def load(self, job: Job, on_piece: OnPiece) -> Ready:
        """Return once the model is being served."""
        assert self._process.stdin
        assert self._process.stdout
        self._process.stdin.write(msgspec.json.encode(job) + b"\n")
        while (line := await self._process.stdout.readline()).endswith(b"\n"):
            match msgspec.json.decode(line, type=Report):
                case Working(label, done, total):
                    await on_piece(Progress(label, done, total))
                case Ready() as ready:
                    return ready
                case Failed("provider", message):
                    await self.wait(_EXIT_SECONDS)
                    raise ModelError("provider", f"{message} {self._last_words()}".strip())
                case Failed(kind, message):
                    raise ModelError(kind, message)
        await self.wait(_EXIT_SECONDS)
        raise self.explain_exit()

    async def wait(self, timeout: float | None) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                await self._process.wait()
                await asyncio.wait([self._log_reader])

    def explain_exit(self) -> ModelError:
        code = self._process.returncode or 0
        if code == -signal.SIGKILL:
            how = "was killed, most likely for lack of memory. Try a smaller model or context window."
        elif code < 0:
            how = f"crashed ({signal.strsignal(-code)})."
        else:
            how = f"stopped with exit code {code}."
        return ModelError("provider", f"The embedded engine {how} {self._last_words()}".strip())

    async def aclose(self) -> None:
        """The worker holds nothing that a kill could lose."""
        assert self._process.stdin
        assert self._process.stdout
        if self.is_running:
            with suppress(ProcessLookupError):
                os.kill(self._process.pid, signal.SIGKILL)
        self._process.stdin.close()
        with suppress(TimeoutError):
            async with asyncio.timeout(_EXIT_SECONDS):
                await self._process.stdout.read()
        await self.wait(_EXIT_SECONDS)
        self._log_reader.cancel()

    async def _read_log(self) -> None:
        assert self._process.stderr
        while data := await self._process.stderr.read(65536):
            self._log = (self._log + data)[-_LOG_TAIL_BYTES:]

    def _last_words(self) -> str:
        log = re.sub(r"\x1b\[[0-9;]*m", "", self._log.decode("utf-8", "replace"))
        lines = [re.sub(r"^[\d.]+ [A-Z] ", "", line).strip() for line in log.splitlines() if line.strip()]
        if not lines:
            return ""
        # The engine names the cause first, and Python last.
        line = lines[-1] if "Traceback" in log else lines[0]
        return "It said: " + "".join(filter(str.isprintable, line[:300]))
