"""Mends the two misuses of scipy.stats that give a small model a wrong figure and no error. Pure."""

import ast
import re

from .syntax import called

# Each gives its statistic and then its p-value.
_TESTS = {"f_oneway", "kendalltau", "kruskal", "kstest", "levene", "mannwhitneyu", "normaltest", "pearsonr"}
_TESTS |= {"shapiro", "spearmanr", "ttest_1samp", "ttest_ind", "ttest_rel"}
_CAN_SKIP_GAPS = (_TESTS - {"pearsonr"}) | {"iqr", "kurtosis", "skew", "zscore"}
_WHOLE_PAIRS = "pd.DataFrame(np.column_stack([{}, {}])).dropna().to_numpy(float).T"
_P_VALUE = re.compile(r"(?:\w+_)?p_?val(?:ue)?(?:_\w+)?", re.IGNORECASE)


def mend(tree: ast.AST) -> None:
    nodes = list(ast.walk(tree))
    own = {one.name for one in nodes if isinstance(one, ast.FunctionDef)}
    drops_gaps = any(isinstance(one, ast.Attribute) and one.attr == "dropna" for one in nodes)
    for node in nodes:
        match node:
            case ast.Call(keywords=keywords) if _from_scipy(node, own) in _CAN_SKIP_GAPS:
                # pandas skips a missing cell. Here it would make each figure NaN, and each comparison false.
                if all(one.arg not in ("nan_policy", None) for one in keywords):
                    keywords.append(ast.keyword("nan_policy", ast.Constant("omit")))
            case ast.Call(args=[x, y]) if _from_scipy(node, own) == "pearsonr" and not drops_gaps:
                pairs = _WHOLE_PAIRS.format(ast.unparse(x), ast.unparse(y))
                node.args = [ast.Starred(ast.parse(pairs, mode="eval").body)]
            case ast.Assign([target], ast.Subscript(test, ast.Constant(0)) as item):
                if _from_scipy(test, own) in _TESTS and _is_p_value(target):
                    item.slice = ast.Constant(1)
            case ast.Assign([ast.Tuple([first, second]) as pair], test):
                if _from_scipy(test, own) in _TESTS and _is_p_value(first) and not _is_p_value(second):
                    pair.elts.reverse()


def _from_scipy(node: ast.expr, own: set[str]) -> str:
    """The name of what is called, unless it is a method or the code's own function."""
    match node:
        case ast.Call(ast.Name(name), [_, *_]) if name not in own:
            return name
        case ast.Call(ast.Attribute(module)) if ast.unparse(module) in ("stats", "scipy.stats"):
            return called(node)
    return ""


def _is_p_value(target: ast.expr) -> bool:
    return isinstance(target, ast.Name) and _P_VALUE.fullmatch(target.id) is not None
