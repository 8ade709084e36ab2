"""Makes a small model's use of `result` work as it was meant, which spares a call to say so. Pure."""

import ast
import re
import warnings

from ...tools.registry import syntax_error
from ...verify.values import UNNAMED

_CALL = re.compile(r"^ *result\(.*?\)$", re.MULTILINE | re.DOTALL)
# A name copied from the request together with the mark before it, and perhaps its brackets. Not in a string.
_MARKED = re.compile(r"""'[^']*'|"[^"]*"|(?<=[(,\s])[@$](\w+)(\[)?""")
_BRACKETED = "_bracketed_"  # stands before such brackets, so that the parser finds their end


def with_names(code: str) -> str:
    """A value that is given no name takes its variable's, and a variable called `result` gives way."""
    if syntax_error(code):
        unmarked = _CALL.sub(lambda call: _MARKED.sub(_as_keyword, call[0]), code)
        code = code if syntax_error(unmarked) else unmarked
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return code
    before = ast.dump(tree)
    tree.body = [one for one in tree.body if not _is_stand_in(one)]
    nodes = list(ast.walk(tree))
    calls = [one for one in nodes if isinstance(one, ast.Call) and getattr(one.func, "id", "") == "result"]
    if not calls or any(isinstance(one, ast.FunctionDef) and one.name == "result" for one in nodes):
        return code
    mappings = {
        getattr(one.targets[0], "id", "")
        for one in nodes
        if isinstance(one, ast.Assign) and _is_mapping(one.value)
    }
    for call in calls:
        _unbracket(call, code)
        bare = [one for one in call.args if not (_is_mapping(one) or getattr(one, "id", None) in mappings)]
        names = [getattr(one, "id", UNNAMED) for one in bare] + [one.arg for one in call.keywords]
        if len(set(names)) == len(names) and not any(isinstance(one, ast.Starred) for one in bare):
            call.args = [one for one in call.args if one not in bare]
            call.keywords[:0] = [ast.keyword(name, one) for name, one in zip(names, bare, strict=False)]
    called = [call.func for call in calls]
    for one in nodes if _is_plain_variable(nodes, code) else ():
        if isinstance(one, ast.Name) and one.id == "result" and one not in called:
            one.id = "result_"
    return code if ast.dump(tree) == before else ast.unparse(tree)


def _as_keyword(marked: re.Match[str]) -> str:
    return f"{marked[1]}={_BRACKETED}[" if marked[2] else marked[1] or marked[0]


def _unbracket(call: ast.Call, code: str) -> None:
    """`name[value]` means `name=value` if it was marked, or if the code has that name nowhere else."""
    for keyword in call.keywords:
        if isinstance(value := keyword.value, ast.Subscript) and getattr(value.value, "id", "") == _BRACKETED:
            keyword.value = value.slice
    for one in reversed(list(call.args)):
        if isinstance(one, ast.Subscript) and isinstance(one.value, ast.Name):
            name = one.value.id
            if len(re.findall(rf"\b{name}\b", code)) == 1:
                call.args.remove(one)
                call.keywords.insert(0, ast.keyword(name, one.slice))


def _is_stand_in(node: ast.stmt) -> bool:
    """Its own `result`, which would only print."""
    is_ours = isinstance(node, ast.FunctionDef) and node.name == "result"
    return is_ours and all(ast.unparse(one).startswith("print(") for one in getattr(node, "body", ()))


def _is_plain_variable(nodes: list[ast.AST], code: str) -> bool:
    """Whether `result` is bound and read only in ways that renaming can follow."""
    is_parameter = any(isinstance(one, ast.arg) and one.arg == "result" for one in nodes)
    return not (is_parameter or re.search(r"(?:@|\b(?:global|nonlocal|as)\b.*)result\b", code))


def _is_mapping(node: ast.expr) -> bool:
    maker = node.func if isinstance(node, ast.Call) else None
    name = getattr(maker, "id", None) or getattr(maker, "attr", None)
    return isinstance(node, ast.Dict | ast.DictComp) or name in ("dict", "to_dict")
