from adaptive_agent.server import Caller

from .support import HELLO, WRITE, Turns, refusal, resume, run_input, served

GO = {"prompt": "Go"}
_PRIVATE = [
    "POST /v1/chat",
    "GET /v1/runs/x/events",
    "POST /v1/runs/x/decisions/y",
    "DELETE /v1/runs/x",
    "GET /v1/sessions",
    "GET /v1/sessions/k",
    "PATCH /v1/sessions/k",
    "DELETE /v1/sessions/k",
    "GET /v1/skills",
    "POST /v1/skills/a/runs",
    "POST /v1/skills/a/rollback",
    "DELETE /v1/skills/a",
    "PATCH /v1/files/a",
    "DELETE /v1/files/a",
    "GET /v1/capabilities",
    "GET /v1/files",
    "GET /v1/files/a",
    "PUT /v1/files/a",
    "POST /v1/undo",
    "POST /v1/markdown",
]


async def test_every_api_route_wants_the_token():
    async with served(token="secret", files=True, skills={"skills_dir": "skills"}) as client:
        for route in _PRIVATE:
            for given in (b"", b"Bearer", b"Bearer secre", b"Basic secret", "Bearer é".encode()):
                response = await client.request(*route.split(), headers={"Authorization": given})
                assert refusal(response) == (401, "unauthorized"), route
        assert [(await client.get(path)).status_code for path in ("/", "/healthz")] == [200, 200]
        assert await client.chat(headers={"Authorization": "bearer secret"})


async def test_only_the_named_hosts_are_answered():
    async with served(hosts=["localhost", "::1"]) as client:
        for host, status in {"LOCALHOST:80": 200, "[::1]:80": 200, "localhost.example": 403, "": 403}.items():
            assert (await client.get("/", headers={"Host": host})).status_code == status


async def test_another_sites_page_cannot_start_a_run():
    async with served(turns := Turns()) as client:
        for origin in ("https://other.example", "null", "http://127.0.0.1:1"):
            response = await client.post("/v1/chat", json=GO, headers={"Origin": origin})
            assert refusal(response) == (403, "wrong_origin")
            assert "access-control-allow-origin" not in response.headers
        assert turns == []
        assert await client.chat(headers={"Origin": str(client.base_url).rstrip("/")})
        assert await client.chat(headers={"Origin": "https://proxy.example", "Sec-Fetch-Site": "same-origin"})


async def test_an_allowed_origin_gets_a_preflight_and_can_read_errors():
    origin = {"Origin": "https://app.example"}
    asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}
    async with served(token="secret", cors_origins=["https://app.example"]) as client:
        preflight = await client.options("/v1/chat", headers=origin | asking)
        refused = await client.post("/v1/chat", json=GO, headers=origin)
        allowed = await client.post("/v1/chat", json=GO, headers=origin | {"Authorization": "Bearer secret"})
    for response, status in ((preflight, 200), (refused, 401), (allowed, 200)):
        assert response.status_code == status
        assert response.headers["access-control-allow-origin"] == origin["Origin"]
    assert "X-Run-Id" in allowed.headers["access-control-expose-headers"]


async def test_a_hosts_users_stay_apart(tmp_path):
    async def identify(request):
        name = request.headers.get("x-user")
        return None if name is None else Caller(name, tmp_path / str(len(name)))

    for size in "13":
        (tmp_path / size).mkdir()
    one, other = {"X-User": "a/b"}, {"X-User": "a"}
    async with served(turns := Turns(), WRITE, *HELLO, identify=identify, files=True) as client:
        for nobody in ({}, {"X-User": ""}):
            assert refusal(await client.get("/v1/sessions", headers=nobody)) == (401, "unauthorized")
        first = await client.chat(run_input(thread="c"), headers=one)
        await client.put("/v1/files/mine.txt", content=b"x", headers=one)
        run = first[0]["metadata"]["runId"]
        routes = f"GET runs/{run}/events", "GET runs/r1/events", f"DELETE runs/{run}", "GET sessions/b/c"
        for route in (
            *routes,
            f"POST runs/{run}/decisions/decision-1",
            "GET sessions/c",
            "GET files/mine.txt",
        ):
            method, path = route.split()
            response = await client.request(method, f"/v1/{path}", headers=other, json={"approved": True})
            assert response.status_code == 404, route
        approval = resume(first, {"approved": True}, thread="c")
        assert (await client.chat(approval, headers=other))[-1]["code"] == "bad_resume"
        await client.chat(approval, headers=one)
        assert (await client.get("/v1/sessions", headers=other)).json() == {"sessions": []}
        (listed,) = (await client.get("/v1/sessions", headers=one)).json()["sessions"]
    assert (listed["key"], listed["title"], turns[0].workspace) == ("c", "Go", tmp_path / "3")
