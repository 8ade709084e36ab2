"""Supplies a standard import that code uses and forgot, which would otherwise cost a model call."""

import ast
import warnings

_USUAL = ("collections", "csv", "itertools", "json", "math", "os", "re", "statistics", "sys")


def with_imports(code: str) -> str:
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes = list(ast.walk(ast.parse(code)))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return code
    used = {
        node.value.id
        for node in nodes
        if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name)
    }
    bound = {name for node in nodes if (name := _binds(node))}
    if "*" in bound or any(
        isinstance(node, ast.ImportFrom) and node.module == "__future__" for node in nodes
    ):
        return code
    return "".join(f"import {name}\n" for name in _USUAL if name in used - bound) + code


def _binds(node: ast.AST) -> str | None:
    match node:
        case ast.Name(ctx=ast.Store()):
            return node.id
        case ast.alias():
            return node.asname or node.name.partition(".")[0]
        case ast.arg():
            return node.arg
    return getattr(node, "name", None)
