import argparse
import ast
from importlib import import_module
from typing import Literal, Protocol

import pytest
from msgspec import Struct, defstruct

import adaptive_agent

from . import surface
from .installs import ROOT


def test_nothing_public_has_broken():
    """To add new names to the snapshot, run: python -m tests.release.refresh"""
    before = surface.stored()
    assert {"adaptive_agent.Agent.run", "adaptive-agent run", "AGENT_MODEL", "POST /v1/chat"} <= before.keys()
    assert surface.breaks(before, surface.current()) == []


def test_type_checkers_see_the_names_that_python_does():
    stub = ast.parse((ROOT / "src/adaptive_agent/__init__.pyi").read_text()).body
    imports = [node for node in stub if isinstance(node, ast.ImportFrom)]
    homes = {alias.name: f"adaptive_agent.{node.module}" for node in imports for alias in node.names}
    (listed,) = (ast.literal_eval(node.value) for node in stub if isinstance(node, ast.Assign))
    assert sorted(homes) == sorted(listed) == adaptive_agent.__all__
    for name, home in homes.items():
        assert getattr(import_module(home), name) is getattr(adaptive_agent, name)


def changed(before, after):
    return surface.breaks(dict(surface.describe("it", before)), dict(surface.describe("it", after)))


async def now_async(a, b=1): ...


@pytest.mark.parametrize(
    ("after", "is_a_break"),
    [
        (lambda a, b=1, c=2, *, d=3: None, False),
        (lambda a=0, b=1: None, False),
        (lambda a: None, True),
        (lambda a, b: None, True),
        (lambda a, b=2: None, True),
        (lambda a, c=0, b=1: None, True),
        (lambda a, *, b=1: None, True),
        (lambda a, b=1, *, c: None, True),
        (lambda x, b=1: None, True),
        (now_async, True),
    ],
)
def test_a_signature_may_only_grow(after, is_a_break):
    assert bool(changed(lambda a, b=1: None, after)) == is_a_break


@pytest.mark.parametrize(
    ("fields", "options", "is_a_break"),
    [
        ([("kind", Literal["a", "b", "c"]), ("more", int, 0)], {}, False),
        ([("kind", Literal["a"])], {}, True),
        ([("kind", Literal["a", "b"]), ("more", int)], {}, True),
        ([("kind", Literal["a", "b"])], {"tag": "other"}, True),
        ([("kind", Literal["a", "b"])], {"rename": "upper"}, True),
    ],
)
def test_an_event_may_only_grow(fields, options, is_a_break):
    class Before(Struct, tag="it"):
        kind: Literal["a", "b"]

    after = defstruct("After", fields, module=__name__, **{"tag": "it"} | options)
    assert bool(changed(Before, after)) == is_a_break


def test_a_limit_may_get_another_default_but_must_keep_one():
    assert (
        changed(lambda max_tokens=1, temperature=0: None, lambda max_tokens=None, temperature=(): None) == []
    )
    assert changed(lambda timeout=1: None, lambda timeout: None) == ["it: now `requires timeout`"]
    assert (
        surface.breaks({"AGENT_MAX_ITERATIONS": ["default 20"]}, {"AGENT_MAX_ITERATIONS": ["default 9"]})
        == []
    )
    assert surface.breaks({"AGENT_VERIFY": ["default full"]}, {"AGENT_VERIFY": ["default checks"]})


def test_a_protocol_that_users_implement_may_not_grow():
    class Before(Protocol):
        def run(self): ...

    class After(Before, Protocol):
        def stop(self): ...

    assert changed(Before, After) == ["it: now `requires stop`"]


def test_a_flag_may_be_added_but_not_removed():
    parser = argparse.ArgumentParser()
    without = dict(surface.flags("it", parser))
    parser.add_argument("--yes", action="store_true")
    with_flag = dict(surface.flags("it", parser))
    assert surface.breaks(without, with_flag) == []
    assert surface.breaks(with_flag, without) == ["it: lost `takes --yes`"]
    assert surface.breaks(with_flag, {}) == ["it is gone"]
