"""Lets long work in a thread be given up. A loop over a file calls `check_stop` now and then."""

from collections.abc import Callable
from contextvars import ContextVar

should_stop: ContextVar[Callable[[], bool] | None] = ContextVar("should_stop", default=None)


class Stopped(BaseException):
    """Not an Exception, so that nothing takes it for a fault in the file."""


def check_stop() -> None:
    if (asked := should_stop.get()) and asked():
        raise Stopped
