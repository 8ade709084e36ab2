"""The routes for saved skills."""

import pytest

import adaptive_agent as a
from adaptive_agent.server import Caller
from adaptive_agent.skills import Library, ToolSpec
from adaptive_agent.testing import ScriptedDriver, ScriptedModel

from .support import Turns, refusal, served

SCHEMA = {"type": "object", "properties": {"text": {"type": "string"}}}
NOTE = ToolSpec(
    "note", "Writes a note", 'def run(input):\n    open("n.txt", "w").write(input["text"])', SCHEMA
)


async def test_a_skill_runs_under_the_policy_and_leaves_the_chat_to_its_agent(tmp_path):
    Library(tmp_path / "skills").save(NOTE)
    driver = ScriptedDriver([turns := Turns(), a.Outcome(state="kept")])
    agent = a.Agent(driver, workspace=tmp_path, policy=a.Policy(approvals="allow"))
    async with served(agent=agent, files=True, skills={"skills_dir": tmp_path / "skills"}) as client:
        await client.chat({"prompt": "Before", "sessionKey": "k"})
        started = await client.post("/v1/skills/note/runs", json={"input": {"text": "hi"}, "sessionKey": "k"})
        end = (await client.replay(run_id := started.json()["runId"]))[-1]
        assert ([one["path"] for one in end["result"]["changes"]], started.status_code) == (["n.txt"], 202)
        await client.chat({"prompt": "After", "sessionKey": "k"})
        assert ((tmp_path / "n.txt").read_text(), turns[-1].state) == ("hi", "kept")
        assert [one["path"] for one in (await client.get("/v1/files")).json()["files"]] == ["n.txt"]
        assert (await client.get("/v1/files")).json()["undo"]["run_ids"] == [run_id]
        await client.post("/v1/undo")
        chat = (await client.get("/v1/sessions/k")).json()
        assert [turn["undone"] for turn in chat["turns"]] == [False, True, False]


async def test_a_read_only_agent_gets_no_write_through_a_skill(tmp_path):
    Library(tmp_path / "skills").save(NOTE)
    builder = a.Builder(ScriptedModel([]), skills_dir=tmp_path / "skills")
    agent = a.Agent(builder, workspace=tmp_path, policy=a.Policy(sandbox="read_only", approvals="allow"))
    async with served(agent=agent, files=True) as client:
        started = await client.post("/v1/skills/note/runs", json={"input": {"text": "hi"}})
        assert (await client.replay(started.json()["runId"]))[-1]["code"] == "read_only"
    assert not (tmp_path / "n.txt").exists()


async def test_bad_requests_are_refused_before_anything_runs(tmp_path):
    Library(tmp_path).save(NOTE)
    async with served(files=True, skills={"skills_dir": tmp_path}) as client:
        for body in ({}, {"input": {"text": 1}}, {"input": []}, {"input": {"text": ""}, "sessionKey": ""}):
            assert refusal(await client.post("/v1/skills/note/runs", json=body)) == (400, "bad_request")
        for route in ("POST gone/runs", "POST Bad_Name/rollback", "DELETE .callers"):
            method, path = route.split()
            response = await client.request(method, f"/v1/skills/{path}")
            assert (refusal(response), str(tmp_path) in response.text) == ((404, "unknown_skill"), False)
        assert refusal(await client.post("/v1/skills/note/rollback")) == (422, "skill")


@pytest.mark.parametrize("shared", [False, True])
async def test_callers_see_each_others_skills_only_if_the_host_shares_them(tmp_path, shared):
    async def save(turn):
        Library(turn.skills_dir).save(NOTE)

    def identify(request):
        return Caller(request.headers["user"])

    options = {
        "files": True,
        "skills": {"skills_dir": tmp_path},
        "identify": identify,
        "share_skills": shared,
    }
    async with served(save, **options) as client:
        await client.chat(headers={"user": "../ann"})
        for user, sees in (("../ann", True), ("../Ann", shared)):
            listing = (await client.get("/v1/skills", headers={"user": user})).json()
            assert [one["name"] for one in listing["skills"]] == ["note"] * sees
        assert (await client.delete("/v1/skills/note", headers={"user": "bob"})).is_success == shared
