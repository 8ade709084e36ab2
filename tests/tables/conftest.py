import pytest

from adaptive_agent.tables import drain_notes, drain_reads, read_table, sources


@pytest.fixture(autouse=True)
def fresh(tmp_path, monkeypatch):
    """Like a tool's call: its own folder, and no table read yet."""
    monkeypatch.chdir(tmp_path)
    for remembered in (sources._recent, sources._options, sources._names):
        remembered.clear()
    drain_notes()
    drain_reads()
    yield
    drain_notes()


@pytest.fixture
def save(tmp_path):
    def save(content, name="t.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    return save


@pytest.fixture
def causes():
    """Those of the notes since the last call, each with a '?' after it if it is a doubt."""
    return lambda: sorted({note.cause + "?" * note.doubt for read in drain_reads() for note in read.notes})


@pytest.fixture
def read(save):
    """The rows of a file with this content, and its notes as one string."""

    def read(content, name="t.csv", **options):
        return list(read_table(save(content, name), **options)), "\n".join(drain_notes())

    return read
