import pytest

from adaptive_agent.skills import Library

from .support import returning

SKILLS = {
    "dedupe-and-sort": "Remove duplicate rows from a CSV file and sort them by date",
    "monthly-revenue": "Total the revenue of each month from an orders table",
    "strong-monsters": "체력이 기준 이상인 몬스터의 이름과 평균 체력을 구한다",
    "stock-check": "재고가 부족한 상품 목록을 만든다",
    "region-totals": "按地区汇总销售额并保存结果",
    "late-orders": "找出延迟发货的订单",
    "rename-photos": "Rename photos by the date on which they were taken",
}


@pytest.fixture(scope="module")
def stocked(tmp_path_factory):
    library = Library(tmp_path_factory.mktemp("skills"))
    for name, description in SKILLS.items():
        library.save(returning(name, 1, description))
    return library


@pytest.mark.parametrize(
    ("query", "name"),
    [
        ("Remove the duplicates from events2.csv, sorted by date, and save as out.csv", "dedupe-and-sort"),
        ("revenue", "monthly-revenue"),
        ("renaming photo", "rename-photos"),
        ("use stock-check on b.csv", "stock-check"),
        ("monsters.json에서 체력이 100 이상인 몬스터들의 평균을 알려줘", "strong-monsters"),
        ("재고", "stock-check"),
        ("帮我把销售额按地区汇总一下", "region-totals"),
        ("订单", "late-orders"),
    ],
)
def test_the_best_match_comes_first(stocked, query, name):
    assert stocked.search(query, 3)[0].name == name


@pytest.mark.parametrize(
    "query", ["Draw a chart of the weather in the file a.csv", "날씨를 알려줘", "(*[", "the"]
)
def test_an_unrelated_request_matches_nothing(stocked, query):
    assert stocked.search(query) == []


def test_no_query_lists_all_by_name(stocked):
    assert [match.name for match in stocked.search()] == sorted(SKILLS)
    assert len(stocked.search("", 2)) == 2
