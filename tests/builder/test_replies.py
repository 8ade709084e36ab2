import json
import random

import pytest

from adaptive_agent.builder.dialects.text.aids import mend_source
from adaptive_agent.builder.dialects.text.parsing import parse_reply
from adaptive_agent.builder.dialects.text.peek import Peek, Splitter
from adaptive_agent.builder.steps import BadReply, Reply
from adaptive_agent.builder.tools.table import (
    AskUser,
    ListFiles,
    MakePlan,
    PlannedStep,
    ReadFile,
    RunPython,
    UpdateTool,
    typed,
)


def parse(text):
    reply = parse_reply(text)
    return typed(reply.calls[0]) if reply.calls else reply


RUN = "def run(input):\n    return 1\n"
READ = ReadFile("a")
CASES = [
    ('{"action":"respond","text":"a,} ```json b"}', Reply("a,} ```json b")),
    ('{"action":"respond","output":{"n":1},"final":false}', Reply('{"n": 1}', final=False)),
    ('{"action":"finish","summary":"ok"}', Reply("ok")),
    ('Sure!\n```json\n{"action":"respond","message":"hi",}\n```', Reply("hi")),
    ("{'action': 'respond', 'text': 'two\nlines'}", Reply("two\nlines")),
    ('<think>{"action":"finish"}</think>{"action":"respond","text":"hi"}', Reply("hi")),
    ('With {"a": 1} in mind: {"action":"respond","text":"hi"}', Reply("hi")),
    ('{"action":"askUser","input":{"text":"Which?","choices":["a"]}}', AskUser("Which?", ["a"])),
    ('{"action":"callTool","name":"readFile","input":{"path":"b"},"path":"a"}', READ),
    ('{"action":"readFile","path":"a"}', READ),
    ('{"name":"readFile","arguments":{"path":"a"}}', READ),
    ('{"action":"call_tool","name":"listFiles"}', ListFiles()),
    (
        "Here:\n```python\nprint({'action': 1})\n```",
        RunPython("print({'action': 1})\n"),
    ),
    ('```python\nx\n```\n{"action":"respond","text":"It is 5"}', RunPython("x\n")),
    ('```python\ns = """\n```\n"""\n```', RunPython('s = """\n```\n"""\n')),
    (f'{{"action":"update_tool","name":"t"}}\n```python\n{RUN}```', UpdateTool("t", RUN)),
    (f'{{"action":"updateTool","input":{{"tool_name":"t","new_code":"""{RUN}"""}}}}', UpdateTool("t", RUN)),
    ('maybe {"action":"finish"}\n</think>\n{"action":"respond","text":"hi"}', Reply("hi")),
    ('{"action":"respond","text":"a\\n</think>"}', Reply("a\n</think>")),
    ('```python\n{"action":"respond","text":"hi"}\n```', Reply("hi")),
    ('{"action":"call_tool","name":"readFile","arguments":{"path":"a"}}', READ),
    ("1. Run:\n   ```python\n   x\n   ```", RunPython("x\n")),
    ("```python\nx\n```\nOutput:\n```python\n5", RunPython("x\n")),
    ('```python\nx\n```{"action":"respond","text":"5"}', RunPython("x\n")),
    ('{"action":"runPython","code":"print(1)"}\n```\n1\n```', RunPython("print(1)")),
    (
        json.dumps({"action": "update_tool", "name": "t", "code": RUN}) + "\n```python\nrun({})\n```",
        UpdateTool("t", RUN),
    ),
    ('{"action":"plan","steps":[{"title":"a","check":"b"}]}', MakePlan([PlannedStep("a", "b")])),
]


@pytest.mark.parametrize(("reply", "action"), CASES)
def test_each_spelling_gives_its_action(reply, action):
    assert parse(reply) == action


def test_listed_inputs_become_a_schema():
    given = {"name": "My_ToolX", "description": "d", "code": RUN, "inputs": ["a"]}
    spec = parse(json.dumps({"action": "createTool", "input": given}))
    assert (spec.name, spec.input_schema["required"]) == ("My_ToolX", ["a"])


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "The answer is 5.",
        "<think>Perhaps\n```python\nx\n```",
        '{"action":"respond","text":"cut',
        '{"action":"respond"}',
        "```python\nimport os\nos.remove('a')",
        '{"action":"create_tool","example":{"action":"writeFile","path":"a","content":"b"}, oops',
        '{"action":"plan","steps":["no check"]}',
        '{"action":"x","input":' + "[" * 5000 + "]" * 5000 + "}",
    ],
)
def test_what_is_not_a_whole_action_is_refused(reply):
    with pytest.raises(BadReply):
        parse(reply)


def test_a_line_break_inside_a_string_is_put_back():
    assert mend_source('print("a\nb")\n') == 'print("a\\nb")\n'
    assert mend_source('print("a\n') == 'print("a\n'


@pytest.mark.parametrize("seed", range(4))
def test_damaged_replies_are_read_or_refused_and_never_crash_the_stream(seed):
    rng = random.Random(seed)
    junk = [*"{}[]\"'\\`:,\n\0", "\\u", "\\ud83d", "```python\n", "1e999", "9" * 5000, '"action"', "null"]
    outcomes = set()
    for _ in range(1500):
        text = rng.choice(CASES)[0]
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(text) + 1)
            text = text[:at] + rng.choice(["", *junk]) + text[at + rng.randint(0, 4) :]
        Peek().feed(text)
        try:
            outcomes.add(type(parse(text)))
        except BadReply:
            outcomes.add(BadReply)
    assert {BadReply, Reply, RunPython} <= outcomes


@pytest.mark.parametrize("seed", range(20))
def test_streamed_text_spells_the_answer_however_it_is_cut(seed):
    rng = random.Random(seed)
    text = "".join(rng.choices('ab "\\/\n\t{}`한😀u', k=60))
    reply = json.dumps({"action": "respond", "text": text}, ensure_ascii=bool(seed % 2))
    peek, size = Peek(), rng.randint(1, 7)
    pieces = [piece for at in range(0, len(reply), size) for _, piece in peek.feed(reply[at : at + size])]
    assert "".join(pieces) == text


@pytest.mark.parametrize("size", [1, 2, 5, 500])
@pytest.mark.parametrize(
    ("reply", "late_actions", "text", "source"),
    [
        ("It is {total}, in `a`.", True, "It is {total}, in `a`.", ""),
        ("Use:\n```python\nx\n```", False, "Use:\n```python\nx\n```", ""),
        (" \n```python\nx\n```", False, "", "x\n"),
        ('{ "action":"respond","text":"hi"}', False, "hi", ""),
        ("{total} in all", False, "{total} in all", ""),
    ],
)
def test_prose_streams_as_it_is_and_an_action_by_its_parts(reply, late_actions, text, source, size):
    splitter, shown = Splitter(prose=True, late_actions=late_actions), {"text": "", "code": ""}
    for at in range(0, len(reply), size):
        for channel, piece in splitter.feed(reply[at : at + size]):
            shown[channel] += piece
    assert shown == {"text": text, "code": source}
