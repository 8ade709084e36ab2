"""The page's files, and Markdown as a tree. No HTML is ever made from a model's text."""

from __future__ import annotations

import asyncio
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.resources import files
from typing import Any
from urllib.parse import unquote

from markdown_it.tree import SyntaxTreeNode
from starlette.requests import Request
from starlette.responses import Response

from ..core.markdown import hides, parse
from .access import Caller
from .bodies import parse_json, read_body
from .errors import HttpError, bad_request, json_response

_TYPES = {
    "html": "text/html",
    "css": "text/css",
    "csv": "text/csv",
    "js": "text/javascript",
    "svg": "image/svg+xml",
}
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
    """Read a text as Markdown, and give it as a tree."""
    match parse_json(await read_body(request, _LONGEST_MARKDOWN)):
        case {"text": str(text)}:
            return json_response({"nodes": await asyncio.to_thread(_tree, text)})
    raise bad_request('Send {"text": "..."}.')


def _tree(text: str) -> list[Any]:
    """The text as it stands, if its Markdown would leave any of it out."""
    with suppress(RecursionError):
        nodes = _nodes(SyntaxTreeNode(tokens := parse(text, also=("image", "strikethrough"))))
        if not hides(text, tokens, "".join(_shown(nodes))):
            return nodes
    return [{"tag": "pre", "children": [text]}] if text.strip() else []


def _nodes(parent: SyntaxTreeNode) -> list[Any]:
    """Each is a string, or `{"tag", "children"}` with perhaps `url`, `start`, `marker` or `align`."""
    out: list[Any] = []
    for node in parent.children:
        if node.type == "text":
            out.append(node.content)
        elif node.type == "inline" or node.hidden:
            out += _nodes(node)
        elif node.type in ("fence", "code_block", "code_inline"):
            out.append({"tag": "code" if node.type == "code_inline" else "pre", "children": [node.content]})
        else:
            children = _nodes(node)
            extras = {
                "url": node.attrs.get("href") or node.attrs.get("src"),
                "start": node.attrs.get("start"),
                "marker": _marker(node, children) if node.type == "list_item" else None,
                "align": str(node.attrs.get("style", "")).partition(":")[2] or None,
            }
            given = {name: value for name, value in extras.items() if value is not None}
            out.append({"tag": node.tag, "children": children, **given})
    return out


def _marker(item: SyntaxTreeNode, children: list[Any]) -> str | None:
    """As written, where what looks like a list may be a figure: "2024." or "- 200"."""
    signs = item.markup in "+-" and next(_shown(children), "")[:1].isdigit()
    return f"{item.info}{item.markup}" if item.info or signs else None


def _shown(nodes: list[Any]) -> Iterator[str]:
    for node in nodes:
        if isinstance(node, str):
            yield node
        else:
            url = node.get("url", "")
            yield from filter(None, (node.get("marker"), *_shown(node["children"]), url, unquote(url)))
