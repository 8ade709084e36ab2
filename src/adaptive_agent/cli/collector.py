"""Where AGENT_MONITORING sends traces, from the variables that Langfuse and OpenTelemetry define."""

from __future__ import annotations

import re
from base64 import b64encode
from collections.abc import Callable
from urllib.parse import unquote

from msgspec import Struct

from .exits import UsageError

Text = Callable[[str], str | None]
Key = Callable[[str, str], str | None]  # a variable, and the variable with the address that it is sent to

_LANGFUSE = ("LANGFUSE_BASE_URL", "LANGFUSE_HOST")
_OTLP = ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "OTEL_EXPORTER_OTLP_ENDPOINT")
ADDRESSES = (*_LANGFUSE, *_OTLP)


class Collector(Struct, frozen=True):
    url: str
    headers: dict[str, str]
    secrets: tuple[str, ...]


def read_collector(monitoring: str, text: Text, key: Key) -> Collector | None:
    if monitoring == "off":
        return None
    return _langfuse(text, key) if monitoring == "langfuse" else _otlp(text, key)


def _langfuse(text: Text, key: Key) -> Collector:
    address, url = _address(text, _LANGFUSE, "https://cloud.langfuse.com")
    public, secret = key("LANGFUSE_PUBLIC_KEY", address), key("LANGFUSE_SECRET_KEY", address)
    if not (public and secret):
        raise UsageError(
            "AGENT_MONITORING is langfuse, so set LANGFUSE_PUBLIC_KEY and LANGFUSE_SECRET_KEY. "
            f"If {address} is in .env, they must be there too."
        )
    token = b64encode(f"{public}:{secret}".encode(errors="replace")).decode()
    headers = {"authorization": f"Basic {token}", "x-langfuse-ingestion-version": "4"}
    return Collector(f"{url.rstrip('/')}/api/public/otel/v1/traces", headers, (secret, token))


def _otlp(text: Text, key: Key) -> Collector:
    address, url = _address(text, _OTLP, "http://localhost:4318")
    if (text("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL") or text("OTEL_EXPORTER_OTLP_PROTOCOL")) == "grpc":
        raise UsageError(
            "Traces go over HTTP, not gRPC. Set OTEL_EXPORTER_OTLP_TRACES_PROTOCOL=http/protobuf."
        )
    given = key("OTEL_EXPORTER_OTLP_TRACES_HEADERS", address) or key("OTEL_EXPORTER_OTLP_HEADERS", address)
    headers = {}
    for pair in filter(str.strip, (given or "").split(",")):
        if not (found := re.fullmatch(r"([A-Za-z0-9_.-]+) *= *([ -~]*)", unquote(pair.strip()))):
            raise UsageError("Write the OTLP headers as name=value,name=value, in printable ASCII.")
        headers[found[1].lower()] = found[2]
    secrets = tuple(value.rpartition(" ")[2] for value in headers.values() if len(value) >= 16)
    return Collector(url if address == _OTLP[0] else f"{url.rstrip('/')}/v1/traces", headers, secrets)


def _address(text: Text, names: tuple[str, str], default: str) -> tuple[str, str]:
    """The variable that counts, and its URL."""
    name = names[0] if text(names[0]) else names[1]
    url = text(name) or default
    if not re.fullmatch(r"https?://[^\s/@]+(/\S*)?", url):
        raise UsageError(f"{name} must be a URL with no password in it, such as {default}.")
    return name, url
