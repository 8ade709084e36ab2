"""Read, write and describe tables. Also runs inside the sandbox, so it imports nothing else of ours."""

from importlib import import_module

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .checks import check_file
    from .decoding import decode
    from .frames import read_frame
    from .notes import TableError, drain_notes, drain_reads
    from .profiles import Profile
    from .profiling import profile
    from .queries import sql
    from .read.files import is_table_name
    from .read.loading import read_table, sheet_names
    from .read.numerals import is_formula
    from .read.raw import raw_cells, raw_rows
    from .texts import text_of
    from .write.table import write_table
else:
    _HOMES = {
        "decoding": "decode",
        "frames": "read_frame",
        "queries": "sql",
        "texts": "text_of",
        "checks": "check_file",
        "read.files": "is_table_name",
        "read.loading": "read_table sheet_names",
        "notes": "TableError drain_notes drain_reads",
        "read.numerals": "is_formula",
        "profiles": "Profile",
        "profiling": "profile",
        "read.raw": "raw_cells raw_rows",
        "write.table": "write_table",
    }

    def __getattr__(name: str) -> object:
        """Names load on first use, since most runs need only a few."""
        for module, names in _HOMES.items():
            if name in names.split():
                return getattr(import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


__all__ = [
    "Profile",
    "TableError",
    "check_file",
    "decode",
    "drain_notes",
    "drain_reads",
    "is_formula",
    "is_table_name",
    "profile",
    "raw_cells",
    "raw_rows",
    "read_frame",
    "read_table",
    "sheet_names",
    "sql",
    "text_of",
    "write_table",
]
