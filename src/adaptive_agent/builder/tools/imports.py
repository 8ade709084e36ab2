"""What a script's imports show before it runs: one that it forgot, and one that cannot work."""

import ast
import re
import warnings

from ...sandbox import can_import

_IMPORT = re.compile(r"(?:import|from) +([A-Za-z_]\w*)[\w., *]*(?:#.*)?", re.ASCII)
_USUAL = ("collections", "csv", "itertools", "json", "math", "os", "re", "statistics", "sys")


def unavailable_import(code: str) -> str | None:
    """Among the imports that open the code. Later ones may be guarded, or follow a change of `sys.path`."""
    for line in map(str.rstrip, code.splitlines()):
        if found := _IMPORT.fullmatch(line):
            if not can_import(found[1]):
                return found[1]
        elif line and not line.startswith("#"):
            break
    return None


def with_imports(code: str) -> str:
    """Supply the usual standard modules, which would otherwise cost a model call."""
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
