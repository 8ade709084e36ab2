"""The public surface as short facts, each under its owner. Losing a fact is a break, and gaining one is not.

A fact that begins with "requires" works the other way round: callers break when an owner gains one.
The default of a limit, a timeout or a sampling setting may change.
"""

import argparse
import inspect
import re
import sys
import typing
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name

import msgspec

import adaptive_agent
from adaptive_agent import cli
from adaptive_agent.cli import settings
from adaptive_agent.cli.exits import Exit
from adaptive_agent.server import create_app
from adaptive_agent.testing import ScriptedDriver

from .exports import EXPORTS, INTERNAL

SNAPSHOT = Path(__file__).with_name("surface.txt")
MADE_ONLY_BY_US = ("App", "Run", "Stage", "Turn")
TUNABLE = r"(.*_)?(timeout(_sec)?|temperature|threshold|retries|context_window)|(agent_)?max_\w+"


def current():
    return dict([*_python(), *_commands(), *_settings(), *_routes()])


def stored():
    lines = (line.partition(" :: ") for line in SNAPSHOT.read_text(encoding="utf-8").splitlines())
    return {owner: facts.split("; ") for owner, _, facts in lines}


def store(surface):
    lines = (f"{owner} :: {'; '.join(surface[owner])}\n" for owner in sorted(surface))
    SNAPSHOT.write_text("".join(lines), encoding="utf-8")


def breaks(before, after):
    found = [f"{owner} is gone" for owner in before if owner not in after]
    for owner in before.keys() & after.keys():
        for fact in set(before[owner]) ^ set(after[owner]):
            if _is_tunable_default(owner, fact):
                continue
            if fact.startswith("requires") == (fact in after[owner]):
                found.append(f"{owner}: {'now' if fact in after[owner] else 'lost'} `{fact}`")
    return sorted(found)


def _is_tunable_default(owner, fact):
    """Losing the default altogether still shows, as a new "requires"."""
    default = re.fullmatch(r"default .*|(\w+)(?:=.*| optional)", fact)
    return bool(default and re.fullmatch(TUNABLE, (default[1] or owner).lower()))


def _python():
    for name in adaptive_agent.__all__:
        yield from describe(f"adaptive_agent.{name}", getattr(adaptive_agent, name))
    for module, names in EXPORTS.items():
        for name, methods in names.items():
            owner = f"adaptive_agent.{module}.{name}"
            found = dict(describe(owner, resolve_name(owner)))
            for one in (owner, *(f"{owner}.{method}" for method in methods.split())):
                yield one, found[one]


def describe(owner, value):
    if inspect.isclass(value):
        yield from _class(owner, value)
    elif inspect.isfunction(value):
        yield owner, _function(value)
    else:
        yield owner, ["exists", *(f"allows {choice}" for choice in _choices(value))]


def _class(owner, cls):
    ours = [base for base in cls.__mro__ if base.__module__.partition(".")[0] == cls.__module__.split(".")[0]]
    facts = ["class", *(f"is {b.__name__}" for b in ours[1:] if b.__name__ in adaptive_agent.__all__)]
    members = {name: member for base in reversed(ours) for name, member in vars(base).items()}
    hints = {name: hint for base in ours for name, hint in _hints(base).items()}
    if typing.Protocol in cls.__bases__:
        facts += [f"requires {name}" for name in sorted({*members, *hints}) if not name.startswith("_")]
    elif typing.is_typeddict(cls):
        facts += [f"requires {name}" for name in sorted(cls.__required_keys__)]
    elif cls.__name__ not in MADE_ONLY_BY_US and ("__init__" in members or issubclass(cls, msgspec.Struct)):
        facts += _parameters(cls, _hints(cls.__init__) if "__init__" in members else {})
    if issubclass(cls, msgspec.Struct):
        facts += [f"tag {cls.__struct_config__.tag}"] if cls.__struct_config__.tag else []
        facts.extend(f"JSON {key}" for key in cls.__struct_encode_fields__)
    assigned = re.findall(r"\bself\.([a-z]\w*)(?=(?:, self\.\w+)*(?:: [^=\n]+)? = )", _source(ours))
    methods = {name: member for name, member in members.items() if inspect.isroutine(member)}
    names = {*hints, *assigned, *members} - methods.keys()
    facts += [f"has {name}" for name in sorted(names) if not name.startswith("_")]
    facts += [f"has {name}" for name in ("__aenter__", "__aiter__", "__enter__") if name in members]
    facts += [f"{name} allows {choice}" for name in hints for choice in _choices(hints[name])]
    yield owner, list(dict.fromkeys(facts))
    for name in methods:
        if not name.startswith("_") and name not in INTERNAL:
            yield f"{owner}.{name}", _function(getattr(cls, name))


def _source(classes):
    return "".join(inspect.getsource(cls.__init__) for cls in classes if _has_written_init(cls))


def _has_written_init(cls):
    init = vars(cls).get("__init__")
    return inspect.isfunction(init) and init.__code__.co_filename == inspect.getfile(cls)


def _function(function):
    kind = "async" if inspect.iscoroutinefunction(function) else "function"
    return [kind, *_parameters(function, _hints(function))]


def _parameters(function, hints):
    parameters = [one for one in inspect.signature(function).parameters.values() if one.name != "self"]
    for place, one in enumerate(parameters):
        if one.kind in (one.VAR_POSITIONAL, one.VAR_KEYWORD):
            yield f"takes {'*' if one.kind == one.VAR_POSITIONAL else '**'}"
            continue
        yield f"takes {one.name}"
        if one.kind != one.KEYWORD_ONLY:
            yield f"{one.name} at {place}"
        if one.default is one.empty:
            yield f"requires {one.name}"
        elif isinstance(one.default, str | int | float | None):
            yield f"{one.name}={one.default!r}"
        else:
            yield f"{one.name} optional"
        yield from (f"{one.name} allows {choice}" for choice in _choices(hints.get(one.name)))


def _hints(thing):
    """None for a hint that names what only type checkers import."""
    hints = {}
    for name, hint in inspect.get_annotations(thing).items():
        hints[name], text = None, getattr(hint, "__forward_arg__", hint)
        with suppress(NameError):
            hints[name] = eval(text, vars(sys.modules[thing.__module__])) if isinstance(text, str) else hint
    return hints


def _choices(hint):
    if typing.get_origin(hint) is typing.Literal:
        return list(typing.get_args(hint))
    return [choice for part in typing.get_args(hint) for choice in _choices(part)]


def _commands():
    for name in cli.COMMANDS:
        import_module(f"adaptive_agent.cli.{name}").configure(parser := argparse.ArgumentParser())
        yield from flags(f"adaptive-agent {name}", parser)
    yield "exit codes", [f"{code.name}={code.value}" for code in Exit]


def flags(owner, parser):
    facts, places = ["command"], 0
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, below in action.choices.items():
                yield from flags(f"{owner} {name}", below)
        elif not isinstance(action, argparse._HelpAction):
            places += not action.option_strings
            for name in action.option_strings or [f"argument {places}"]:
                facts.append(f"takes {name}{' VALUE' if action.option_strings and action.nargs != 0 else ''}")
                facts += [f"requires {name}"] if action.required and action.nargs != "*" else []
                facts += [f"{name}={action.default}"] if action.default and action.nargs != 0 else []
                facts += [f"{name} allows {choice}" for choice in action.choices or ()]
    yield owner, facts


def _settings():
    defaults, hints = settings.load_settings({}, Path("/")), _hints(settings.Settings)
    for variable in settings.VARIABLES:
        default = getattr(defaults, field := variable.removeprefix("AGENT_").lower())
        choices = settings.PROVIDERS if field == "provider" else _choices(hints[field])
        shown = default.relative_to(Path.cwd()) if isinstance(default, Path) else default
        yield variable, [f"default {shown}", *(f"allows {choice}" for choice in choices)]
    keys = settings.PROVIDER_KEYS
    for variable in keys.values():
        yield variable, [f"key of {provider}" for provider in keys if keys[provider] == variable]


def _routes():
    for route in create_app(adaptive_agent.Agent(ScriptedDriver([])), files=True)._inner.routes:
        for method in route.methods - {"HEAD"}:
            yield f"{method} {re.sub(r'{.*?}', '{}', route.path)}", ["route"]
