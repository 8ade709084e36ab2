"""The many spellings of each text action, brought to the one that the table of tools takes."""

from __future__ import annotations

import json
from typing import Any

from ...steps import BadReply, Call, Reply
from ...tools.table import canonical


def names_action(value: object) -> bool:
    return isinstance(value, dict) and ("action" in value or {"name", "arguments"} <= value.keys())


def to_reply(given: dict[str, Any], code: str | None = None) -> Reply:
    """`code` is the fenced block that came with the object, if any."""
    if "action" not in given:  # a native tool call, written out as text
        given = as_action(given["name"], given["arguments"])
    name = given["action"]
    if not isinstance(name, str) or not name:
        raise BadReply('"action" must be the name of an action.')
    inner = given["input"] if isinstance(given.get("input"), dict) else {}
    fields = {**inner, **given}
    match canonical(name):
        case "respond":
            text = _required(fields, "text", "output", "message", "summary")
            return Reply(text, final=fields.get("final") is not False)
        case "finish":
            return Reply(_text(fields, "summary", "text", "message", "output"))
        case "askuser":
            call = _question(fields)
        case "calltool":
            call = _call(given, code)
        case "createtool":
            call = Call("create_tool", _spec(fields, code))
        case "updatetool":
            call = Call(
                "update_tool", {"code": _code(fields, code), "name": _required(fields, "name", "tool_name")}
            )
        case "plan":
            steps = fields.get("steps")
            call = Call("plan", {"steps": list(map(_step, steps)) if isinstance(steps, list) else steps})
        case "stepdone":
            call = Call("step_done", {"step": fields.get("step")})
        case _:
            strays = {key: value for key, value in given.items() if key not in ("action", "input")}
            call = _named_call(name, inner or strays, code)
    return Reply(calls=(call,))


def as_action(name: object, arguments: object) -> dict[str, Any]:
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


def _question(fields: dict[str, Any]) -> Call:
    choices = fields.get("choices")
    listed = [str(choice) for choice in choices] if isinstance(choices, list) else []
    return Call("ask_user", {"question": _required(fields, "question", "text", "message"), "choices": listed})


def _call(given: dict[str, Any], code: str | None) -> Call:
    if given.keys() == {"action", "name", "arguments"} and isinstance(given["arguments"], dict):
        return _named_call(_required(given, "name"), given["arguments"], code)
    inner = given.get("input")
    if not isinstance(inner, dict | None):
        raise BadReply('"input" must be an object.')
    stray = {key: value for key, value in given.items() if key not in ("action", "name", "input")}
    return _named_call(_required(given, "name"), {**(inner or {}), **stray}, code)


def _named_call(name: str, arguments: dict[str, Any], code: str | None) -> Call:
    if canonical(name) == "askuser":
        return _question(arguments)
    if canonical(name) != "runpython":
        return Call("call_tool", {"name": name, "input": arguments})
    # A block with no call in it is what the model expects its code to print.
    is_output = "print(" in str(arguments.get("code")) and "(" not in (code or "")
    return Call(
        "runPython",
        {**arguments, "code": code} if code and not (is_output or arguments.get("file")) else arguments,
    )


def _spec(fields: dict[str, Any], code: str | None) -> dict[str, Any]:
    spec = {**fields, **fields["spec"]} if isinstance(fields.get("spec"), dict) else fields
    schema = spec.get("inputSchema") or spec.get("input_schema")
    if not schema and isinstance(names := spec.get("inputs"), list):
        properties = {str(name): {"type": "string"} for name in names}
        schema = {"type": "object", "properties": properties, "required": list(properties)}
    return {
        "code": _code(spec, code),
        "name": _required(spec, "name"),
        "description": _required(spec, "description"),
        "inputSchema": schema or None,
        "outputSchema": spec.get("outputSchema") or spec.get("output_schema") or None,
        "entrypoint": _text(spec, "entrypoint") or None,
    }


def _step(step: object) -> dict[str, str]:
    fields = step if isinstance(step, dict) else {"title": step}
    return {"title": _required(fields, "title", "step", "description"), "check": _required(fields, "check")}
