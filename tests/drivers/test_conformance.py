import pytest
from msgspec import structs

from adaptive_agent import Cursor
from adaptive_agent.testing import conformance

from .real import NAMES
from .rigs import BuilderRig, RealRig, StandInRig

every_check = pytest.mark.parametrize("check", conformance.CHECKS, ids=lambda check: check.__name__)


@every_check
async def test_builder(check, workspace):
    await check(BuilderRig(), workspace)


@every_check
@pytest.mark.parametrize("name", ["cursor", "acp"])
async def test_stand_in(name, check, workspace, home):
    await check(StandInRig(name, home), workspace)


@pytest.mark.external
@every_check
@pytest.mark.parametrize("cli", NAMES, indirect=True)
async def test_real(cli, check, workspace):
    await check(RealRig(cli), workspace)


@pytest.mark.parametrize(
    ("claim", "check"),
    [
        ({"tool_arguments": True}, conformance.acts_only_when_approved),
        ({"decisions": ("permission",)}, conformance.acts_only_when_approved),
        ({"reasoning": False}, conformance.streams_and_batches),
        ({"fork": True}, conformance.resumes_and_forks_after_a_restart),
        ({"host_tools": True}, conformance.calls_a_host_function_only_when_approved),
        ({"images": True}, conformance.takes_an_image_a_file_and_instructions),
        ({"guidance": True}, conformance.takes_guidance),
    ],
)
async def test_a_false_capability_fails_the_suite(claim, check, workspace, home, monkeypatch):
    monkeypatch.setattr(Cursor, "capabilities", structs.replace(Cursor.capabilities, **claim))
    with pytest.raises(AssertionError, match="expected"):
        await check(StandInRig("cursor", home), workspace)
