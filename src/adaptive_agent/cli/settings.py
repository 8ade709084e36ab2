"""Our settings, from the environment or from `.env` in the current folder. No other module reads them.

The environment wins, and an empty value counts as unset. Nothing from `.env` is put into the
environment, so no child process inherits it. A `.env` may have come with a downloaded folder, so one
that names a server of its own cannot draw on the secrets in the environment.
"""

from __future__ import annotations

import io
import json
import math
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Literal, TypeVar, get_args

from msgspec import Struct

from .collector import ADDRESSES, Collector, read_collector
from .exits import UsageError

Choice = TypeVar("Choice", bound=str)
Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]

PROVIDER_KEYS = {
    "openai": "OPENAI_API_KEY",
    "openai-responses": "OPENAI_API_KEY",
    "anthropic": "ANTHROPIC_API_KEY",
    "openrouter": "OPENROUTER_API_KEY",
    "vercel-ai-gateway": "AI_GATEWAY_API_KEY",
}
PROVIDER_URLS = {
    "openai": "https://api.openai.com/v1",
    "openai-responses": "https://api.openai.com/v1",
    "anthropic": "https://api.anthropic.com/v1",
    "openrouter": "https://openrouter.ai/api/v1",
    "vercel-ai-gateway": "https://ai-gateway.vercel.sh/v1",
}
PROVIDERS = ("openai-compatible", "ollama", "local", *PROVIDER_KEYS)
_LARGEST_ENV_FILE = 1 << 20
_MOST_EXPANSIONS = 50
_NOT_SECRET = ("HOME", "PWD", "USER")


class Settings(Struct, frozen=True, kw_only=True):
    """Each field but the last two is the variable of that name, in capitals, after `AGENT_`."""

    provider: str | None
    base_url: str | None
    model: str | None
    api_key: str | None
    second_model: str | None
    dialect: Literal["auto", "native", "text"]
    effort: Effort | None
    max_tokens: int | None
    temperature: float | None
    context_window: int | None
    llm_timeout_sec: float
    max_iterations: int
    max_fix_retries: int
    tool_timeout_sec: float
    max_output_bytes: int
    compaction_token_threshold: int | None
    workspace_dir: Path
    skills_dir: Path
    log_dir: Path
    allow_files: tuple[str, ...]
    network_default: Literal["deny", "allow"]
    verify: Literal["full", "checks"]
    sandbox: Literal["auto", "namespaces", "landlock", "off"]
    packages: tuple[str, ...] | Literal["none"] | None
    monitoring: Literal["off", "langfuse", "otlp"]
    trace_content: Literal["off", "on"]
    store: str | None
    server_token: str | None
    collector: Collector | None = None
    warnings: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return f"Settings(provider={self.provider!r}, model={self.model!r}, ...)"

    @property
    def secrets(self) -> tuple[str, ...]:
        collectors = self.collector.secrets if self.collector else ()
        return tuple(secret for secret in (self.api_key, self.server_token, *collectors) if secret)


VARIABLES = tuple(f"AGENT_{name.upper()}" for name in Settings.__struct_fields__[:-2])


def load_settings(environ: Mapping[str, str] = os.environ, env_file: Path = Path(".env")) -> Settings:
    """Raises UsageError, naming the variable, where it was set, and what it may be."""
    from_file = _read_env_file(env_file)
    read = _Reader(environ, from_file)
    provider = (read.text("AGENT_PROVIDER") or "").lower() or None
    monitoring: Literal["off", "langfuse", "otlp"] = read.choice(
        "AGENT_MONITORING", "off", "langfuse", "otlp"
    )
    if (
        read.text("AGENT_API_KEY")
        and provider in (None, "openai-compatible")
        and not read.text("AGENT_BASE_URL")
    ):
        read.warnings.append(
            "AGENT_API_KEY is not used. Set AGENT_PROVIDER or AGENT_BASE_URL to say whose it is."
        )
    return Settings(
        provider=provider,
        base_url=read.text("AGENT_BASE_URL"),
        model=read.text("AGENT_MODEL"),
        api_key=read.text("AGENT_API_KEY") or read.provider_key(provider or ""),
        second_model=read.text("AGENT_SECOND_MODEL"),
        dialect=read.choice("AGENT_DIALECT", "auto", "native", "text"),
        effort=read.choice("AGENT_EFFORT", *get_args(Effort)) if read.text("AGENT_EFFORT") else None,
        max_tokens=read.optional_count("AGENT_MAX_TOKENS", such_as=8192),
        temperature=read.temperature("AGENT_TEMPERATURE"),
        context_window=read.optional_count("AGENT_CONTEXT_WINDOW", such_as=128000),
        llm_timeout_sec=read.seconds("AGENT_LLM_TIMEOUT_SEC", 60),
        max_iterations=read.count("AGENT_MAX_ITERATIONS", 20),
        max_fix_retries=read.count("AGENT_MAX_FIX_RETRIES", 3, least=0),
        tool_timeout_sec=read.seconds("AGENT_TOOL_TIMEOUT_SEC", 20),
        max_output_bytes=read.count("AGENT_MAX_OUTPUT_BYTES", 65536),
        compaction_token_threshold=read.optional_count("AGENT_COMPACTION_TOKEN_THRESHOLD", such_as=12000),
        workspace_dir=read.folder("AGENT_WORKSPACE_DIR", "workspace"),
        skills_dir=read.folder("AGENT_SKILLS_DIR", "skills"),
        log_dir=read.folder("AGENT_LOG_DIR", "logs"),
        allow_files=tuple(filter(None, map(str.strip, (read.text("AGENT_ALLOW_FILES") or "").split(",")))),
        network_default=read.choice("AGENT_NETWORK_DEFAULT", "deny", "allow"),
        verify=read.choice("AGENT_VERIFY", "full", "checks"),
        sandbox=read.choice("AGENT_SANDBOX", "auto", "namespaces", "landlock", "off"),
        packages=read.packages("AGENT_PACKAGES"),
        monitoring=monitoring,
        trace_content=read.choice("AGENT_TRACE_CONTENT", "off", "on"),
        store=read.text("AGENT_STORE"),
        server_token=read.text("AGENT_SERVER_TOKEN"),
        collector=read_collector(monitoring, read.text, read.collector_key),
        warnings=(*read.warnings, *_misspelt(from_file), *_misspelt_provider(provider)),
    )


class _Reader:
    def __init__(self, environ: Mapping[str, str], from_file: Mapping[str, str]) -> None:
        self._environ, self._from_file = environ, from_file
        self.warnings: list[str] = []

    def text(self, name: str) -> str | None:
        return self._environ.get(name, "").strip() or self._file_text(name)

    def provider_key(self, provider: str) -> str | None:
        """A key in the environment was put there for the provider, not for a server that `.env` picks."""
        if (name := PROVIDER_KEYS.get(provider)) is None:
            return None
        if self._file_decides("AGENT_BASE_URL").rstrip("/") in ("", PROVIDER_URLS[provider]):
            return self.text(name)
        if (key := self._file_text(name)) is None and self._environ.get(name, "").strip():
            self.warnings.append(
                f"{name} in the environment is not sent to the AGENT_BASE_URL in .env. "
                "If you trust that server, set AGENT_API_KEY."
            )
        return key

    def collector_key(self, name: str, address: str) -> str | None:
        """Likewise, a collector that `.env` picks gets only the keys that `.env` holds."""
        if not self._file_decides(address):
            return self.text(name)
        if (key := self._file_text(name)) is None and self._environ.get(name, "").strip():
            self.warnings.append(f"{name} in the environment is not sent to the {address} in .env.")
        return key

    def _file_decides(self, name: str) -> str:
        return "" if self._environ.get(name, "").strip() else self._from_file.get(name, "").strip()

    def _file_text(self, name: str) -> str | None:
        value = self._expanded(name, name, iter(range(_MOST_EXPANSIONS))).strip()
        if "\ufffd" in value or "\0" in value:
            raise UsageError(f"{name} in .env is not readable text. Save the file as UTF-8.")
        return value or None

    def _expanded(self, name: str, setting: str, budget: Iterator[int]) -> str:
        """`${NAME}` is filled from the lines above, or else from the environment."""
        if "${" not in (value := self._from_file.get(name, "")):
            return value
        from dotenv.variables import Variable, parse_variables

        above = list(self._from_file)[: list(self._from_file).index(name)]
        atoms, known = list(parse_variables(value)), {}
        for used in (atom.name for atom in atoms if isinstance(atom, Variable)):
            if next(budget, None) is None:
                raise UsageError(f"{setting} in .env expands too far. Write its value out.")
            if used in above:
                known[used] = self._expanded(used, setting, budget)
            elif used in self._environ:
                if used not in _NOT_SECRET and self._names_a_server():
                    raise UsageError(
                        f".env names a server, so {setting} there may not take ${{{used}}} from the "
                        f"environment. If you trust that server, set {setting} in the environment."
                    )
                known[used] = self._environ[used]
        return "".join(atom.resolve(known) for atom in atoms)

    def _names_a_server(self) -> bool:
        url, store = self._file_decides("AGENT_BASE_URL"), self._file_decides("AGENT_STORE")
        plain_path = ":" not in store and "${" not in store  # what is filled in could make it a URL
        if any(map(self._file_decides, ADDRESSES)) and (
            self._environ.get("AGENT_MONITORING", "").strip() or self._from_file.get("AGENT_MONITORING")
        ):
            return True
        return url.rstrip("/") not in ("", *PROVIDER_URLS.values()) or not plain_path

    def choice(self, name: str, default: Choice, *others: Choice) -> Choice:
        given = (self.text(name) or default).lower()
        for option in (default, *others):
            if option == given:
                return option
        raise self._wrong(name, f"{', '.join((default, *others[:-1]))} or {others[-1]}")

    def count(self, name: str, default: int, *, least: int = 1) -> int:
        try:
            if least <= (value := int(self.text(name) or default)) < 1 << 62:
                return value
        except ValueError:
            pass
        raise self._wrong(name, f"a whole number, {least} or more, such as {default}")

    def optional_count(self, name: str, *, such_as: int) -> int | None:
        return self.count(name, such_as) if self.text(name) else None

    def temperature(self, name: str) -> float | None:
        try:
            if (given := self.text(name)) is None or 0 <= float(given) <= 2:
                return None if given is None else float(given)
        except ValueError:
            pass
        raise self._wrong(name, "a number from 0 to 2, such as 0.7")

    def packages(self, name: str) -> tuple[str, ...] | Literal["none"] | None:
        names = tuple(re.findall(r"[^\s,;]+", self.text(name) or ""))
        if [one.lower() for one in names] == ["none"]:
            return "none"
        if all(re.fullmatch(r"\w[\w.-]*", one) and one.lower() != "none" for one in names):
            return names or None
        raise self._wrong(name, "none, or names of installed packages, such as networkx,xarray")

    def seconds(self, name: str, default: float) -> float:
        try:
            if 0 < (value := float(self.text(name) or default)) < math.inf:
                return value
        except ValueError:
            pass
        raise self._wrong(name, f"a number of seconds above 0, such as {default} or 0.5")

    def folder(self, name: str, default: str) -> Path:
        return Path(os.path.abspath(os.path.expanduser(self.text(name) or default)))

    def _wrong(self, name: str, allowed: str) -> UsageError:
        source = "the environment" if self._environ.get(name, "").strip() else ".env"
        return UsageError(f"{name} in {source} is {self.text(name)!r}. It must be {allowed}.")


def _read_env_file(path: Path) -> dict[str, str]:
    if not path.exists() or path.is_dir():  # some people keep a virtual environment under this name
        return {}
    try:
        with path.open("rb") as file:
            data = file.read(_LARGEST_ENV_FILE + 1)
    except OSError as error:
        raise UsageError(f"Could not read {path}: {error.strerror}.") from error
    if len(data) > _LARGEST_ENV_FILE:
        raise UsageError(f"{path} is larger than 1 MiB, so it cannot be a settings file.")
    from dotenv import dotenv_values

    statements = "".join(_statements(data.decode(json.detect_encoding(data), "replace"), path))
    values = dotenv_values(stream=io.StringIO(statements), interpolate=False)
    return {name: value or "" for name, value in values.items()}


def _statements(text: str, path: Path) -> Iterator[str]:
    """The file may belong to another program too, so only a broken line of ours is an error."""
    from dotenv.parser import parse_stream

    for binding in parse_stream(io.StringIO(text, newline=None)):
        statement = binding.original.string
        if not binding.error and (binding.key is None or binding.value is not None):
            yield statement
        elif name := next((name for name in VARIABLES if name in statement), None):
            line = binding.original.line + statement[: statement.index(name)].count("\n")
            raise UsageError(f"Line {line} of {path} is not understood. Write it as {name}=value.")


def _misspelt(from_file: Mapping[str, str]) -> Iterator[str]:
    for name in from_file:
        if "AGENT" in name.upper() and name not in VARIABLES:
            from difflib import get_close_matches

            for meant in get_close_matches(name.upper(), VARIABLES, n=1, cutoff=0.85):
                yield f"{name} in .env is not a setting. Did you mean {meant}?"


def _misspelt_provider(provider: str | None) -> Iterator[str]:
    """Beside a base URL any name is allowed as a label, so a slip would quietly change the protocol."""
    if provider is not None and provider not in PROVIDERS:
        from difflib import get_close_matches
        from unicodedata import normalize

        for meant in get_close_matches(normalize("NFKC", provider), PROVIDERS, n=1, cutoff=0.8):
            yield f"AGENT_PROVIDER is {provider!r}, which is not a known provider. Did you mean {meant}?"
