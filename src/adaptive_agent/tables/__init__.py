"""Read, write and describe tables. Also runs inside the sandbox, so it imports nothing else of ours."""

from .checks import check_file
from .files import is_table_name
from .loading import read_table
from .notes import TableError, drain_notes
from .numerals import is_formula
from .profiles import Profile, profile
from .reader import raw_rows
from .writer import write_table

__all__ = [
    "Profile",
    "TableError",
    "check_file",
    "drain_notes",
    "is_formula",
    "is_table_name",
    "profile",
    "raw_rows",
    "read_table",
    "write_table",
]
