"""Sends a command's spans over OTLP/HTTP. A thread does the sending, from a queue that drops when full."""

from __future__ import annotations

import atexit
import logging
import os
import threading
from collections.abc import Callable, Mapping

from .. import __version__
from ..core.errors import MissingExtra
from .masking import Masker

try:
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor
except ImportError as error:
    raise MissingExtra("otel", "Tracing") from error

_EXIT_SECONDS = 2.0


def exporting(url: str, headers: Mapping[str, str], warn: Callable[[str], None]) -> TracerProvider:
    """For the rest of this process. `warn` is told of the first trouble, and of no other."""
    # The SDK's messages quote the URL and what the collector replied.
    keys = [url.partition("?")[2], *(value.rpartition(" ")[2] for value in headers.values())]
    complaints = _Complaints(warn, Masker(keys))
    logger = logging.getLogger("opentelemetry")
    logger.handlers, logger.propagate = [complaints], False
    resource = Resource.create({"service.version": __version__})
    if str(resource.attributes["service.name"]).startswith("unknown_service"):
        resource = resource.merge(Resource({"service.name": "adaptive-agent"}))
    provider = TracerProvider(resource=resource, shutdown_on_exit=False)
    # The exporter adds the environment's headers by itself, though they may be another collector's keys.
    given = ",".join(os.environ.get(f"OTEL_EXPORTER_OTLP_{part}HEADERS", "") for part in ("", "TRACES_"))
    blanks = {pair.partition("=")[0].strip().lower(): "" for pair in given.split(",") if "=" in pair}
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(url, headers={**blanks, **headers})))
    _send_the_rest_at_exit(provider, complaints)
    return provider


class _Complaints(logging.Handler):
    def __init__(self, warn: Callable[[str], None], masker: Masker) -> None:
        super().__init__(logging.WARNING)
        self._warn: Callable[[str], None] | None = warn
        self._masker = masker
        self.settled = threading.Event()

    def emit(self, record: logging.LogRecord) -> None:
        self.tell(record.getMessage())
        self.settled.set()

    def tell(self, trouble: str) -> None:
        warn, self._warn = self._warn, None
        if warn is not None:
            warn(f"Traces may be lost: {self._masker.text(trouble)[:300]}")


def _send_the_rest_at_exit(provider: TracerProvider, complaints: _Complaints) -> None:
    """The SDK would retry for half a minute. This gives up at the first refusal, or after a short silence."""
    leaving = threading.Event()

    def send() -> None:
        leaving.wait()
        provider.shutdown()
        complaints.settled.set()

    def leave() -> None:
        complaints.settled.clear()
        leaving.set()
        if not complaints.settled.wait(_EXIT_SECONDS):
            complaints.tell("the collector does not answer.")

    threading.Thread(target=send, daemon=True).start()  # now, as Python 3.12 starts no thread at exit
    atexit.register(leave)
