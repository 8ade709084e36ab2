"""The one table of built-in tools. It gives the schemas, the text prompt's list, and each call's type.

A class's docstring is what the model is told of the tool.
"""

import inspect
from collections.abc import Container
from functools import cache
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from ...models.protocol import ToolSchema
from ..steps import BadReply, Call

MOST_READ = 1 << 20
_Text = Annotated[str, Meta(pattern=r"\S")]
_Count = Annotated[int, Meta(ge=1)]


class RunPython(Struct):
    """Run Python in the workspace: `code`, or the script in `file`. No variable survives between runs.
    Writes are staged, and later runs see them. With `fresh`, all that is staged is dropped first, so that a
    corrected edit is not made on top of the earlier one."""

    code: str = ""
    fresh: bool = False
    file: str = ""
    args: list[str | int | float] = []
    stdin: str = ""


class ListFiles(Struct):
    """List a folder, with sizes."""

    path: str = "."
    recursive: bool = False
    glob: str = ""


class ProfileFile(Struct):
    """Describe any file: sheets, columns, types, ranges, missing values, duplicates and oddities."""

    path: str


class ReadFile(Struct, rename="camel"):
    """Read a text, PDF or Word file, from the character `offset`, or look at a picture."""

    path: str
    offset: Annotated[int, Meta(ge=0)] = 0
    max_bytes: _Count = MOST_READ


class WriteFile(Struct):
    """Stage a text file. Anything with data or figures in it is better written by code."""

    path: str
    content: str
    mode: Literal["overwrite", "append"] = "overwrite"


class SearchDocs(Struct):
    """Find passages in the workspace's text, PDF and Word files, and in the host's documentation."""

    query: str
    limit: _Count = 5


class ListTools(Struct):
    """Find saved skills and other tools to run with call_tool."""

    query: str = ""


class AskUser(Struct):
    """Ask the user, where the data cannot settle a choice that changes the result."""

    question: _Text
    choices: list[str] = []


class CreateTool(Struct, rename="camel"):
    """Define a tool, with a name such as clean-orders, for a job that will be repeated. `code` has
    `def run(input)`, takes paths and settings from that dict, and returns a dict of its findings. Then run it
    with call_tool: once it has worked, the user is offered to save it as a skill."""

    name: _Text
    description: _Text
    code: _Text
    input_schema: dict[str, Any] = {}
    output_schema: dict[str, Any] = {}
    entrypoint: str = "run"


class UpdateTool(Struct):
    """Replace the code of a tool or a saved skill."""

    name: _Text
    code: _Text


class CallTool(Struct):
    """Run a tool that you made or a saved skill. `fresh` is as for runPython."""

    name: _Text
    input: dict[str, Any] = {}
    fresh: bool = False


class PlannedStep(Struct):
    title: _Text
    check: _Text


class MakePlan(Struct):
    """Lay out or revise the steps of a long job, each with how it is checked. Most jobs need no plan."""

    steps: Annotated[list[PlannedStep], Meta(min_length=1, max_length=30)]


class FinishStep(Struct):
    """Close the step in hand, once its check passes."""

    step: Annotated[int, Meta(ge=0)] = 0


Action = RunPython | ListFiles | ProfileFile | ReadFile | WriteFile | SearchDocs | ListTools | CallTool
Move = Action | AskUser | CreateTool | UpdateTool | MakePlan | FinishStep

TOOLS: dict[str, type[Move]] = {
    "runPython": RunPython,
    "listFiles": ListFiles,
    "profileFile": ProfileFile,
    "readFile": ReadFile,
    "writeFile": WriteFile,
    "searchDocs": SearchDocs,
    "listTools": ListTools,
    "ask_user": AskUser,
    "create_tool": CreateTool,
    "update_tool": UpdateTool,
    "call_tool": CallTool,
    "plan": MakePlan,
    "step_done": FinishStep,
}
NAMES = {kind: name for name, kind in TOOLS.items()}


def canonical(name: str) -> str:
    """One spelling for create_tool, createTool and create-tool."""
    return name.lower().replace("_", "").replace("-", "")


def built_in(name: str) -> str | None:
    """The proper spelling, if `name` is a built-in tool's."""
    return next((known for known in TOOLS if canonical(known) == canonical(name)), None)


def is_reserved(name: str) -> bool:
    """No other tool may take it. The rest of the table gives way to a host's tool or a skill of its name."""
    return TOOLS.get(built_in(name) or "") in (
        RunPython,
        ListFiles,
        ReadFile,
        WriteFile,
        SearchDocs,
        ListTools,
    )


def typed(call: Call, hosts: Container[str] = ()) -> Move:
    """A name that is not in the table is another tool's, to be called."""
    if call.fault:
        raise BadReply(f"The arguments could not be read: {call.fault}")
    if not (name := built_in(call.name)) or (call.id and call.name in hosts):
        return CallTool(call.name, call.input)
    given = {key: value for key, value in call.input.items() if value is not None}
    try:
        move = msgspec.convert(given, TOOLS[name], strict=False)
    except msgspec.ValidationError as error:
        raise BadReply(f"The input does not fit {name}: {error}") from None
    if isinstance(move, CallTool) and move.name not in hosts:
        is_ours = is_reserved(move.name) or move.name in ("profileFile", "ask_user", "askUser")
        return typed(Call(move.name, move.input)) if is_ours else move
    return move


@cache
def schemas() -> tuple[ToolSchema, ...]:
    return tuple(
        ToolSchema(name, " ".join((inspect.getdoc(kind) or "").split()), _schema(kind))
        for name, kind in TOOLS.items()
    )


def signatures() -> str:
    """The tools that a text action calls by name, each with the input that matters."""

    def inputs(kind: type[Struct]) -> str:
        fields = msgspec.structs.fields(kind)
        return ",".join([one.name for one in fields if one.required] or [fields[0].name])

    listed = (ListFiles, ProfileFile, ReadFile, WriteFile, SearchDocs, ListTools)
    return ", ".join(f"{NAMES[kind]}({inputs(kind)})" for kind in listed)


def _schema(kind: type) -> dict[str, Any]:
    """With no references and no patterns, which some servers refuse."""
    definitions = msgspec.json.schema(kind)["$defs"]

    def plain(node: dict[str, Any]) -> dict[str, Any]:
        node = definitions[node["$ref"].rpartition("/")[2]] if "$ref" in node else node
        kept = {key: value for key, value in node.items() if key in ("type", "enum", "required")}
        if "properties" in node:
            kept["properties"] = {name: plain(field) for name, field in node["properties"].items()}
        if "items" in node:
            kept["items"] = plain(node["items"])
        return {"type": "string"} | kept

    return plain(definitions[kind.__name__])
