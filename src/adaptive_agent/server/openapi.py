"""The route table as an OpenAPI 3.1 document. An endpoint's docstring is its summary."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import msgspec
from ag_ui.core import RunAgentInput

from .. import __version__
from ..agui.request import ShortForm
from ..core.events import Event

Json = dict[str, Any]
_REF = "#/components/schemas/"
_TEXT: Json = {"type": "string"}
_NUMBER: Json = {"type": "integer", "minimum": 0}
_FLAG: Json = {"type": "string", "description": "It counts if it is there, whatever its value."}
_JSON: Json = {"application/json": {"schema": {"type": "object"}}}
_BYTES: Json = {"application/octet-stream": {}}
_STREAM: Json = {"text/event-stream": {"schema": _TEXT, "x-raw-events": {"$ref": f"{_REF}RunEvent"}}}
_PROTOCOL: Json = {"protocol": {"enum": ["agui", "raw"]}}


def _object(*required: str, **fields: Json) -> Json:
    return {"type": "object", "properties": fields, "required": list(required)}


def _json(*forms: Json) -> Json:
    return {"application/json": {"schema": forms[0] if len(forms) == 1 else {"anyOf": list(forms)}}}


@dataclass(frozen=True)
class Details:
    """What a route's path and docstring do not say."""

    body: Json | None = None
    optional: bool = False
    query: Json = field(default_factory=dict)
    headers: Json = field(default_factory=dict)
    status: int = 200
    gives: Json = field(default_factory=lambda: _JSON)


_APPROVAL = _object(
    "approved", approved={"type": "boolean"}, reason=_TEXT, scope={"enum": ["once", "session"]}
)
_STEP = Details(_json(_object(id=_NUMBER, in_order={"type": "boolean"})), optional=True)
_PREVIEW: Json = {"preview": _FLAG, "sheet": _TEXT} | dict.fromkeys(("offset", "limit", "column"), _NUMBER)
DETAILS = {
    "GET /v1/capabilities": Details(query={"choose": _FLAG}),
    "POST /v1/chat": Details(
        _json({"$ref": f"{_REF}ShortForm"}, {"$ref": f"{_REF}RunAgentInput"}), query=_PROTOCOL, gives=_STREAM
    ),
    "GET /v1/runs/{run}/events": Details(query=_PROTOCOL, headers={"Last-Event-ID": _TEXT}, gives=_STREAM),
    "POST /v1/runs/{run}/decisions/{decision}": Details(_json(_APPROVAL, _object("answer", answer=_TEXT))),
    "GET /v1/runs/{run}/decisions/{decision}/changes/{path}": Details(
        query={"sheet": _TEXT, "offset": _NUMBER, "limit": _NUMBER, "lines": _FLAG}
    ),
    "GET /v1/runs/{run}/decisions/{decision}/files/{path}": Details(
        query={"old": _FLAG} | _PREVIEW, gives=_BYTES | _JSON
    ),
    "POST /v1/runs/{run}/messages": Details(_json(_object("text", text=_TEXT)), status=202),
    "GET /v1/sessions": Details(query={"search": _TEXT, "limit": _NUMBER, "agents": {"enum": ["all"]}}),
    "GET /v1/sessions/{key}": Details(query={"last": _NUMBER, "before": _NUMBER}),
    "GET /v1/sessions/{key}/export": Details(
        query={"format": {"enum": ["script", "notebook"]}}, gives=_BYTES
    ),
    "PATCH /v1/sessions/{key}": Details(_json(_object("title", title=_TEXT))),
    "GET /v1/files/{path}": Details(query=_PREVIEW, gives=_BYTES | _JSON),
    "PUT /v1/files/{path}": Details(_BYTES, query={"overwrite": {"type": "boolean"}}, status=201),
    "PATCH /v1/files/{path}": Details(_json(_object("path", path=_TEXT))),
    "POST /v1/undo": _STEP,
    "POST /v1/redo": _STEP,
    "POST /v1/skills/{name}/runs": Details(
        _json(_object(input={"type": "object"}, sessionKey=_TEXT)), optional=True, status=202
    ),
    "POST /v1/skills/{name}/rollback": Details(_json(_object(version=_NUMBER)), optional=True),
    "POST /v1/markdown": Details(_json(_object("text", text=_TEXT))),
}


def document(routes: Iterable[tuple[str, str, Callable[..., Any]]], prefix: str, *, token: bool) -> Json:
    paths: dict[str, Json] = {}
    for method, pattern, endpoint in routes:
        path = re.sub(r":\w+}", "}", pattern)
        operation = _operation(method, path, (inspect.getdoc(endpoint) or "").partition("\n")[0])
        guarded = token and path.startswith("/v1/")
        paths.setdefault(prefix + path, {})[method.lower()] = operation | (
            {"security": [{"token": []}]} if guarded else {}
        )
    return {
        "openapi": "3.1.0",
        "info": {"title": "adaptive-agent", "version": __version__},
        "paths": paths,
        "components": {
            "schemas": _schemas(),
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _operation(method: str, path: str, summary: str) -> Json:
    details = DETAILS.get(f"{method} {path}", Details())
    places = {"path": dict.fromkeys(re.findall(r"{(\w+)}", path), _TEXT)}
    places |= {"query": details.query, "header": details.headers}
    body = (
        {"requestBody": {"required": not details.optional, "content": details.body}} if details.body else {}
    )
    return body | {
        "operationId": "_".join([method.lower(), *re.findall(r"\w+", path.removeprefix("/v1"))]),
        "summary": summary,
        "parameters": [
            {"name": name, "in": place, "required": place == "path", "schema": schema}
            for place, named in places.items()
            for name, schema in named.items()
        ],
        "responses": {
            str(details.status): {"description": "Done.", "content": details.gives},
            "default": {"description": "Refused.", "content": _json({"$ref": f"{_REF}Refusal"})},
        },
    }


def _schemas() -> Json:
    (_, event), ours = msgspec.json.schema_components([ShortForm, Event], ref_template=f"{_REF}{{name}}")
    # AG-UI has types of the same names as ours.
    agui = RunAgentInput.model_json_schema(by_alias=True, ref_template=f"{_REF}AgUi{{model}}")
    theirs = {f"AgUi{name}": schema for name, schema in agui.pop("$defs").items()}
    refusal = _object("error", error=_object("code", "message", code=_TEXT, message=_TEXT))
    return ours | theirs | {"RunAgentInput": agui, "RunEvent": event, "Refusal": refusal}
