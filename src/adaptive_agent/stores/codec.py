"""Values as the text that the tables hold."""

from __future__ import annotations

import hashlib
from typing import Any

import msgspec

from ..core.errors import StoreError
from ..core.wire import to_json


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()


def dump(value: object) -> str:
    return to_json(value).decode()


def load(text: str, shape: Any = Any) -> Any:
    try:
        return msgspec.json.decode(text, type=shape)
    except msgspec.DecodeError as error:
        raise StoreError("store_format", f"The store holds a damaged record ({error}).") from error
