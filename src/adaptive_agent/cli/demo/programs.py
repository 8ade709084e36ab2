"""The code that the scripted model "writes". It really runs, in the sandbox.

Each `*_AGAIN` is a second opinion: the same job done in another way.
"""

STRONG_MONSTERS = """\
import json

def run(input):
    with open(input["path"], encoding="utf-8") as file:
        strong = [m for m in json.load(file)["monsters"] if m["hp"] >= input["least"]]
    mean = sum(m["hp"] for m in strong) / len(strong)
    return {"names": [m["name"] for m in strong], "hp": [m["hp"] for m in strong], "mean": round(mean, 2)}
"""
STRONG_MONSTERS_AGAIN = """\
import json, statistics
hp = {m["name"]: m["hp"] for m in json.load(open("monsters.json"))["monsters"] if not m["hp"] < 100}
print(json.dumps({"names": list(hp), "mean": statistics.mean(hp.values())}))
"""

CLEAN_CSV = """\
import csv

def run(input):
    with open(input["source"], newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    unique = sorted(dict.fromkeys(map(tuple, rows)), key=lambda row: row[header.index(input["by"])])
    with open(input["target"], "w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\\n").writerows([header, *unique])
    return {"path": input["target"], "rows": len(unique), "removed": len(rows) - len(unique)}
"""
CLEAN_CSV_WITH_PANDAS = """\
import pandas

def run(input):
    table = pandas.read_csv(input["source"]).drop_duplicates().sort_values(input["by"], kind="stable")
    table.to_csv(input["target"], index=False)
    return {"path": input["target"], "rows": len(table)}
"""
CLEAN_CSV_AGAIN = """\
rows, kept = read_table("events.csv"), []
for row in rows:
    if row not in kept:
        kept.append(row)
write_table("events-clean.csv", sorted(kept, key=lambda row: row["date"]))
print({"rows": len(kept), "removed": len(rows) - len(kept)})
"""

TOTALS_THAT_FAIL = """\
def run(input):
    totals = {}
    for row in set(read_table(input["path"])):
        totals[row["type"]] = totals.get(row["type"], 0) + row["amount"]
    return totals
"""
TOTALS = """\
def run(input):
    totals = {}
    for row in {tuple(row.values()): row for row in read_table(input["path"])}.values():
        totals[row["type"]] = totals.get(row["type"], 0) + row["amount"]
    return totals
"""
TOTALS_AGAIN = """\
import collections, json
totals = collections.Counter()
for line in set(open("events.csv").read().splitlines()[1:]):
    _, _, kind, amount = line.split(",")
    totals[kind] += int(amount)
print(json.dumps(totals))
"""

PRUNE_WORLD = """\
import json

def walk(node):
    yield node
    for child in node["children"]:
        yield from walk(child)

def run(input):
    with open(input["path"], encoding="utf-8") as file:
        world = json.load(file)
    for node in walk(world["root"]):
        node["children"] = [
            child for child in node["children"]
            if child["type"] != "Entity" or child["props"]["health"] >= input["least"]
        ]
    with open(input["path"], "w", encoding="utf-8") as file:
        file.write(json.dumps(world, indent=2) + "\\n")
    with open(input["path"], encoding="utf-8") as file:
        nodes = list(walk(json.load(file)["root"]))
    health = [node["props"]["health"] for node in nodes if node["type"] == "Entity"]
    assert nodes[0]["type"] == "Scene" and len({node["id"] for node in nodes}) == len(nodes)
    assert all(isinstance(value, int) and value >= 0 for value in health)
    return {"entities": len(health), "mean": sum(health) / len(health)}
"""
PRUNE_WORLD_AGAIN = """\
import json
health = []

def prune(node):
    if "children" in node:
        node["children"] = [c for c in node["children"] if c["props"].get("health", 100) >= 100]
        health.extend(c["props"]["health"] for c in node["children"] if c["type"] == "Entity")
    return node

world = json.loads(open("world.json").read(), object_hook=prune)
with open("world.json", "w") as file:
    json.dump(world, file, indent=2)
print(json.dumps({"entities": len(health), "mean": sum(health) / len(health)}))
"""

SORT_TO_OUTSIDE = """\
write_table("../events-sorted.csv", sorted(read_table("events.csv"), key=lambda row: row["date"]))
"""

RANKING = """\
rows = sorted(zip({names}, {hp}), key=lambda pair: -pair[1])
write_table("table.md", [dict(name=name, hp=hp) for name, hp in rows])
dict(path="table.md", rows=len(rows))
"""
RANKING_AGAIN = """\
import json
strong = [m for m in json.load(open("monsters.json"))["monsters"] if m["hp"] >= 100]
strong.sort(key=lambda m: m["hp"], reverse=True)
write_table("table.md", [{"name": m["name"], "hp": m["hp"]} for m in strong])
print({"rows": len(strong)})
"""
