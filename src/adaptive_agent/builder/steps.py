"""What passes between the parts of the loop. Each result of a step says what comes next."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from msgspec import Struct

from ..core.content import Image

if TYPE_CHECKING:
    from .verify.verdict import Judgement


class BadReply(ValueError):
    """The message tells the model what to put right."""


class Call(Struct, frozen=True):
    name: str
    input: dict[str, Any]
    id: str = ""  # the provider's. A call that was written as text has none
    fault: str = ""  # why its arguments could not be read


class Reply(Struct, frozen=True):
    """A model's reply, in whichever dialect. With no calls, its text is the answer if it is `final`."""

    text: str = ""
    calls: tuple[Call, ...] = ()
    final: bool = True
    is_loose: bool = False  # prose in place of an action, which after a dispute is mostly an apology


class Observation(Struct, frozen=True):
    text: str
    call_id: str = ""
    failed: bool = False
    images: tuple[Image, ...] = ()


class Observed(Struct, frozen=True):
    """The model hears these, and replies again."""

    observations: tuple[Observation, ...]


class Answered(Struct, frozen=True):
    """An answer is to be judged. A `last_word` cannot be sent back."""

    text: str
    last_word: bool = False


class Judged(Struct, frozen=True):
    """The answer has its verdict, and any change is to be put to the user."""

    answer: Answered
    judgement: Judgement


class Stopped(Struct, frozen=True):
    """The turn ends in words of our own, with nothing written. The model hears `untold` in the next."""

    text: str
    untold: str = ""
    judgement: Judgement | None = None
