"""The stored format, as docs/skills.md describes it. Every later release has to read these."""

import hashlib
import json
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct

from .errors import NewerFormat
from .spec import ToolSpec

FORMAT = 2  # a manifest with no `format` is format 1
BYTE_ORDER_MARK = "\ufeff"
T = TypeVar("T")


class Manifest(Struct, frozen=True, kw_only=True, rename="camel"):
    format: int = 1
    name: str
    description: str
    input_schema: dict[str, Any]
    output_schema: dict[str, Any] | None = None
    entrypoint: str = "run"
    runtime: Literal["python"] = "python"
    version: Annotated[int, Meta(ge=1)] = 1
    code_sha256: str | None = None
    created_at: str = ""
    updated_at: str = ""
    usage_count: int = 0
    failure_count: int = 0
    last_used_at: str | None = None
    trusted_status: str = "persisted"
    source: str = "generated"


class Output(Struct, frozen=True, omit_defaults=True):
    """A file that a case leaves behind. With no digest, its content differs from run to run."""

    sha256: str | None = None
    text: str | None = None  # kept when short, to show what changed


class Case(Struct, frozen=True, kw_only=True, rename="camel"):
    """One call in a workspace that holds only `files` and `folders`, and what it must give."""

    input: dict[str, Any]
    files: dict[str, bytes] = {}
    folders: tuple[str, ...] = ()
    value: Any = None
    value_varies: bool = False
    written: dict[str, Output] = {}
    removed: tuple[str, ...] = ()


class KnownColumn(Struct, frozen=True, omit_defaults=True):
    name: str
    type: str
    labels: tuple[str, ...] | None = None  # every spelling, if the column is a small category


class KnownTable(Struct, frozen=True, omit_defaults=True):
    """The shape of a table that a version read when it was saved."""

    path: str
    sheet: str | None = None
    columns: tuple[KnownColumn, ...] = ()


class Version(Struct, frozen=True, kw_only=True, rename="camel"):
    """One approved state of a skill. Its file is written once and never changed."""

    format: int = FORMAT
    version: int
    saved_at: str
    description: str
    input_schema: dict[str, Any]
    output_schema: dict[str, Any] | None = None
    entrypoint: str = "run"
    code: str
    cases: tuple[Case, ...] = ()
    tables: tuple[KnownTable, ...] = ()


_CAMEL = {field.name: field.encode_name for field in msgspec.structs.fields(Manifest)}
_read_manifest = msgspec.json.Decoder(Manifest).decode


def parse_manifest(data: bytes) -> Manifest:
    """Raises ValueError if it is corrupt."""
    try:
        if (manifest := _read_manifest(data)).format == FORMAT:
            return manifest
    except (ValueError, RecursionError):
        pass  # the slower way below also takes snake_case keys, and tells newer from corrupt
    return _convert(manifest_fields(data), Manifest)


def manifest_fields(data: bytes) -> dict[str, Any]:
    """Every key of a manifest, those that we do not know included."""
    return {_CAMEL.get(key, key): value for key, value in _fields(data).items()}


def parse_version(data: bytes) -> Version:
    return _convert(_fields(data), Version)


def _fields(data: bytes) -> dict[str, Any]:
    try:
        fields = json.loads(data)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    if not isinstance(fields, dict):
        raise ValueError("it is not a JSON object")
    if isinstance(number := fields.get("format"), int) and number > FORMAT:
        raise NewerFormat(f"is in format {number}, and this release reads up to {FORMAT}. Upgrade to use it.")
    return fields


def _convert(fields: dict[str, Any], kind: type[T]) -> T:
    try:
        return msgspec.convert(fields, kind)
    except msgspec.ValidationError as error:
        raise ValueError(str(error)) from None


def encode(record: object) -> bytes:
    # A lone surrogate can only stand inside a JSON string, where its escape reads back the same.
    text = json.dumps(msgspec.to_builtins(record), ensure_ascii=False, indent=2)
    return f"{text}\n".encode(errors="backslashreplace")


def spec_of(name: str, record: Manifest | Version, code: str) -> ToolSpec:
    return ToolSpec(
        name, record.description, code, record.input_schema, record.output_schema, record.entrypoint
    )


def version_of(
    spec: ToolSpec, number: int, saved_at: str, cases: Sequence[Case] = (), tables: Sequence[KnownTable] = ()
) -> Version:
    return Version(
        version=number,
        saved_at=saved_at,
        description=spec.description,
        input_schema=spec.input_schema,
        output_schema=spec.output_schema,
        entrypoint=spec.entrypoint,
        code=spec.code,
        cases=tuple(cases),
        tables=tuple(tables),
    )


def code_hash(code: str) -> str:
    """Line ends and a byte-order mark do not count: an editor or a checkout may change them."""
    return hashlib.sha256(code.removeprefix(BYTE_ORDER_MARK).replace("\r\n", "\n").encode()).hexdigest()


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
