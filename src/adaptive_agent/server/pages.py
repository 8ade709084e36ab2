"""The page's files, and Markdown as a tree. No HTML is ever made from a model's text."""

from __future__ import annotations

import asyncio
from functools import cache
from importlib.resources import files
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode
from starlette.requests import Request
from starlette.responses import Response

from .access import Caller
from .errors import HttpError, bad_request, json_response, parse_json, read_body

_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' data:; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}
_LONGEST_MARKDOWN = 1 << 18


@cache
def _assets() -> dict[str, bytes]:
    return {entry.name: entry.read_bytes() for entry in (files(__package__) / "page").iterdir()}


async def asset(request: Request) -> Response:
    name = request.path_params.get("name", "index.html")
    if name not in _assets():
        raise HttpError(404, "not_found", "Not Found")
    return Response(_assets()[name], 200, _HEADERS, _TYPES.get(name.rpartition(".")[2]))


async def markdown(request: Request, caller: Caller) -> Response:
    match parse_json(await read_body(request, _LONGEST_MARKDOWN)):
        case {"text": str(text)}:
            return json_response({"nodes": await asyncio.to_thread(_tree, text)})
    raise bad_request('Send {"text": "..."}.')


def _tree(text: str) -> list[Any]:
    parser = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
    try:
        return _nodes(SyntaxTreeNode(parser.parse(text)))
    except RecursionError:
        return [{"tag": "pre", "children": [text]}]


def _nodes(parent: SyntaxTreeNode) -> list[Any]:
    """Each is a string, or `{"tag", "children"}` with perhaps `url`, `start` or `align`."""
    out: list[Any] = []
    for node in parent.children:
        if node.type == "text":
            out.append(node.content)
        elif node.type == "inline" or node.hidden:
            out += _nodes(node)
        elif node.type in ("em", "strong", "s") and _follows_digit(node):
            out += [node.markup, *_nodes(node), node.markup]
        elif node.type in ("fence", "code_block", "code_inline"):
            out.append({"tag": "code" if node.type == "code_inline" else "pre", "children": [node.content]})
        else:
            extras = {
                "url": node.attrs.get("href") or node.attrs.get("src"),
                "start": node.attrs.get("start"),
                "align": str(node.attrs.get("style", "")).partition(":")[2] or None,
            }
            given = {name: value for name, value in extras.items() if value is not None}
            out.append({"tag": node.tag, "children": _nodes(node), **given})
    return out


def _follows_digit(node: SyntaxTreeNode) -> bool:
    """Read as emphasis, 2*3*4 would show as 234."""
    before = node.previous_sibling
    return before is not None and before.type == "text" and before.content[-1:].isdigit()
