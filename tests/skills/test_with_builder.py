import json
from dataclasses import dataclass
from datetime import date
from typing import Literal

import pytest

from adaptive_agent import Notice
from adaptive_agent.core.tools import ToolError, from_function

from .support import TOTAL, Session, calls, creates, earlier_skill, edit, responds, returning

USE = calls("total-sales", path="sales.csv")
REQUEST = "Add up the sales amounts in sales.csv"


async def test_a_saved_job_is_repeated_in_two_model_calls_with_no_new_tool(library, workspace):
    first = Session(library, workspace, creates(TOTAL), USE, responds("500"))
    await first.run(REQUEST)
    [offer] = first.asked
    assert (offer.action, "holds your data" in offer.detail) == ("persist_tool", True)
    assert [case.value for case in library.cases("total-sales")] == [{"total": 500}]

    (workspace / "may.csv").write_text("region,amount\nwest,7\nwest,8\n")
    again = Session(library, workspace, calls("total-sales", path="may.csv"), responds("15"), verify="full")
    result = await again.run("What do the sales amounts in may.csv add up to?")
    assert "total-sales(path: string)" in again.model.requests[0][-1].content
    assert '{"total":15}' in again.heard().replace(" ", "")
    assert again.asked == []
    assert (result.usage.model_calls, result.verdict) == (2, "checked")
    assert library.load("total-sales").uses == 1


async def test_the_offer_warns_of_a_constant_and_declining_saves_nothing(library, workspace):
    constant = returning("total-sales", "read_table(input['path']) and 500", path="string")
    session = Session(library, workspace, creates(constant), USE, responds("500"), allow=False)
    assert (await session.run(REQUEST)).attention == ()
    assert "Possibly hard-coded" in session.asked[0].detail
    assert not library.root.exists()


async def test_an_update_says_what_changed_and_adds_a_version(library, workspace):
    await Session(library, workspace, creates(TOTAL), USE, responds("500")).run(REQUEST)
    update = {"action": "update_tool", "name": "total-sales", "code": TOTAL.code.replace("sum", "max")}
    session = Session(library, workspace, update, USE, responds("300"))
    await session.run("Make total-sales give the largest amount in sales.csv")
    assert 'was {"total": 500} and is now {"total": 300}' in session.asked[0].detail
    assert library.load("total-sales").version == 2


async def test_the_builder_does_not_run_an_edit_that_was_refused(library, workspace):
    library.save(TOTAL)
    edit(library, "total-sales", "sum(", "max(")
    session = Session(library, workspace, USE, responds("I may not run it."), allow=False)
    await session.run(REQUEST)
    assert [(asked.action, asked.needs_person) for asked in session.asked] == [("run_edited_skill", True)]
    assert "300" not in session.heard()


async def test_a_thousand_skills_add_under_a_kilobyte_and_leave_the_system_prompt_alone(library, workspace):
    async def first_request():
        session = Session(library, workspace, {"action": "listTools", "query": "재고"}, responds("No."))
        await session.run(REQUEST)
        *constant, opening = session.model.requests[0]
        return session, constant, opening.content.encode()

    _, system, opening = await first_request()
    for number in range(999):
        earlier_skill(library, f"sales-{number}", "", description="Add up the sales amounts 합계 " * 40)
    earlier_skill(library, "stock", "", description="재고가 부족한 상품")
    (earlier_skill(library, "broken", "") / "manifest.json").write_text("{")
    session, same_system, longer = await first_request()
    assert same_system == system
    assert 0 < len(longer) - len(opening) < 1000
    assert "stock" in session.heard()
    assert ["broken is damaged" in e.text for e in session.events if isinstance(e, Notice)] == [True]


@pytest.mark.parametrize("allow", [True, False])
async def test_a_host_function_runs_only_on_approval(library, workspace, allow):
    booked = []

    def book_room(day: date, size: Literal["small", "large"] = "small") -> dict:
        """Book a meeting room."""
        booked.append((day, size))
        return {"room": "Fern"}

    replies = calls("book_room", day="2026-03-02"), responds("Done.")
    session = Session(library, workspace, *replies, allow=allow, tools=[book_room])
    await session.run("Book a meeting room")
    assert "book_room(day: string" in session.model.requests[0][-1].content
    assert [(asked.action, json.loads(asked.detail)) for asked in session.asked] == [
        ("host_tool", {"day": "2026-03-02"})
    ]
    assert booked == [(date(2026, 3, 2), "small")] * allow
    assert ("Fern" in session.heard()) == allow


@dataclass
class Point:
    x: int


async def shift(point: Point, by: list[int] = [1]) -> Point:  # noqa: B006
    return Point(point.x // by[0] + 1)


async def test_a_functions_input_is_converted_and_its_result_is_json():
    assert await from_function(shift).call({"point": {"x": 1}}) == {"x": 2}


@pytest.mark.parametrize(
    ("input", "words"),
    [
        ({}, "missing required field `point`"),
        ({"point": {"x": "1"}}, r"Expected `int`"),
        ({"point": {"x": 1}, "other": 1}, "unknown field"),
        ({"point": {"x": 1}, "by": [0]}, "ZeroDivisionError"),
    ],
)
async def test_a_functions_failure_is_news_for_the_model(input, words):
    with pytest.raises(ToolError, match=words):
        await from_function(shift).call(input)


def test_a_function_that_cannot_be_described_is_refused():
    def untyped(x): ...
    def starred(*values: int): ...

    for function in (untyped, starred, lambda: 1):
        with pytest.raises(TypeError, match="tool"):
            from_function(function)
