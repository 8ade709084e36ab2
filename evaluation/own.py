"""Our own tasks. The data is drawn from a fixed seed, and each answer is computed from it here."""

import csv
import io
import json
import random
import statistics
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from .task import Task

_DEMOS = Path(__file__).resolve().parents[1] / "demorsc"


def own_tasks() -> list[Task]:
    rng = random.Random(7)
    return [*_demos(), *_orders(rng), *_messy(rng), *_korean(rng)]


def _csv(rows: Iterable[Sequence[Any]], separator: str = ",", line_end: str = "\n") -> str:
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=line_end).writerows(rows)
    return text.getvalue()


def _mean(values: Iterable[float]) -> str:
    return f"{statistics.mean(values):.2f}"


def _sums(pairs: Iterable[tuple[str, int]]) -> Counter[str]:
    totals: Counter[str] = Counter()
    for key, value in pairs:
        totals[key] += value
    return totals


def _demos() -> Iterator[Task]:
    files = {path.name: path.read_bytes() for path in (_DEMOS / "data").iterdir()}
    monsters = json.loads(files["monsters.json"])["monsters"]
    strong = [one for one in monsters if one["hp"] >= 100]
    answers = {one["name"]: one["name"] for one in strong} | {"mean": _mean(one["hp"] for one in strong)}
    weak = [one["name"] for one in monsters if one not in strong]
    question = "Which monsters in monsters.json have hp of 100 or more, and what is their mean hp?"
    yield Task("monsters", [question], files, answers, weak)
    yield Task(
        "monsters-ko",
        ["monsters.json에서 hp가 100 이상인 몬스터의 이름과 평균 hp를 알려줘."],
        files,
        answers,
        weak,
    )
    follow_up = [question, "And what is the mean atk of those same monsters?"]
    yield Task("follow-up", follow_up, files, {"mean": _mean(one["atk"] for one in strong)})
    header, *rows = csv.reader(files["events.csv"].decode().splitlines())
    unique = list(dict.fromkeys(map(tuple, rows)))
    clean = ("events-clean.csv", [header, *sorted(unique, key=lambda row: row[1])])
    request = "Remove the duplicate rows of events.csv, sort by date and save as events-clean.csv."
    yield Task("dedupe", [request], files, table=clean)
    totals = {kind: str(total) for kind, total in _sums((row[2], int(row[3])) for row in unique).items()}
    yield Task("sum-once", ["Sum amount by type in events.csv, counting duplicate rows once."], files, totals)


def _orders(rng: random.Random) -> Iterator[Task]:
    regions, products = ["north", "south", "east", "west"], {"bolt": 3, "gear": 17, "pump": 120, "valve": 45}
    header = ["id", "date", "region", "product", "units", "discount"]
    rows: list[list[Any]] = [
        [n, f"2026-{rng.randint(1, 6):02}-{rng.randint(1, 28):02}", rng.choice(regions)]
        for n in range(1001, 1201)
    ]
    for row in rows:
        row += [rng.choice(list(products)), rng.randint(1, 90), rng.choice(["", 2.5, 5, 12.5])]
    files = {"orders.csv": _csv([header, *rows]).encode()}
    units = [row[4] for row in rows]
    count = sum(row[2] == "west" and row[4] > 50 for row in rows)
    yield Task(
        "count",
        ["How many orders in orders.csv are from the west and have over 50 units?"],
        files,
        {"n": str(count)},
    )
    spread = {"median": f"{statistics.median(units):.2f}", "stdev": f"{statistics.stdev(units):.2f}"}
    yield Task(
        "spread", ["Give the median and the sample standard deviation of units in orders.csv."], files, spread
    )
    discount = _mean(row[5] for row in rows if row[5] != "")
    yield Task(
        "gaps", ["What is the mean discount in orders.csv, where one is given?"], files, {"mean": discount}
    )
    ((region, most),) = _sums((row[2], row[4]) for row in rows).most_common(1)
    question = "Which region in orders.csv sold the most units in total, and how many?"
    yield Task("top-group", [question], files, {"region": region, "units": str(most)})
    march = sum(row[4] for row in rows if row[1].startswith("2026-03"))
    yield Task(
        "month", ["How many units were ordered in March 2026, by orders.csv?"], files, {"n": str(march)}
    )
    both = files | {"prices.csv": _csv([("product", "price"), *products.items()]).encode()}
    revenue = sum(row[4] * products[row[3]] for row in rows)
    question = "An order in orders.csv is worth its units times the price in prices.csv. What is the total?"
    yield Task("join", [question], both, {"total": str(revenue)})
    summary = [("product", "units"), *sorted(_sums((row[3], row[4]) for row in rows).items())]
    request = "Total the units of orders.csv by product. Save as summary.csv (product, units), sorted."
    yield Task("summary", [request], files, table=("summary.csv", summary))


def _messy(rng: random.Random) -> Iterator[Task]:
    cents = [rng.randint(500, 400_000) for _ in range(60)]
    spelled = [
        (f"Café {n}", f"{one / 100:,.2f}".translate(str.maketrans(",.", ".,"))) for n, one in enumerate(cents)
    ]
    files = {"kasse.csv": _csv([("Laden", "Umsatz"), *spelled], ";", "\r\n").encode("cp1252")}
    yield Task(
        "decimal-comma",
        ["What is the total Umsatz in kasse.csv?"],
        files,
        {"total": f"{sum(cents) / 100:.2f}"},
    )
    staff = [
        (f"{n:05}", rng.choice(["sales", "legal", "ops"]), rng.randint(30, 95) * 1000) for n in range(40)
    ]
    title = [("Staff list",), (), (" badge ", " team ", " salary ")]
    files = {"staff.csv": _csv([*title, *((a, b, f"{c:,}") for a, b, c in staff)]).encode("utf-8-sig")}
    legal = _mean(salary for _, team, salary in staff if team == "legal")
    yield Task(
        "title-rows", ["What is the mean salary of the legal team in staff.csv?"], files, {"mean": legal}
    )
    files = {"staff.csv": _csv([("badge", "team", "salary"), *staff]).encode()}
    ops = [("badge", "team", "salary"), *(row for row in staff if row[1] == "ops")]
    yield Task("leading-zeros", ["Save the ops rows of staff.csv as ops.csv."], files, table=("ops.csv", ops))
    visits = {name: rng.randint(100, 900) for name in ("Oslo", "Lima", "Cairo", "Hanoi", "Perth")}
    text = _csv([("museum", "visits"), *visits.items(), ("Total", sum(visits.values()))], "\t")
    best = {"museum": max(visits, key=visits.__getitem__)}
    yield Task(
        "total-row",
        ["Which museum in visits.tsv had the most visits?"],
        {"visits.tsv": text.encode("utf-16")},
        best,
    )
    log = [{"path": rng.choice("abc"), "status": rng.choice([200, 200, 404, 500])} for _ in range(150)]
    files = {"log.jsonl": "".join(json.dumps(line) + "\n" for line in log).encode()}
    errors = str(sum(line["status"] == 500 for line in log))
    yield Task("json-lines", ["How many requests in log.jsonl ended with status 500?"], files, {"n": errors})


def _korean(rng: random.Random) -> Iterator[Task]:
    rows = [(rng.choice(["서울", "부산", "대구"]), rng.randint(10, 500)) for _ in range(80)]
    files = {"매출.csv": _csv([("지점", "수량"), *rows], line_end="\r\n").encode("cp949")}
    yield Task(
        "cp949-total", ["매출.csv에서 수량의 합계를 구해줘."], files, {"n": str(sum(n for _, n in rows))}
    )
    busan = _mean(n for city, n in rows if city == "부산")
    yield Task("cp949-mean", ["매출.csv에서 지점이 부산인 행의 평균 수량은?"], files, {"mean": busan})
    yield Task(
        "cp949-max", ["What is the largest 수량 in 매출.csv?"], files, {"n": str(max(n for _, n in rows))}
    )
