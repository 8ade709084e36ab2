"""The model's actions, and the many spellings that mean each one."""

from __future__ import annotations

import json
from typing import Any

from msgspec import Struct

from ..core.decisions import Step
from ..skills.spec import ToolSpec, fold_name

MAX_STEPS = 30


class BadReply(ValueError):
    """The message tells the model what to put right."""


class Respond(Struct, frozen=True):
    text: str
    final: bool = True


class AskUser(Struct, frozen=True):
    question: str
    choices: tuple[str, ...] = ()


class CallTool(Struct, frozen=True):
    name: str
    input: dict[str, Any]


class CreateTool(Struct, frozen=True):
    spec: ToolSpec


class UpdateTool(Struct, frozen=True):
    name: str
    code: str


class MakePlan(Struct, frozen=True):
    steps: tuple[Step, ...]


class FinishStep(Struct, frozen=True):
    number: int | None  # None: the one in hand


Action = Respond | AskUser | CallTool | CreateTool | UpdateTool | MakePlan | FinishStep

ACTION_NAMES: dict[type, str] = {
    Respond: "respond",
    AskUser: "ask_user",
    CallTool: "call_tool",
    CreateTool: "create_tool",
    UpdateTool: "update_tool",
    MakePlan: "plan",
    FinishStep: "step_done",
}


def canonical(name: str) -> str:
    """One spelling for create_tool, createTool and create-tool."""
    return name.lower().replace("_", "").replace("-", "")


def names_action(value: object) -> bool:
    return isinstance(value, dict) and ("action" in value or {"name", "arguments"} <= value.keys())


def to_action(given: dict[str, Any], code: str | None = None) -> Action:
    """`code` is the fenced block that came with the object, if any."""
    if "action" not in given:  # a native tool call, written out as text
        given = native_call(given["name"], given["arguments"])
    name = given["action"]
    if not isinstance(name, str) or not name:
        raise BadReply('"action" must be the name of an action.')
    inner = given["input"] if isinstance(given.get("input"), dict) else {}
    fields = {**inner, **given}
    match canonical(name):
        case "respond":
            return _respond(fields)
        case "finish":
            return Respond(_text(fields, "summary", "text", "message", "output"))
        case "askuser":
            return _question(fields)
        case "calltool":
            return _call(given, code)
        case "createtool":
            return CreateTool(_spec(fields, code))
        case "updatetool":
            return UpdateTool(_required(fields, "name", "tool_name"), _code(fields, code))
        case "plan":
            return _plan(fields.get("steps"))
        case "stepdone":
            return _step_done(fields.get("step"))
    arguments = inner or {key: value for key, value in given.items() if key not in ("action", "input")}
    return _named_call(name, arguments, code)


def native_call(name: object, arguments: object) -> dict[str, Any]:
    """A provider's tool call as the action of that name."""
    if isinstance(arguments, str):
        try:
            arguments = json.loads(arguments)
        except ValueError:
            arguments = None
    if not isinstance(arguments, dict):
        raise BadReply('"arguments" must be an object.')
    if canonical(str(name)) == "calltool":
        return {**arguments, "action": name}
    return {"action": name, "input": arguments}


def _text(fields: dict[str, Any], *keys: str) -> str:
    for key in keys:
        if (value := fields.get(key)) not in (None, ""):
            return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return ""


def _required(fields: dict[str, Any], *keys: str) -> str:
    if not (text := _text(fields, *keys)).strip():
        raise BadReply(f'The action needs "{keys[0]}".')
    return text


def _code(fields: dict[str, Any], fenced: str | None) -> str:
    inline = fields.get("code") or fields.get("new_code")
    # After a whole function in the JSON, a block with none is only an example of its use.
    is_example = "def " in str(inline) and "def " not in (fenced or "")
    code = inline if is_example else fenced or inline
    if not isinstance(code, str) or not code.strip():
        raise BadReply("The action needs its code, in a ```python block after the JSON.")
    return code


def _respond(fields: dict[str, Any]) -> Respond:
    return Respond(
        _required(fields, "text", "output", "message", "summary"), fields.get("final") is not False
    )


def _question(fields: dict[str, Any]) -> AskUser:
    choices = fields.get("choices")
    listed = tuple(str(choice) for choice in choices) if isinstance(choices, list) else ()
    return AskUser(_required(fields, "question", "text", "message"), listed)


def _call(given: dict[str, Any], code: str | None) -> Action:
    if given.keys() == {"action", "name", "arguments"} and isinstance(given["arguments"], dict):
        return _named_call(_required(given, "name"), given["arguments"], code)
    inner = given.get("input")
    if not isinstance(inner, dict | None):
        raise BadReply('"input" must be an object.')
    stray = {key: value for key, value in given.items() if key not in ("action", "name", "input")}
    return _named_call(_required(given, "name"), {**(inner or {}), **stray}, code)


def _named_call(name: str, arguments: dict[str, Any], code: str | None) -> Action:
    if canonical(name) == "askuser":
        return _question(arguments)
    if canonical(name) == "runpython" and code and not arguments.get("file"):
        inline = str(arguments.get("code"))
        is_output = "print(" in inline and "(" not in code  # what the model expects its code to print
        arguments = arguments if is_output else {**arguments, "code": code}
    return CallTool(name, arguments)


def _spec(fields: dict[str, Any], code: str | None) -> ToolSpec:
    spec = {**fields, **fields["spec"]} if isinstance(fields.get("spec"), dict) else fields
    schema = spec.get("inputSchema") or spec.get("input_schema")
    if not schema and isinstance(names := spec.get("inputs"), list):
        properties = {str(name): {"type": "string"} for name in names}
        schema = {"type": "object", "properties": properties, "required": list(properties)}
    output_schema = spec.get("outputSchema") or spec.get("output_schema") or None
    if not isinstance(schema, dict | None) or not isinstance(output_schema, dict | None):
        raise BadReply("A schema must be a JSON Schema object.")
    return ToolSpec(
        name=fold_name(_required(spec, "name")),
        description=_required(spec, "description"),
        code=_code(spec, code),
        input_schema=schema or {"type": "object"},
        output_schema=output_schema,
        entrypoint=_text(spec, "entrypoint") or "run",
    )


def _plan(steps: object) -> MakePlan:
    if not isinstance(steps, list) or not 0 < len(steps) <= MAX_STEPS:
        raise BadReply(f'A plan needs "steps": 1 to {MAX_STEPS} objects, each with "title" and "check".')
    described = [step if isinstance(step, dict) else {"title": step} for step in steps]
    return MakePlan(
        tuple(
            Step(_required(step, "title", "step", "description"), _required(step, "check"))
            for step in described
        )
    )


def _step_done(number: object) -> FinishStep:
    if number is None:
        return FinishStep(None)
    if not str(number).isdecimal() or len(str(number)) > 3:
        raise BadReply('"step" must be the number of a step.')
    return FinishStep(int(str(number)))
