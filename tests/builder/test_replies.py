import json
import random

import pytest

from adaptive_agent import Step
from adaptive_agent.builder.actions import AskUser, BadReply, CallTool, MakePlan, Respond, UpdateTool
from adaptive_agent.builder.peek import Peek
from adaptive_agent.builder.replies import mend_source, parse_reply

RUN = "def run(input):\n    return 1\n"
READ = CallTool("readFile", {"path": "a"})
CASES = [
    ('{"action":"respond","text":"a,} ```json b"}', Respond("a,} ```json b")),
    ('{"action":"respond","output":{"n":1},"final":false}', Respond('{"n": 1}', final=False)),
    ('{"action":"finish","summary":"ok"}', Respond("ok")),
    ('Sure!\n```json\n{"action":"respond","message":"hi",}\n```', Respond("hi")),
    ("{'action': 'respond', 'text': 'two\nlines'}", Respond("two\nlines")),
    ('<think>{"action":"finish"}</think>{"action":"respond","text":"hi"}', Respond("hi")),
    ('With {"a": 1} in mind: {"action":"respond","text":"hi"}', Respond("hi")),
    ('{"action":"askUser","input":{"text":"Which?","choices":["a"]}}', AskUser("Which?", ("a",))),
    ('{"action":"callTool","name":"readFile","input":{"path":"b"},"path":"a"}', READ),
    ('{"action":"readFile","path":"a"}', READ),
    ('{"name":"readFile","arguments":{"path":"a"}}', READ),
    ('{"action":"call_tool","name":"listFiles"}', CallTool("listFiles", {})),
    (
        "Here:\n```python\nprint({'action': 1})\n```",
        CallTool("runPython", {"code": "print({'action': 1})\n"}),
    ),
    ('```python\nx\n```\n{"action":"respond","text":"It is 5"}', CallTool("runPython", {"code": "x\n"})),
    ('```python\ns = """\n```\n"""\n```', CallTool("runPython", {"code": 's = """\n```\n"""\n'})),
    (f'{{"action":"update_tool","name":"t"}}\n```python\n{RUN}```', UpdateTool("t", RUN)),
    (f'{{"action":"updateTool","input":{{"tool_name":"t","new_code":"""{RUN}"""}}}}', UpdateTool("t", RUN)),
    ('maybe {"action":"finish"}\n</think>\n{"action":"respond","text":"hi"}', Respond("hi")),
    ('{"action":"respond","text":"a\\n</think>"}', Respond("a\n</think>")),
    ('```python\n{"action":"respond","text":"hi"}\n```', Respond("hi")),
    ('{"action":"call_tool","name":"readFile","arguments":{"path":"a"}}', READ),
    ("1. Run:\n   ```python\n   x\n   ```", CallTool("runPython", {"code": "x\n"})),
    ("```python\nx\n```\nOutput:\n```python\n5", CallTool("runPython", {"code": "x\n"})),
    ('```python\nx\n```{"action":"respond","text":"5"}', CallTool("runPython", {"code": "x\n"})),
    ('{"action":"runPython","code":"print(1)"}\n```\n1\n```', CallTool("runPython", {"code": "print(1)"})),
    (
        json.dumps({"action": "update_tool", "name": "t", "code": RUN}) + "\n```python\nrun({})\n```",
        UpdateTool("t", RUN),
    ),
    ('{"action":"plan","steps":[{"title":"a","check":"b"}]}', MakePlan((Step("a", "b"),))),
]


@pytest.mark.parametrize(("reply", "action"), CASES)
def test_each_spelling_gives_its_action(reply, action):
    assert parse_reply(reply) == action


def test_a_tool_name_is_folded_and_listed_inputs_become_a_schema():
    given = {"name": "My_ToolX", "description": "d", "code": RUN, "inputs": ["a"]}
    spec = parse_reply(json.dumps({"action": "createTool", "input": given})).spec
    assert (spec.name, spec.input_schema["required"]) == ("my-tool-x", ["a"])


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
        parse_reply(reply)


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
            outcomes.add(type(parse_reply(text)))
        except BadReply:
            outcomes.add(BadReply)
    assert {BadReply, Respond, CallTool} <= outcomes


@pytest.mark.parametrize("seed", range(20))
def test_streamed_text_spells_the_answer_however_it_is_cut(seed):
    rng = random.Random(seed)
    text = "".join(rng.choices('ab "\\/\n\t{}`한😀u', k=60))
    reply = json.dumps({"action": "respond", "text": text}, ensure_ascii=bool(seed % 2))
    peek, size = Peek(), rng.randint(1, 7)
    pieces = [piece for at in range(0, len(reply), size) for _, piece in peek.feed(reply[at : at + size])]
    assert "".join(pieces) == text
