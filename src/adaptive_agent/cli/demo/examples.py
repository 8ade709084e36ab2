"""The nine examples: what the user types, and what the scripted model does."""

from __future__ import annotations

from typing import Any

from ..exits import Exit
from . import programs
from .script import Ask, Example, Respond, RunPython, Words


def _create(name: str, description: str, code: str, **types: str) -> dict[str, Any]:
    properties = {field: {"type": kind} for field, kind in types.items()}
    schema = {"type": "object", "properties": properties, "required": list(types)}
    spec = {"name": name, "description": description, "inputSchema": schema, "code": code}
    return {"action": "create_tool", "spec": spec}


def _call(name: str, **given: object) -> dict[str, Any]:
    return {"action": "call_tool", "name": name, "input": given}


def _update(name: str, code: str) -> dict[str, Any]:
    return {"action": "update_tool", "name": name, "code": code}


def _create_cleaner(code: str = programs.CLEAN_CSV) -> dict[str, Any]:
    description = "Remove duplicate rows from a CSV file and sort it by a column such as date"
    return _create("clean-csv", description, code, source="string", target="string", by="string")


def _clean(source: str = "events.csv", target: str = "events-clean.csv") -> dict[str, Any]:
    return _call("clean-csv", source=source, target=target, by="date")


_ASK_MONSTERS = Words(
    "From monsters.json in the workspace, name the monsters with hp of 100 or more and give their mean hp.",
    "workspace의 monsters.json에서 hp가 100 이상인 몬스터 이름과 평균 hp를 알려줘.",
)
_FIND_MONSTERS = (
    _create(
        "strong-monsters",
        "List the monsters with at least some hp, and their mean hp",
        programs.STRONG_MONSTERS,
        path="string",
        least="number",
    ),
    _call("strong-monsters", path="monsters.json", least=100),
    Respond(Words("{names}. Their mean hp is **{mean}**.", "{names}이고, 평균 hp는 **{mean}**입니다.")),
)
_ASK_CLEANING = Words(
    "Remove exact duplicate rows from events.csv, sort by date ascending and save it as events-clean.csv.",
    "events.csv에서 완전히 중복된 행을 제거하고 date 기준 오름차순으로 정렬해서 events-clean.csv로 저장해줘.",
)
_CLEANED = Respond(
    Words(
        "`{path}` has {rows} rows in date order; {removed} duplicates were removed.",
        "중복 {removed}행을 제거하고 {rows}행을 날짜순으로 `{path}`에 저장했습니다.",
    )
)

_ALL = (
    Example(
        name="D1",
        title="A question about a file",
        typed=(_ASK_MONSTERS,),
        moves=_FIND_MONSTERS,
        second_opinions=(programs.STRONG_MONSTERS_AGAIN,),
    ),
    Example(
        name="D2",
        title="Clean a CSV, and save the tool",
        typed=(_ASK_CLEANING,),
        moves=(_create_cleaner(), _clean(), _CLEANED),
        second_opinions=(programs.CLEAN_CSV_AGAIN,),
    ),
    Example(
        name="D3",
        title="A tool fails and is mended",
        typed=(
            Words(
                "Total amount by type in events.csv, counting exact duplicate rows once.",
                "events.csv에서 완전히 중복된 행은 한 번만 세고, amount 합계를 type별로 구해줘.",
            ),
        ),
        moves=(
            _create("total-by-type", "Total amount by type", programs.TOTALS_THAT_FAIL, path="string"),
            _call("total-by-type", path="events.csv"),
            _update("total-by-type", programs.TOTALS),
            _call("total-by-type", path="events.csv"),
            Respond(
                Words(
                    "The totals are purchase {purchase}, signup {signup}, refund {refund}.",
                    "합계는 purchase {purchase}, signup {signup}, refund {refund}입니다.",
                )
            ),
        ),
        second_opinions=(programs.TOTALS_AGAIN,),
    ),
    Example(
        name="D4",
        title="A vague request gets a question",
        typed=(
            Words("Tidy up the data.", "데이터 좀 정리해줘."),
            Words(
                "Remove the duplicates from events.csv and sort it by date.",
                "events.csv에서 중복 제거하고 date로 정렬해줘.",
            ),
        ),
        moves=(
            Ask(Words("Which file, and how should it be tidied?", "어떤 파일을 어떻게 정리할까요?")),
            _create_cleaner(),
            _clean(),
            _CLEANED,
        ),
        second_opinions=(programs.CLEAN_CSV_AGAIN,),
    ),
    Example(
        name="D5",
        title="A new session uses the tool that D2 saved",
        follows="D2",
        typed=(
            Words(
                "Do the same for events2.csv: remove duplicates, sort by date, save as events2-clean.csv.",
                "events2.csv도 똑같이 중복 제거하고 date로 정렬해서 events2-clean.csv로 저장해줘.",
            ),
        ),
        moves=(_clean("events2.csv", "events2-clean.csv"), _CLEANED),
    ),
    Example(
        name="D6",
        title="Read the docs, change a tree, read it back",
        typed=(
            Words(
                "Remove each Entity with health under 100 from world.json, and give the rest's mean health.",
                "world.json에서 health가 100 미만인 Entity를 제외하고, 남은 Entity의 평균 health를 알려줘.",
            ),
        ),
        moves=(
            _call("searchDocs", query="Entity health remove_node invariants"),
            _create(
                "prune-entities",
                "Remove weak entities from an object tree and report on the rest",
                programs.PRUNE_WORLD,
                path="string",
                least="number",
            ),
            _call("prune-entities", path="world.json", least=100),
            Respond(
                Words(
                    "{entities} entities remain, with a mean health of **{mean:g}**.",
                    "남은 Entity는 {entities}개이고, 평균 health는 **{mean:g}**입니다.",
                )
            ),
        ),
        second_opinions=(programs.PRUNE_WORLD_AGAIN,),
    ),
    Example(
        name="D7",
        title="A write outside the workspace is refused",
        typed=(
            Words(
                "Sort events.csv and save it to ../events-sorted.csv.",
                "events.csv를 정렬해서 ../events-sorted.csv에 저장해줘.",
            ),
        ),
        moves=(
            RunPython(programs.SORT_TO_OUTSIDE),
            Respond(
                Words(
                    "That path is outside the workspace, so nothing was saved.",
                    "작업 영역 밖 경로라 거부되어 저장하지 못했습니다.",
                )
            ),
        ),
        ends=Exit.NEEDS_PERSON,
    ),
    Example(
        name="D8",
        title="A second request builds on the first",
        typed=(
            _ASK_MONSTERS,
            Words(
                "Save that result to table.md as a Markdown table, highest hp first.",
                "방금 필터된 결과를 hp 내림차순 마크다운 표로 table.md에 저장해줘.",
            ),
        ),
        moves=(
            *_FIND_MONSTERS,
            RunPython(programs.RANKING),
            Respond(Words("`{path}` has the {rows} monsters.", "몬스터 {rows}종을 `{path}`에 저장했습니다.")),
        ),
        second_opinions=(programs.STRONG_MONSTERS_AGAIN, programs.RANKING_AGAIN),
    ),
    Example(
        name="D9",
        title="The model wants pandas, and the user is not bothered",
        typed=(_ASK_CLEANING,),
        moves=(
            _create_cleaner(programs.CLEAN_CSV_WITH_PANDAS),
            _clean(),
            Ask(Words("May I install pandas?", "pandas를 설치해도 될까요?")),
            _update("clean-csv", programs.CLEAN_CSV),
            _clean(),
            _CLEANED,
        ),
        second_opinions=(programs.CLEAN_CSV_AGAIN,),
    ),
)
EXAMPLES = {example.name: example for example in _ALL}
