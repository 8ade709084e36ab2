"""Read a provider's error: what kind it is, and whether and when to try again."""

import json
import math
import re
from collections.abc import Mapping
from typing import Any

from .protocol import Kind

_TRANSIENT_STATUSES = {408, 409, 425, 429}
_RATE_LIMIT_CODES = {"rate_limit_error", "rate_limit_exceeded"}
_TRANSIENT_CODES = {
    *_RATE_LIMIT_CODES,
    *("overloaded_error", "api_error", "timeout_error", "server_error", "server_is_overloaded"),
}
_KEY_CODES = {"authentication_error", "invalid_api_key"}
_OVERFLOW_CODES = {"context_length_exceeded", "exceed_context_size_error", "request_too_large"}
# Most servers have no code for an overflow, only a sentence.
_OVERFLOW_WORDS = (
    r"prompt is too long|maximum (context|prompt) length|exceeds? .{0,40}context (length|size|window|limit)"
    r"|input token count.{0,40}exceeds"
)
_KEY_WORDS = r"API key (is )?(not valid|invalid|expired)|pass a valid API key"  # Gemini, with status 400
_MODERATION_WORDS = r"moderation|flagged"  # OpenRouter, with status 403
_TOOLS = r"(tools|tool[ _-](use|call|choice)|function[ _-]call)"
_NO_TOOLS_WORDS = (
    rf"(not|n't|no endpoints found that) support {_TOOLS}"
    rf"|{_TOOLS}.{{0,40}}(not (supported|enabled)|requires --)"
    r"|(unrecognized|unknown|unsupported|unexpected) [a-z ]{0,30}\W{1,3}tools\b(?![.[])"
)
_NO_IMAGES_WORDS = r"image|\bvision\b|multi-?modal|content\W{1,3}must be a string"
_WAIT_WORDS = r'(?:"retryDelay": *"|(?:retry|try again) in )(\d{1,9}(?:\.\d+)?) ?(ms|s)'


class Failure(Exception):
    """One failed attempt. `what` continues a sentence that begins with the server's name.

    `said` is the provider's own text. It may quote the key, so only `Endpoint.explain` may show it.
    """

    def __init__(
        self,
        kind: Kind,
        what: str,
        said: str = "",
        *,
        transient: bool = False,
        status: int | None = None,
        param: str = "",
    ) -> None:
        super().__init__(what)
        self.kind: Kind = kind
        self.what = what
        self.said = said
        self.transient = transient
        self.status = status
        self.param = param
        self.retry_after: float | None = None

    def rejects(self, words: str) -> bool:
        """Whether the server refused the request, for a reason that matches the pattern `words`."""
        return self.status in (400, 422) and self.kind == "provider" and self._says(words)

    def refuses_tools(self) -> bool:
        return self.status in (400, 404, 422, 500, 501) and self._says(_NO_TOOLS_WORDS)

    def refuses_images(self) -> bool:
        return self.status in (400, 404, 413, 415, 422, 500, 501) and self._says(_NO_IMAGES_WORDS)

    def _says(self, words: str) -> bool:
        return bool(re.search(words, f"{self.param} {self.said[:2000]}", re.I))


def read_failure(body: Any, status: int | None = None) -> Failure:
    """`status` is None for an error that arrives inside a successful response."""
    error = _innermost_error(body)
    said = str(error.get("message") or "")
    if isinstance(metadata := error.get("metadata"), dict) and metadata.get("raw"):
        said += f" ({metadata['raw']})"  # OpenRouter keeps the upstream's words here
    codes = {str(error.get(field)) for field in ("type", "code")}
    where = f" (HTTP {status})" if status else ""
    if status is None:
        numbers = (error.get(field) for field in ("status_code", "code"))
        status = next((code for code in numbers if isinstance(code, int) and 400 <= code < 600), None)

    if codes & _OVERFLOW_CODES or status == 413 or (status != 429 and re.search(_OVERFLOW_WORDS, said, re.I)):
        return Failure("overflow", f"found the conversation too long{where}", said, status=status)
    if codes & _KEY_CODES or status == 401 or (status == 400 and re.search(_KEY_WORDS, said, re.I)):
        return Failure("refused_key", f"refused the API key{where}", said, status=status)
    if status == 403 and not re.search(_MODERATION_WORDS, said, re.I):
        return Failure("refused_key", f"refused access{where}", said, status=status)
    if status == 404:
        return Failure("unavailable", f"has no such model or address{where}", said, status=status)
    if status is None:
        transient = bool(codes & _TRANSIENT_CODES)
    else:
        transient = status in _TRANSIENT_STATUSES or (status >= 500 and status != 501)
    transient &= "insufficient_quota" not in codes
    failure = Failure(
        "rate_limited" if transient and (status == 429 or codes & _RATE_LIMIT_CODES) else "provider",
        f"reported an error{where}",
        said,
        transient=transient,
        status=status,
        param=str(error.get("param") or ""),
    )
    if wait := re.search(_WAIT_WORDS, body if isinstance(body, str) else said, re.I):
        failure.retry_after = float(wait[1]) * (0.001 if wait[2].lower() == "ms" else 1)
    return failure


def _innermost_error(body: Any) -> dict[str, Any]:
    """Errors come as text, as JSON inside text, in a list, and under `error` or `detail`."""
    for _ in range(8):
        if isinstance(body, str):
            try:
                body = json.loads(body)
            except (ValueError, RecursionError):
                break
        elif isinstance(body, list) and len(body) == 1:
            body = body[0]
        elif not isinstance(body, dict):
            break
        elif body.get("message") and not isinstance(body.get("error"), dict):
            return body
        elif inner := body.get("error") or body.get("detail"):
            body = inner
        else:
            return {**body, "message": json.dumps(body, ensure_ascii=False)}
    return {"message": str(body)}


def read_retry_after(headers: Mapping[str, str], now: float) -> float | None:
    """The seconds that the server asked us to wait, given as a number or a date."""
    for header, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        try:
            seconds = float(headers.get(header, "")) * unit
        except ValueError:
            continue
        if math.isfinite(seconds):
            return max(seconds, 0.0)
    from email.utils import mktime_tz, parsedate_tz

    try:
        date = parsedate_tz(headers.get("retry-after", ""))
        return max(mktime_tz(date) - now, 0.0) if date else None
    except (ValueError, OverflowError):
        return None
