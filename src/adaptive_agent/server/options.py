"""What a host may set. `docs/http.md` describes each option."""

from __future__ import annotations

import os
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, TypedDict, get_args

from starlette.requests import Request

from ..agui.bridge import DecisionMode
from ..agui.request import ChatRequest
from ..core.agent import RunOptions

if TYPE_CHECKING:
    from .access import Caller

StreamProtocol = Literal["agui", "raw"]
Decoder = Callable[[Request, bytes], ChatRequest | Awaitable[ChatRequest]]
Identifier = Callable[[Request], "Caller | Awaitable[Caller | None] | None"]


class ServerOptions(TypedDict, total=False):
    protocol: StreamProtocol
    decisions: DecisionMode | None
    keep_alive: float | None
    write_timeout: float | None
    run_options: RunOptions
    models: Sequence[str]
    efforts: Sequence[str]
    decode: Decoder | None
    token: str | None
    cors_origins: Sequence[str]
    hosts: Sequence[str] | None
    identify: Identifier | None
    max_runs: int
    max_body_bytes: int
    max_upload_bytes: int
    files: bool
    hidden: Sequence[str | os.PathLike[str]]
    page: bool
    skills: Mapping[str, Any] | None
    share_skills: bool


@dataclass(frozen=True, kw_only=True, slots=True)
class Config:
    """ServerOptions, checked and with the defaults filled in."""

    protocol: StreamProtocol = "agui"
    decisions: DecisionMode | None = None
    keep_alive: float | None = 15.0
    write_timeout: float | None = 30.0
    run_options: RunOptions = field(default_factory=lambda: RunOptions())
    models: Sequence[str] = ()
    efforts: Sequence[str] = ()
    decode: Decoder | None = None
    token: str | None = field(default=None, repr=False)
    cors_origins: Sequence[str] = ()
    hosts: Sequence[str] | None = None
    identify: Identifier | None = None
    max_runs: int = 256
    max_body_bytes: int = 16 << 20
    max_upload_bytes: int = 1 << 30
    files: bool = False
    hidden: Sequence[str | os.PathLike[str]] = ()
    page: bool = True
    skills: Mapping[str, Any] | None = None
    share_skills: bool = False

    def __post_init__(self) -> None:
        for name, allowed in (
            ("protocol", get_args(StreamProtocol)),
            ("decisions", (*get_args(DecisionMode), None)),
        ):
            if (value := getattr(self, name)) not in allowed:
                raise ValueError(f"{name} must be one of {', '.join(map(repr, allowed))}, not {value!r}.")
        for name in ("keep_alive", "write_timeout"):
            if not (getattr(self, name) or 0) >= 0:
                raise ValueError(f"{name} must be a number of seconds, or None to turn it off.")
        for name in ("max_runs", "max_body_bytes", "max_upload_bytes"):
            if getattr(self, name) < 1:
                raise ValueError(f"{name} must be at least 1.")
        for name in ("cors_origins", "hosts", "hidden", "models", "efforts"):
            if isinstance(value := getattr(self, name), str):
                raise ValueError(f"{name} must be a list, such as [{value!r}].")
        if self.skills is not None and not self.skills.get("skills_dir"):
            raise ValueError('skills must name its folder, as in {"skills_dir": "skills"}.')
        # An unset variable read as "" must not leave the server open.
        if self.token is not None and not (self.token and all("!" <= char <= "~" for char in self.token)):
            raise ValueError("The token must be printable ASCII with no spaces, and not empty.")
        if odd := self.run_options.keys() - (RunOptions.__optional_keys__ - {"session", "fork"}):
            raise ValueError(f"run_options cannot set {', '.join(sorted(odd))}.")
