"""How much input is accepted. Each limit is stated in docs/tables.md."""

MAX_LINE = 8_000_000  # characters in one line, cell or streamed JSON record
MAX_COLUMNS = 16_384
MAX_NESTING = 200
MAX_WHOLE_BYTES = 64_000_000  # larger files have to be streamed
MAX_WHOLE_CELLS = 20_000_000
MAX_UNPACKED_BYTES = 400_000_000
MAX_SHEET_CELLS = 10_000_000
MAX_TEXT = 2_000_000  # characters that `text_of` gives
SAMPLE = 1_000_000  # characters from which a profile or a stream learns the column types
