"""Edits a program by its syntax tree. Pure."""

import ast
import warnings
from collections.abc import Callable

_UNREADABLE = (SyntaxError, ValueError, RecursionError, MemoryError)


def parsed(code: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(code)
    except _UNREADABLE:
        return None


def edited(code: str, *edits: Callable[[ast.Module], None]) -> str:
    """Code that does not parse, or that no edit touches, comes back as it was written."""
    if not (tree := parsed(code)):
        return code
    try:
        before = ast.dump(tree)
        for edit in edits:
            edit(tree)
        return code if ast.dump(tree) == before else ast.unparse(ast.fix_missing_locations(tree))
    except _UNREADABLE:  # a tree may parse, and be too deep to walk
        return code


def called(node: ast.expr) -> str:
    function = node.func if isinstance(node, ast.Call) else None
    return getattr(function, "id", None) or getattr(function, "attr", "")
