import gzip
import os
import random
import subprocess
import sys
import zipfile
from contextlib import suppress
from pathlib import Path

import pytest

from adaptive_agent.tables import TableError, check_file, profile, raw_rows, read_table, write_table

pytestmark = pytest.mark.slow

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 150))
SEEDS = {
    "t.csv": 'T\n\nid;a;on;sum\r\n1;"Zoë; ""A""";31.01.2026;1.234,5\n2;김;3 Apr 26;(7)\nTotal;;;1227,5\n',
    "t.tsv": "a\tb\ta\n1\t$5\ttrue\n\n007\tn/a\t\n",
    "t.json": '{"v": 1, "rows": [{"a": 1.5, "b": {"c": [1]}, "d": "1/31/2026"}, {"a": null, "d": ""}]}',
    "t.jsonl": '{"a": 1, "b": "x"}\n{"a": "2", "c": [true]}\n',
}
SPLICES = [*'",;\t|\n\r\0 .-=[]{}:9e', "\ufeff", "sep=", "1e999", "Total", "\\ud800", "٣", "```", "NaN"]
CELLS = ["", "a", "b c", "x,y", "x;y", 'q"q', "l\nm", "l\rm", "é김", "1.50", "007", " p ", "-3", "n/a", "a|b"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("t.csv", lambda: "a,b\n" + "x" * 9_000_000, "line of over 8,000,000"),
        ("t.csv", lambda: "a," * 20_000, "the limit is 16,384"),
        ("t.csv", lambda: "a,b\n" + 'x","y\n' * 5000, "quotes never close"),
        ("t.csv", lambda: bytes(range(256)) * 9, "not a text file"),
        ("t.json", lambda: "[" * 100_000, "more than 200 levels"),
        ("t.json", lambda: "[" * 201 + "]" * 201, "more than 200 levels"),
        ("t.jsonl", lambda: '{"a": ' + "9" * 5000 + "}", "thousands of digits"),
    ],
)
def test_past_a_limit_there_is_a_clear_refusal(save, name, content, cause):
    path = save(content(), name)
    with pytest.raises(TableError, match=cause):
        read_table(path)
    assert cause in check_file(path)


CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
from adaptive_agent.tables import TableError, read_table
for path in sys.argv[1:]:
    try:
        print(len(read_table(path)))
    except TableError as error:
        print(error)
"""


def test_small_files_that_would_be_huge_are_refused_within_caps_on_memory_and_time(save):
    far = '<row r="1"><c r="A1"><v>1</v></c></row><row r="999999"><c r="XFD999999"><v>1</v></c></row>'
    with zipfile.ZipFile("far.xlsx", "w") as archive:
        archive.writestr("_rels/.rels", '<Relationship Id="1" Type="/officeDocument" Target="book.xml"/>')
        archive.writestr("book.xml", '<sheet name="S"/>')
        archive.writestr("sheet.xml", f"<sheetData>{far}</sheetData>")
    megabyte = gzip.compress((b"x" * 99_997 + b",1\n") * 10)  # the file's end declares the size of only one
    limits = {
        save(megabyte * 2000, "lying.csv.gz"): "over 64 MB",
        save(gzip.compress(b"x" * 1_000_000) * 2000, "line.csv.gz"): "line of over 8,000,000",
        save("a," * 5000 + "\n" + "1\n" * 500_000, "padded.csv"): "over 20,000,000 cells",
        save("".join(f'{{"k{n}":1}}\n' for n in range(50_000)), "keys.jsonl"): "over 16,384 different keys",
        save("[" * 1_000_000, "deep.json"): "more than 200 levels",
        "far.xlsx": "over 10,000,000 cells",
    }
    done = subprocess.run([sys.executable, "-c", CAPPED, *limits], capture_output=True, text=True, check=True)
    for refusal, limit in zip(done.stdout.splitlines(), limits.values(), strict=True):
        assert limit in refusal


def test_short_rows_cannot_be_padded_past_the_limit(read, monkeypatch):
    monkeypatch.setattr("adaptive_agent.tables.read.reader.MAX_WHOLE_CELLS", 1000)
    with pytest.raises(TableError, match=r"over 1,000 cells.*stream=True"):
        read("a," * 100 + "\n" + "1\n" * 11)


def test_a_long_cell_within_the_limit_is_whole(read):
    assert len(read("a,b\n1," + "x" * 300_000)[0][0]["b"]) == 300_000


def test_a_pipe_is_refused_instead_of_waited_on():
    os.mkfifo("t.csv")
    with pytest.raises(TableError, match="not a file"):
        profile("t.csv")


def damaged(data, rng):
    for _ in range(rng.randint(1, 5)):
        at = rng.randrange(len(data) + 1)
        piece = rng.choice([rng.choice(SPLICES).encode()] * 6 + [b"", rng.randbytes(1), data[at : at + 20]])
        data = data[:at] + piece + data[at + rng.choice([0, 0, 1, 9, 40]) :]
    return data


@pytest.mark.parametrize("name", [*SEEDS, "t.xlsx"])
def test_damage_gives_rows_or_a_table_error(save, name):
    seed = SEEDS[name].encode() if name in SEEDS else Path(write_table(name, [{"a": 1}])).read_bytes()
    rng = random.Random(name)
    for _ in range(ROUNDS):
        path = save(damaged(seed, rng), name)
        check_file(path)
        with suppress(TableError):
            list(raw_rows(path))
        with suppress(TableError):
            found = profile(path)
            (found.brief() + found.report()).encode()
        try:
            rows = read_table(path)
        except TableError:
            continue
        assert len(rows) == found.rows
        assert list(read_table(path, stream=True)) == rows
        with suppress(TableError):
            write_table(path, rows)


def test_whatever_is_written_is_read_back_cell_for_cell():
    rng = random.Random(1)
    for _ in range(ROUNDS):
        names = [f"c{n}" for n in range(rng.randint(1, 4))]
        cells = [[rng.choice(CELLS) for _ in names] for _ in range(rng.randint(1, 5))]
        cells = [row for row in cells if any(row)] or [["a"] * len(names)]
        write_table("t.csv", cells, columns=names, plain=True, separator=rng.choice(",;\t|"))
        assert list(raw_rows("t.csv")) == [names, *cells], Path("t.csv").read_bytes()
        assert check_file("t.csv") is None
        write_table("o.csv", read_table("t.csv"))
        assert list(raw_rows("o.csv")) == [names, *cells]
