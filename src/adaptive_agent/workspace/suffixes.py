"""Which names promise tables. Apart from their readers, which a change to other text never loads."""

WORKBOOKS = (".xlsx", ".xlsm", ".xltx", ".xltm")
JSON = (".json", ".jsonl", ".ndjson")
DELIMITED = (".csv", ".tsv", ".tab", ".psv")
TABLES = (*WORKBOOKS, *JSON, *DELIMITED)
