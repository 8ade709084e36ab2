"""What a small model is told after its code has run. Left to itself it explains an error, or repeats it."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ....models.protocol import Message
from ....sandbox import Execution
from ...history import excerpt
from ...ledger import Ran

# Asked for code alone, it sends the same code again.
_MEND = "(Say in one sentence what is wrong. Then send the whole corrected program in one ```python block.)"
# What code that parses a table by itself tends to end with.
_MISREADINGS = ("KeyError", "NameError", "TypeError", "UnicodeDecodeError", "ValueError", "FileNotFoundError")
_NOT_A_SLIP = re.compile(r"FileNotFoundError|PermissionError|TableError")
_DROP_GAPS = "If cells are missing, first leave out those rows: df = df.dropna(subset=[the columns used])"
_REMEDIES = {
    "list indices must be integers or slices, not str": (
        'read_table gives a list. Get a column with [r["name"] for r in rows]'
    ),
    "'(?:Series|DataFrame)' object has no attribute": (
        "There is no such method. Take a column with df[...], and a statistical test from scipy.stats."
    ),
    r"Can only use \.str accessor|strptime\(\) argument 1 must be str|'(?:int|float)' .* 'replace'": (
        "That column holds numbers or dates already. Leave out the line that converts it."
    ),
    r"could not convert string to float": (
        "That column is text. For a model, encode the features first: X = pd.get_dummies(X, drop_first=True)"
    ),
    r"Input (?:\w+ )?contains NaN|must not contain infs or NaNs": _DROP_GAPS,
    r"result\(.*\n.*\nSyntaxError": (
        "Give result() plain variables, as in result(name=value). The format is for the answer."
    ),
}
_FAULT = re.compile(r"^(?:[\w.]+Error\b|Hint: ).*", re.MULTILINE)
_COLUMNS_CHARS = 600


def after_failure(ran: Ran, how_to_load: str) -> str:
    """A tool should take its paths as input, so only a script is told them."""
    if not (done := ran.execution):
        return ""
    is_script = ran.origin == "script"
    # What is refused or absent is for the user to hear, not for the model to get round.
    is_slip = is_script and not (done.refusals or _NOT_A_SLIP.search(done.stderr))
    remedy = _remedy(ran.code, done, how_to_load * is_script)
    return "\n".join(filter(None, [remedy and f"Hint: {remedy}", _MEND * is_slip]))


def _remedy(code: str, done: Execution, how_to_load: str) -> str:
    error = done.stderr.strip().rpartition("\n")[2]
    misread = error.startswith(_MISREADINGS) and not re.search(r"read_table\(|read_frame\(", code)
    if how_to_load and (misread or done.missing_module):
        return f"Load it with {how_to_load}"
    for sign, remedy in _REMEDIES.items():
        if re.search(sign, done.stderr):
            return remedy
    names = [column.name for table in done.tables for column in table.columns]
    if error.startswith("KeyError") and names and not any(repr(name) in error for name in names):
        return f"The columns are {excerpt(', '.join(map(repr, names)), _COLUMNS_CHARS)}"
    return ""


def after_success(ran: Ran) -> str:
    """One missing cell makes most statistics NaN, and a small model would give that as its answer."""
    values = ran.execution.values if ran.execution and not (ran.repeats or ran.written) else {}
    if void := [name for name, value in values.items() if value in (None, "nan", "nan%")]:
        return f"{void[0]} has no value.\nHint: {_DROP_GAPS}\n{_MEND}"
    return ""


def without_rut(messages: Sequence[Message]) -> list[Message]:
    """A small model that has resent a failed program will copy it for ever, so it is shown only the fault."""
    kept, failed = list(messages), []
    while len(kept) > 2 and kept[-1].role == "user" and kept[-1].content.endswith(_MEND):
        failed.append(kept[-2].content)
        del kept[-2:]
    if len(set(failed)) == len(failed):
        return list(messages)
    faults = dict.fromkeys(found for one in messages[len(kept) :] for found in _FAULT.findall(one.content))
    told = ["A first program failed:", *faults, "(Reply with only a different, simpler ```python block.)"]
    return [*kept, Message("user", "\n".join(told))]
