"""Puts right what a small model gets wrong in its code, and reminds it how to read the files at hand."""

from __future__ import annotations

import ast
import json
import re
from collections.abc import Sequence

from .... import tables
from ....sandbox import Packages, can_import
from ...ledger import Ran
from ...tools.registry import syntax_error
from .syntax import parsed

_IMPORT = re.compile(r"(?:import|from) +([A-Za-z_]\w*)[\w., *]*(?:#.*)?", re.ASCII)
_STANDARD = ("collections", "csv", "itertools", "json", "math", "os", "re", "statistics", "sys")
_USUAL = {name: name for name in _STANDARD}
_USUAL |= {
    "pd": "pandas",
    "np": "numpy",
    "scipy": "scipy",
    "stats": "scipy.stats",
    "plt": "matplotlib.pyplot",
}
_USUAL_CALLS = {
    "collections": "Counter defaultdict",
    "scipy.stats": "kurtosis pearsonr shapiro skew spearmanr ttest_ind zscore",
    "sklearn.linear_model": "LinearRegression LogisticRegression",
    "sklearn.metrics": "accuracy_score mean_squared_error r2_score",
    "sklearn.model_selection": "train_test_split",
    "sklearn.preprocessing": "LabelEncoder MinMaxScaler OneHotEncoder StandardScaler",
}
_NAMED_TABLES = 5
_FEW_COLUMNS, _MANY_COLUMNS = 8, 20
_FEW_LABELS = 20
_MAX_JOINED_LINES = 50


def unavailable_import(code: str, packages: Packages) -> str | None:
    """Among the imports that open the code. Later ones may be guarded, or follow a change of `sys.path`."""
    for line in map(str.rstrip, code.splitlines()):
        if found := _IMPORT.fullmatch(line):
            if not can_import(found[1], packages):
                return found[1]
        elif line and not line.startswith("#"):
            break
    return None


def with_imports(code: str, packages: Packages) -> str:
    """Supply the usual modules and functions, which would otherwise cost a model call."""
    if not (tree := parsed(code)):
        return code
    nodes = list(ast.walk(tree))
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
    missing = {
        name: module
        for name, module in _USUAL.items()
        if name in used - bound and can_import(module, packages)
    }
    lines = [f"import {module}{f' as {name}' * (name != module)}\n" for name, module in missing.items()]
    called = {getattr(node.func, "id", "") for node in nodes if isinstance(node, ast.Call)} - bound
    for module, names in _USUAL_CALLS.items():
        if (wanted := sorted(called.intersection(names.split()))) and can_import(module, packages):
            lines.append(f"from {module} import {', '.join(wanted)}\n")
    return "".join(lines) + code


def _binds(node: ast.AST) -> str | None:
    match node:
        case ast.Name(ctx=ast.Store()):
            return node.id
        case ast.alias():
            return node.asname or node.name.partition(".")[0]
        case ast.arg():
            return node.arg
    return getattr(node, "name", None)


def mend_source(code: str) -> str:
    r"""Put back a \n that JSON turned into a line break inside a one-line string, if that is all it takes."""
    lines = code.split("\n")
    for _ in range(_MAX_JOINED_LINES):
        error = syntax_error("\n".join(lines))
        if error is None:
            return "\n".join(lines)
        line = error.lineno or 0
        if not re.match(r"unterminated (f-)?string", error.msg) or not 0 < line < len(lines):
            break
        lines[line - 1 : line + 1] = [f"{lines[line - 1]}\\n{lines[line]}"]
    return code


def narrowed(found: tables.Profile, request: str) -> tables.Profile:
    """A small model reads slowly and acts on all that it reads, so columns that are not named say little."""
    named = {column.name for column in found.columns if column.name.casefold() in request.casefold()}
    notes = (
        one for one in found.remarks if not one.columns or (one.doubt and named.intersection(one.columns))
    )
    columns = list(found.columns)
    if len(columns) > _MANY_COLUMNS:
        columns.sort(key=lambda column: column.name not in named)  # the last ones may not fit
    if named and len(columns) > _FEW_COLUMNS:
        for at, column in enumerate(columns):
            may_filter = column.type == "date" or (column.type == "str" and column.distinct <= _FEW_LABELS)
            columns[at] = column if column.name in named or may_filter else column._replace(samples=())
    # Told of repeated rows, it drops them unasked.
    summary = f"{found.rows:,} rows" if found.duplicates and not found.sampled else found.summary
    return found._replace(summary=summary, remarks=tuple(notes), columns=tuple(columns))


def pertinent(ran: Ran) -> list[str]:
    """A note on a column that the code does not name would draw a small model away from a good result."""
    notes = (note for table in (ran.execution.tables if ran.execution else ()) for note in table.notes)
    aside = [one.text for one in notes if one.columns and not any(name in ran.code for name in one.columns)]
    return [remark for remark in ran.remarks if not any(text in remark for text in aside)]


def loading(paths: Sequence[str], has_frames: bool) -> str:
    """The calls that read these very files."""
    names = [json.dumps(path, ensure_ascii=False) for path in paths if tables.is_table_name(path)]
    variable, reader = ("df", "read_frame") if has_frames else ("rows", "read_table")
    return ", ".join(
        f"{f'{variable} = ' * (len(names) == 1)}{reader}({name})" for name in names[:_NAMED_TABLES]
    )


def loading_large(large: tables.Profile, has_duckdb: bool) -> str:
    """For a table that would not fit in memory."""
    if has_duckdb:
        return f"rows = sql({json.dumps(f'select … from {large.name!r}', ensure_ascii=False)})"
    return f"for row in read_table({json.dumps(large.name, ensure_ascii=False)}, stream=True)"
