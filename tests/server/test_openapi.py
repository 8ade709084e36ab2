import json
import re
from pathlib import Path

import pytest
from fastapi import FastAPI
from fastapi.openapi.models import OpenAPI
from jsonschema import Draft202012Validator

import adaptive_agent as a
from adaptive_agent import server
from adaptive_agent.server.openapi import DETAILS
from adaptive_agent.testing import ScriptedDriver

from .support import HELLO, WRITE, client_for, run_input


@pytest.fixture
def app(tmp_path):
    """With every route on."""
    agent = a.Agent(ScriptedDriver([*HELLO, WRITE]), workspace=tmp_path, policy=a.Policy(approvals="allow"))
    return server.create_app(agent, files=True, token="t", skills={"skills_dir": tmp_path / "skills"})


def operations(document):
    return {
        f"{way.upper()} {path}": one for path, ways in document["paths"].items() for way, one in ways.items()
    }


def test_no_route_body_or_query_parameter_is_left_out(app):
    described = operations(app.openapi())
    served = {f"{way} {route.path_format}" for route in app._inner.routes for way in route.methods - {"HEAD"}}
    assert served - described.keys() == {"GET /", "GET /page/{name}", "GET /openapi.json"}
    assert DETAILS.keys() <= described.keys() <= served
    assert [name for name, one in described.items() if not one["summary"]] == [], "Give each a docstring."
    with_bodies = {name for name, one in described.items() if "requestBody" in one}
    assert with_bodies == {name for name in described if name.startswith("P")}, "Add it to DETAILS."
    source = "".join(path.read_text() for path in Path(server.__file__).parent.glob("*.py"))
    read = re.findall(r'(?:query\w*\.get\(|number\(request, )"(\w+)"|"(\w+)" in (?:request\.)?query', source)
    assert {"".join(name) for name in read} == {name for one in DETAILS.values() for name in one.query}


async def test_a_mounted_app_serves_a_valid_document_that_fits_its_traffic(app):
    (outer := FastAPI()).mount("/agent", app)
    async with app, server.serving(outer) as url, client_for(f"{url}/agent") as client:
        document = (await client.get("/openapi.json")).json()
        refused = (await client.get("/v1/files")).json()
        client.headers["Authorization"] = "Bearer t"
        events = await client.chat(params={"protocol": "raw"})
        uploaded = await client.put("/v1/files/a.txt", content=b"x")
    OpenAPI.model_validate(document)
    described, schemas = operations(document), document["components"]["schemas"]
    assert set(re.findall(r'"#/components/schemas/([^"]+)"', json.dumps(document))) <= schemas.keys()
    assert len({one["operationId"] for one in described.values()}) == len(described)
    assert (document["servers"], "/agent/v1/chat" in app.openapi("/agent")["paths"]) == (
        [{"url": "/agent"}],
        True,
    )
    assert str(uploaded.status_code) in described["PUT /v1/files/{path}"]["responses"]

    def fits(value, schema):
        return Draft202012Validator(schema | {"components": document["components"]}).is_valid(value)

    body = described["POST /v1/chat"]["requestBody"]["content"]["application/json"]["schema"]
    assert [fits(one, body) for one in ({"prompt": "Go"}, run_input(), {"prompt": 5})] == [True, True, False]
    assert fits(refused, schemas["Refusal"])
    assert [event for event in events if not fits(event, schemas["RunEvent"])] == []
