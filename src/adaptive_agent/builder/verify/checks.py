"""The fixed checks. They need no model, and a failure's detail tells the model what to put right."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import combinations

from ...core.result import Check
from ...workspace import Stage
from ..conversation import Conversation, excerpt
from ..evidence import Call, Evidence
from ..named_files import absent_files
from .facts import facts_in, numbers_in, stated, structured
from .figures import Figure, Known, counts_in, stated_figures, values_in
from .inputs import Tables
from .names import swapped, wrong_name

_DATA_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".md", ".txt")
_SOURCE_CHARS = 100_000


def ran(evidence: Evidence, stage: Stage) -> Check | None:
    if (failed := evidence.unmended) and not (failed.out_of_workspace or _no_input(failed, evidence, stage)):
        last_line = excerpt((failed.error or "").strip().rpartition("\n")[2], 300)
        return Check("ran", False, f"The last code failed, so no answer can rest on it: {last_line}")
    if (name := evidence.unrun) and not failed:
        return Check("ran", False, f"{name} has not run since it was written, so no answer can rest on it.")
    return (
        Check("ran", True, "The code ran without error.") if any(c.code for c in evidence.current) else None
    )


def figures(answer: str, evidence: Evidence, conversation: Conversation, counts: set[int]) -> Check | None:
    """`counts` are the numbers of rows in the files at hand."""
    calls = evidence.current
    if not (conversation.files or any(call.name != "writeFile" for call in evidence.calls)):
        return None  # no data is in play, so a figure can only be general knowledge
    found = [value for call in calls for value in result_values(call)]
    differences = [abs(a - b) for a, b in combinations(counts, 2)]
    known = Known([*found, *given_values(evidence), *conversation.figures, *counts, *differences])
    said = stated_figures(answer)
    if any(map(Known(found).holds, said)):
        # Beside a real result, an answer may name the thresholds that the code used.
        constants = Known(value for call in calls for value in values_in(call.code))
        said = [figure for figure in said if not (constants.holds(figure) and _is_round(figure))]
        said = [figure for figure in said if not answer.endswith("100%", 0, figure.end + 1)]  # the whole
    unknown = [figure.text for figure in [*said, *_typed_into_files(calls)] if not known.holds(figure)]
    if unknown:
        named = ", ".join(list(dict.fromkeys(unknown))[:8])
        return Check("figures", False, f"No result, file profile or request gives {named}.")
    return Check("figures", True, "Every figure comes from a result, a file profile or the request.")


def faithful(answer: str, evidence: Evidence, tables: Tables, *, wrote: bool) -> Check | None:
    """Every figure may be a true one, and the answer still not say what the result says."""
    calls = [call for call in evidence.current if call.code and call.text]
    if not calls:
        return None
    last = calls[-1]
    known = "\n".join([*evidence.given, *(call.code for call in calls)])
    # An early look at the data names everything, so it excuses nothing beside the last result's figures.
    rests_on_last = not wrote and stated([*numbers_in(structured(last.result))], answer)
    earlier = [call.text for call in calls[:-1] if not rests_on_last or _share_used(call, answer) >= 0.5]
    dates = frozenset(re.findall(r"\d{4}-\d\d-\d\d", f"{answer} {last.text}")[:1000])
    fault = wrong_name(answer, last.text, known, "\n".join(earlier), [*tables.columns, dates])
    fault = fault or swapped(answer, [call.result for call in calls])
    if not (fault or wrote) and _ignores_results(answer, evidence, tables):
        fault = f"The answer does not give the result, which is: {excerpt(last.text, 200)}"
    return Check("answer", False, fault) if fault else None


def given_values(evidence: Evidence) -> list[float]:
    return [value for text in (*evidence.given, *evidence.profiles.values()) for value in values_in(text)]


def result_values(call: Call) -> list[float]:
    """Code that prints its own constants, and reads or computes nothing, has found nothing."""
    text = excerpt(call.text, _SOURCE_CHARS)
    values = [*values_in("\n".join([text, *call.remarks])), *counts_in(call.value, call.printed)]
    if call.name == "readFile":
        lines = call.value["content"].splitlines()
        values += [len(lines), len(lines) - 1]
    if call.is_new_code and call.execution and (not call.execution.read or _only_prints_constants(call)):
        own = set(values_in(call.code))
        return [value for value in values if value not in own]
    return values


def _no_input(failed: Call, evidence: Evidence, stage: Stage) -> bool:
    """The request names only files that are not there, which no code can mend."""
    request = "\n".join(evidence.given)
    if evidence.profiles or any(call.code for call in evidence.current):
        return False
    return any(name in str(failed.error) for name in absent_files(request, stage))


def _share_used(call: Call, answer: str) -> float:
    facts = facts_in(structured(call.result))
    return len(stated(facts, answer)) / max(len(facts), 1)


def _only_prints_constants(call: Call) -> bool:
    typed = set(re.findall(r"""^print\(["']?(.*?)["']?\)$""", call.code, re.MULTILINE))
    return typed.issuperset(call.text.splitlines())


def _ignores_results(answer: str, evidence: Evidence, tables: Tables) -> bool:
    """Its figures are all a profile's samples or the like, although the code found one."""
    calls = evidence.current
    numbers = numbers_in(structured(calls[-1].result))
    in_words = all(number in range(13) for number in numbers)  # "none of the 40 rows"
    asked = Known([*values_in("\n".join(evidence.given)), *(tables.counts if in_words else ())])
    said = [figure for figure in stated_figures(answer) if not asked.holds(figure)]
    found = Known(value for call in calls for value in result_values(call))
    if not (said and numbers) or any(map(found.holds, said)):
        return False
    return not any(_share_used(call, answer) for call in calls)


def _is_round(figure: Figure) -> bool:
    return len(re.sub(r"\D", "", figure.text).strip("0")) <= 2


def _typed_into_files(calls: Sequence[Call]) -> Iterator[Figure]:
    """What the model types into a data file is as much a claim as what it says."""
    typed = {call.value["path"]: call for call in calls if call.name == "writeFile"}
    for path, call in typed.items():
        if path.lower().endswith(_DATA_SUFFIXES):
            yield from stated_figures(str(call.input["content"]))
