"""Line editing and history, at a terminal."""

from __future__ import annotations

import os
import sys
import termios
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from prompt_toolkit import PromptSession
from prompt_toolkit.history import DummyHistory, FileHistory, History
from prompt_toolkit.input.typeahead import clear_typeahead

from ...telemetry.masking import Masker
from ..keyboard import Interrupted, discard_typeahead


class TerminalInput:
    def __init__(self, history_file: Path, secrets: Iterable[str]) -> None:
        self._requests = _session(_PrivateHistory(history_file, Masker(secrets)))
        self._replies = _session(DummyHistory())  # so that Up and Enter cannot repeat a "y"

    async def request(self, prompt: str) -> str | None:
        while True:
            try:
                if (line := await _read(self._requests, prompt)) != "":
                    return line
            except Interrupted:
                if not self._requests.default_buffer.text:
                    return None

    async def reply(self, prompt: str) -> str | None:
        discard_typeahead()
        clear_typeahead(self._replies.input)
        return await _read(self._replies, prompt)

    @contextmanager
    def muted(self) -> Iterator[None]:
        earlier = termios.tcgetattr(sys.stdin)
        quiet = [*earlier[:3], earlier[3] & ~termios.ECHO, *earlier[4:]]
        termios.tcsetattr(sys.stdin, termios.TCSANOW, quiet)
        try:
            yield
        finally:
            with suppress(termios.error):  # the terminal may be gone
                termios.tcsetattr(sys.stdin, termios.TCSANOW, earlier)


def _session(history: History) -> PromptSession[str]:
    session: PromptSession[str] = PromptSession(
        history=history, interrupt_exception=Interrupted, enable_suspend=True
    )
    # Asking where the cursor is serves only menus, and stalls on a terminal that does not answer.
    if hasattr(session.output, "enable_cpr"):
        session.output.enable_cpr = False
    return session


async def _read(session: PromptSession[str], prompt: str) -> str | None:
    try:
        line = await session.prompt_async(
            [("bold", prompt)], handle_sigint=False, set_exception_handler=False
        )
    except EOFError:
        return None
    return line.strip()


class _PrivateHistory(FileHistory):
    """Only its owner may read it, secrets are masked, and a disk that refuses it does not end the chat."""

    def __init__(self, path: Path, masker: Masker) -> None:
        super().__init__(path)
        self._path, self._masker = path, masker

    def load_history_strings(self) -> Iterable[str]:
        try:
            return list(super().load_history_strings())
        except OSError:
            return []

    def store_string(self, string: str) -> None:
        with suppress(OSError, UnicodeError):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            os.close(os.open(self._path, os.O_WRONLY | os.O_CREAT, 0o600))
            super().store_string(self._masker.text(string))
