"""Where a model server is, how long to wait for it, and how to speak of it without giving away its key."""

import math
import re
from base64 import b64encode
from ipaddress import ip_address
from urllib.parse import parse_qsl, unquote, urlsplit

from .failures import Failure
from .protocol import ModelError

_FIRST_TOKEN_TIMEOUTS = 10  # a model may have to be loaded, or may think without a word
_MAX_QUOTED_CHARACTERS = 600
_SHORTEST_SECRET = 4  # hiding a placeholder such as "x" would only garble the message


class Endpoint:
    """Raises ValueError for a setting that cannot work. No message holds the key."""

    def __init__(
        self,
        base_url: str,
        *,
        api_key: str | None,
        timeout: float,
        first_token_timeout: float | None,
        retries: int,
    ) -> None:
        try:
            self._parts = urlsplit(base_url.strip())
            valid = self._parts.scheme in ("http", "https") and self._parts.hostname and self._parts.port != 0
        except ValueError:
            valid = False
        if not valid or re.search(r"[\x00-\x20\x7f]", base_url.strip()):
            raise ValueError("The base URL must look like http://HOST:PORT/PATH or https://HOST/PATH.")
        self.api_key = (api_key or "").strip()
        if not (self.api_key.isascii() and self.api_key.isprintable()):
            raise ValueError("The API key holds a line break or a character that is not ASCII.")
        if retries < 0:
            raise ValueError("retries must be 0 or more.")
        self.timeout = require_positive("timeout", timeout)
        self.retries = retries
        self.host = self._parts.hostname or ""
        if first_token_timeout is None:
            first_token_timeout = timeout * _FIRST_TOKEN_TIMEOUTS
        self.first_token_timeout = require_positive("first_token_timeout", first_token_timeout)
        self.has_path = bool(self._parts.path.strip("/"))
        self.has_login = "@" in self._parts.netloc
        self.is_https = self._parts.scheme == "https"
        address = self._parts.netloc.rpartition("@")[2]
        self.shown = self.hide_secrets(f"{self._parts.scheme}://{address}{self._parts.path.rstrip('/')}")
        self.subject = f"The model server at {self.shown}"
        self.advice: dict[str, str] = {
            "unreachable": "Check that it is running and that the base URL is right.",
            "refused_key": "Check the API key." if self.api_key else "No API key is set.",
            "timeout": "If the model is just slow, raise the timeout (AGENT_LLM_TIMEOUT_SEC for a command).",
            "unavailable": "Check the model's name and the base URL.",
        }

    @property
    def is_loopback(self) -> bool:
        try:
            address = ip_address(self.host)
        except ValueError:
            return self.host == "localhost" or self.host.endswith(".localhost")
        return address.is_loopback or address.is_unspecified

    def url(self, path: str, *, without: tuple[str, ...] = ()) -> str:
        """`without` lists endings that people paste into a base URL but that are no part of it."""
        base = self._parts.path.rstrip("/")
        for ending in without:
            base = base.removesuffix(ending)
        return self._parts._replace(path=base + path, fragment="").geturl()

    def bearer(self) -> dict[str, str]:
        return {"authorization": f"Bearer {self.api_key}"} if self.api_key else {}

    def explain(self, failure: Failure, attempts: int = 1) -> ModelError:
        said = self.quote(failure.said)
        message = f"{self.subject} {failure.what}"
        if attempts > 1:
            message += f", after {attempts} attempts"
        if said:
            message += f": {said}"
        if not message.endswith((".", "!", "?")):
            message += "."
        return ModelError(failure.kind, f"{message} {self.advice.get(failure.kind, '')}".strip())

    def quote(self, said: str) -> str:
        """A server's words as one short line, with no secret and no terminal control character."""
        text = " ".join(self.hide_secrets(said).split())
        if len(text) > _MAX_QUOTED_CHARACTERS:
            text = text[:_MAX_QUOTED_CHARACTERS] + "..."
        return "".join(character if character.isprintable() else "?" for character in text)

    def hide_secrets(self, text: str) -> str:
        secrets = [self.api_key, *(value for _, value in parse_qsl(self._parts.query))]
        if self._parts.username:
            user, password = unquote(self._parts.username), unquote(self._parts.password or "")
            secrets += [password or user, b64encode(f"{user}:{password}".encode()).decode()]
        for secret in sorted(secrets, key=len, reverse=True):
            if len(secret) >= _SHORTEST_SECRET:
                text = text.replace(secret, "[REDACTED]")
        return text


def require_positive(name: str, value: float) -> float:
    if not 0 < value < math.inf:
        raise ValueError(f"{name} must be a number above 0.")
    return value


def optional_count(name: str, value: int | None) -> int | None:
    return None if value is None else int(require_positive(name, value))


def require_name(model: str) -> str:
    if not model.strip():
        raise ValueError("The model's name is empty.")
    return model.strip()
