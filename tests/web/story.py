"""One job for the real builder, with a scripted model: a table and a chart from a sales file."""

import adaptive_agent as a
from adaptive_agent.testing import ScriptedModel

SALES = """\
order,region,amount
1001,North,1840
1002,South,920
1003,East,1310
1004,West,2250
1005,North,760
1006,East,1495
1007,West,1180
1008,South,1065
"""
REQUEST = "Total the sales by region. Save a table and a bar chart."
ANSWER = "West sold the most, with 3430, and South the least, with 1985."

_TOTALS = """\
totals = {}
for row in read_table("sales.csv"):
    totals[row["region"]] = totals.get(row["region"], 0) + row["amount"]
totals = dict(sorted(totals.items(), key=lambda item: -item[1]))
write_table("by_region.csv", [{"region": r, "total": t} for r, t in totals.items()])
print(totals)
"""
_CHART = """\
bars = "".join(
    f'<text x="8" y="{28 + 32 * n}">{row["region"]}</text>'
    f'<rect x="64" y="{12 + 32 * n}" width="{row["total"] / 8}" height="22" rx="4" fill="#0f766e"/>'
    for n, row in enumerate(read_table("by_region.csv"))
)
root = 'xmlns="http://www.w3.org/2000/svg" width="510" height="142" font-family="sans-serif" font-size="14"'
with open("chart.svg", "w") as file:
    file.write(f"<svg {root}>{bars}</svg>\\n")
"""


def fenced(code):
    return f"```python\n{code}```"


def builder(folder, *, chart=True):
    steps = [fenced(_TOTALS), *([fenced(_CHART)] if chart else [])]
    second_opinion = fenced(_TOTALS + _CHART * chart)
    model = ScriptedModel([*steps, {"action": "respond", "text": ANSWER}, second_opinion])
    return a.Agent(a.Builder(model), workspace=folder)
