"""Makes a small model's use of `result` work as it was meant, which spares a call to say so. Pure."""

import ast
import re

from ...tools.registry import syntax_error
from ...verify.values import UNNAMED
from .syntax import called, edited

_CALL = re.compile(r"^ *result\(.*?\)$", re.MULTILINE | re.DOTALL)
# A name copied from the request together with the mark before it, and perhaps its brackets. Not in a string.
_MARKED = re.compile(r"""'[^']*'|"[^"]*"|(?<=[(,\s])[@$](\w+)(\[)?""")
_FIELD = re.compile(r"(?<==)[{<]([^{}<>]+?):(,?\.\d+f)[}>]")
_BRACKETED = "_bracketed_"  # stands before such brackets, so that the parser finds their end


def with_names(code: str) -> str:
    """A value that is given no name takes its variable's, and a variable called `result` gives way."""
    if syntax_error(code):
        unmarked = _CALL.sub(lambda call: _as_python(call[0]), code)
        code = code if syntax_error(unmarked) else unmarked
    return edited(code, lambda tree: _name_values(tree, code))


def _name_values(tree: ast.Module, code: str) -> None:
    body = [one for one in tree.body if not _is_stand_in(one)]
    nodes = [node for one in body for node in ast.walk(one)]
    calls = [one for one in nodes if isinstance(one, ast.Call) and getattr(one.func, "id", "") == "result"]
    if not calls or any(isinstance(one, ast.FunctionDef) and one.name == "result" for one in nodes):
        return
    tree.body = body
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
    callees = [call.func for call in calls]
    for one in nodes if _is_plain_variable(nodes, code) else ():
        if isinstance(one, ast.Name) and one.id == "result" and one not in callees:
            one.id = "result_"


def _as_python(call: str) -> str:
    """A call that is spelled as the answer is to be."""
    return _MARKED.sub(_as_keyword, _FIELD.sub(r"format(\1, '\2')", call).replace(";", ","))


def _as_keyword(marked: re.Match[str]) -> str:
    return f"{marked[1]}={_BRACKETED}[" if marked[2] else marked[1] or marked[0]


def _unbracket(call: ast.Call, code: str) -> None:
    """`name[value]` means `name=value` if it was marked, or if the code has that name nowhere else."""
    for keyword in call.keywords:
        match keyword.value:
            case ast.Subscript(ast.Name(mark), inner) if mark == _BRACKETED:
                keyword.value = _word_or_variable(inner, code)
            case ast.Set([inner]):  # the braces of a template
                keyword.value = inner
    for one in reversed(list(call.args)):
        if isinstance(one, ast.Subscript) and isinstance(one.value, ast.Name):
            name = one.value.id
            if len(re.findall(rf"\b{name}\b", code)) == 1:
                call.args.remove(one)
                call.keywords.insert(0, ast.keyword(name, one.slice))


def _word_or_variable(node: ast.expr, code: str) -> ast.expr:
    """A name that stands nowhere but in brackets was meant as text."""
    if isinstance(node, ast.Name) and not re.search(rf"(?<!\[)\b{node.id}\b", code):
        return ast.Constant(node.id)
    return node


def _is_stand_in(node: ast.stmt) -> bool:
    """Its own `result`, which would only print."""
    is_ours = isinstance(node, ast.FunctionDef) and node.name == "result"
    return is_ours and all(ast.unparse(one).startswith("print(") for one in getattr(node, "body", ()))


def _is_plain_variable(nodes: list[ast.AST], code: str) -> bool:
    """Whether `result` is bound and read only in ways that renaming can follow."""
    is_parameter = any(isinstance(one, ast.arg) and one.arg == "result" for one in nodes)
    return not (is_parameter or re.search(r"(?:@|\b(?:global|nonlocal|as)\b.*)result\b", code))


def _is_mapping(node: ast.expr) -> bool:
    return isinstance(node, ast.Dict | ast.DictComp) or called(node) in ("dict", "to_dict")
