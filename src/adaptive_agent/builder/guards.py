"""Stops a loop that is going nowhere. Guards count what happened; they never read what was said."""

from ..core.errors import DriverError
from .history import excerpt


class Stuck(DriverError):
    """The model could not go on. The message ends with the last cause."""

    def __init__(self, reason: str, what: str, cause: str) -> None:
        last_line = cause.strip().splitlines()[-1:] or [""]
        super().__init__(reason, f"{what} {excerpt(last_line[0], 400)}".strip())


class Guards:
    def __init__(self, retries: int) -> None:
        self._retries = retries
        self._unreadable = 0
        self._seen: dict[tuple[str, str], int] = {}
        self.failures = 0

    def reply_read(self, fault: str | None) -> None:
        self._unreadable = 0 if fault is None else self._unreadable + 1
        if fault is not None and self._unreadable > self._retries:
            what = f"The model sent {self._unreadable} replies in a row that are not valid actions. The last:"
            raise Stuck("parse_failures", what, fault)

    def tools_ran(self, errors: list[str | None]) -> None:
        """The calls of one reply count once, and as a failure only if all of them failed."""
        error = None if None in errors else errors[-1]
        self.failures = 0 if error is None else self.failures + 1
        if error is not None and self.failures > self._retries:
            what = f"Stopped after {self.failures} failed tool calls in a row. The last error:"
            raise Stuck("consecutive_failures", what, error)

    def acted(self, action: str, observation: str) -> None:
        """Counts the same action with the same result, in a row or going round in a circle."""
        times = self._seen[action, observation] = self._seen.get((action, observation), 0) + 1
        if times > self._retries + 1:
            what = f"The model took the same step {times} times with no progress. It was told:"
            raise Stuck("no_progress", what, observation)
