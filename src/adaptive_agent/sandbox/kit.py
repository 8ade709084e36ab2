"""Which of the slow libraries some code will want, so that a fork server can load them beforehand. Pure.

The server is not confined, so it loads only what is listed here and never a name taken from a tool.
"""

import re
from collections.abc import Container

# A word in the code, and the modules that it calls for.
_FRAMES = "numpy numpy.random pandas pandas.io.formats.format pandas.io.formats.string"
_WORDS = {
    "pandas": _FRAMES,
    "read_frame": f"{_FRAMES} duckdb",
    "sql": "duckdb",
    "df|fetchdf|to_df": _FRAMES,
    "duckdb": "duckdb",
    "numpy": "numpy numpy.random",
    "openpyxl": "openpyxl",
    "read_excel|to_excel|ExcelWriter|ExcelFile": "openpyxl",
    "pyarrow|read_parquet|to_parquet": "pyarrow.parquet",
    "matplotlib|pylab|seaborn|plot|hist|boxplot": "matplotlib.pyplot matplotlib.backends.backend_agg",
    "seaborn": "seaborn",
    "scipy|spearman|kendall": "scipy.stats",
    "statsmodels": "statsmodels.api statsmodels.formula.api",
    "sklearn": "sklearn.linear_model sklearn.model_selection sklearn.ensemble sklearn.cluster",
    "pdfplumber": "pdfplumber",
    "docx": "docx",
}
# A word that is not a library's name counts only beside one that is.
_LEADS = re.compile(
    r"\b(?:(?:import|from) +(?:[\w.]+(?: +as +\w+)?, *)*"
    r"(?:pandas|numpy|duckdb|openpyxl|pyarrow|matplotlib|pylab|seaborn|scipy|statsmodels|sklearn|pdfplumber|docx)"
    r"\b|(?:read_frame|sql)\()"
)
LIKELY = "import pandas, duckdb"


def modules_for(code: str, offered: Container[str]) -> list[str]:
    if not _LEADS.search(code):
        return []
    words = set(re.findall(r"\w+", code))
    wanted = (modules for names, modules in _WORDS.items() if not words.isdisjoint(names.split("|")))
    return [name for name in dict.fromkeys(" ".join(wanted).split()) if name.partition(".")[0] in offered]
