import asyncio
from collections import Counter

import pytest

from adaptive_agent import Agent, Builder
from adaptive_agent.testing import ScriptedModel
from evaluation.outside import held_out, load_tasks
from evaluation.own import own_tasks
from evaluation.script import Script
from evaluation.task import Task, states
from evaluation.trial import attempt, record, recorded, summary
from tests.builder.support import code, respond

TASKS = {task.id: task for task in own_tasks()}


@pytest.mark.parametrize(
    ("answer", "value", "right"),
    [
        ("The mean is 39.207.", "39.21", True),
        ("The mean is 39.2.", "39.21", False),
        ("100000 people", "100,000", True),
        ("7.4 wins", "7", False),
        ("-7", "7", False),
        ("@x[1.5], or else 2.5", "2.5", False),
        ("It is Nigeria", "Niger", False),
        ("Orcs and Wolves", "Wolf", True),
        ("7 " * 400, "7", False),
    ],
)
def test_an_answer_is_right_only_if_it_states_the_value(answer, value, right):
    assert states(answer, "x", value) is right


@pytest.mark.parametrize(
    ("answer", "right"),
    [
        ("20 of the 891 fares (of 900 rows) in 2015.csv lie beyond 3.", True),
        ("The mean is 81.25, the median 20 and the deviation 14.11.", False),
        ("@n[20], given a mean of 32.2 and a deviation of 49.69", True),
    ],
)
def test_a_value_among_many_others_counts_only_if_tagged(tmp_path, answer, right):
    task = Task("a", ["How many fares in 2015.csv have a z-score over 3?"], {}, {"n": "20"})
    assert task.is_right(answer, tmp_path) is right


async def test_trials_are_judged_and_counted_by_verdict():
    keep = 'write_table("ops.csv", [r for r in read_table("staff.csv") if r["team"] == "ops"])'
    replies = [code(keep), respond("Saved."), code('print(len(read_table("log.jsonl")))'), respond("150")]
    async with Agent(Builder(ScriptedModel(replies), verify="checks")) as agent:
        trials = [await attempt(agent, TASKS[name]) for name in ("leading-zeros", "json-lines", "count")]
    assert [(trial.right, trial.outcome) for trial in trials] == [
        (True, "checked"),
        (False, "checked"),
        (False, "failed"),
    ]
    assert "Right: 1 of 3" in summary(trials)


def test_outside_tasks_are_read_with_their_files(shared):
    tasks = load_tasks(shared / "data" / "tasks")
    assert len(tasks) == 15
    assert all(task.answers and next(iter(task.files)) in task.prompts[0] for task in tasks)


def test_the_held_out_draw_has_eight_of_each_level_and_never_changes(shared):
    tasks = load_tasks(shared / "data" / "tasks-broad")
    assert Counter(task.level for task in held_out(tasks)) == {"easy": 8, "medium": 8, "hard": 8}
    assert held_out(tasks) == held_out(tasks)


async def test_the_script_gets_one_repair_and_a_slow_task_is_stopped_and_recorded(tmp_path):
    task = Task("a", ["Total?"], {"t.csv": b"n\n1\n2\n"}, {"total": "3"})
    replies = [code("print(df.m.sum())"), code("print(df.n.sum())"), lambda _: asyncio.Event().wait()]
    async with Agent(Script(ScriptedModel(replies))) as agent:
        trials = [await attempt(agent, task), await attempt(agent, task, 0.2)]
    assert [(trial.right, trial.outcome) for trial in trials] == [(True, "unchecked"), (False, "failed")]
    record(file := tmp_path / "results.jsonl", trials[0])
    file.write_bytes(file.read_bytes() + b'{"task": "cut')
    assert recorded(file) == trials[:1]
    record(file, trials[1])
    assert recorded(file) == trials
