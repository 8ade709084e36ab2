"""Brings up to date the pandas, NumPy and scikit-learn that a small model learned. Pure.

Each rewriting keeps what the code meant under the old library, and runs on every version that we support.
"""

import ast

from .syntax import called

_RENAMED = {"applymap": "map", "iteritems": "items"}
_RENAMED_IN_NUMPY = {"NaN": "nan", "NAN": "nan", "Inf": "inf", "float": "float64", "int": "int64"}
_REPLACES_CELLS = {"bfill", "clip", "ffill", "fillna", "interpolate", "mask", "replace", "where"}
_SKIPPED_TEXT = {"corr", "cov", "kurt", "mean", "median", "skew", "std", "var"}
_READERS = {"read_frame", "read_csv", "read_excel"}


def modernise(tree: ast.AST) -> None:
    _Rewriter(tree).visit(tree)


class _Rewriter(ast.NodeTransformer):
    def __init__(self, tree: ast.AST) -> None:
        self._tables = {
            getattr(one.targets[0], "id", None)
            for one in ast.walk(tree)
            if isinstance(one, ast.Assign) and called(one.value) in _READERS
        } - {None}

    def visit_Expr(self, node: ast.Expr) -> ast.stmt:
        """`df[name].fillna(0, inplace=True)` now changes only a copy."""
        self.generic_visit(node)
        match node.value:
            case ast.Call(ast.Attribute(ast.Subscript(ast.Name() as table, key), method)) as call:
                if method in _REPLACES_CELLS and _take(call, "inplace", True):
                    return ast.Assign([ast.Subscript(table, key, ast.Store())], call)
        return node

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        self.generic_visit(node)
        renamed = _RENAMED_IN_NUMPY if getattr(node.value, "id", "") == "np" else _RENAMED
        node.attr = renamed.get(node.attr, node.attr)
        return node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        match called(node), node.func:
            case "mean_squared_error", _ if _take(node, "squared", False):
                return ast.BinOp(node, ast.Pow(), ast.Constant(0.5))
            case "OneHotEncoder", _ if _take(node, "sparse", False):
                node.keywords.append(ast.keyword("sparse_output", ast.Constant(False)))
            case "fillna", ast.Attribute() as method:
                method.attr = next(
                    (way for way in ("ffill", "bfill") if _take(node, "method", way)), "fillna"
                )
            case name, ast.Attribute(ast.Name(table)) if name in _SKIPPED_TEXT and table in self._tables:
                if not node.args and all(one.arg == "method" for one in node.keywords):
                    node.keywords.append(ast.keyword("numeric_only", ast.Constant(True)))
        return node


def _take(call: ast.Call, name: str, value: object) -> bool:
    """Removes the argument, if the call has it with this value."""
    given = [one for one in call.keywords if one.arg == name and ast.unparse(one.value) == repr(value)]
    call.keywords = [one for one in call.keywords if one not in given]
    return bool(given)
