import pytest

from reportgen.data.read import read_table
from reportgen.text.data_notes import describe_note


@pytest.fixture
def read(tmp_path):
    """Save text or bytes as a file and read it."""

    def save_and_read(content, name="table.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, **options)

    return save_and_read


@pytest.fixture
def read_cells(read):
    """Read cells as the column `v` of a tab-separated file."""

    def read_as_column(cells, name="v", **options):
        return read(f"k\t{name}\n" + "".join(f"{i}\t{c}\n" for i, c in enumerate(cells)), **options)

    return read_as_column


@pytest.fixture
def format_notes():
    """Return a function that joins the sentences of all notes of a table."""

    def join_notes(table, warnings_only=False):
        shown = (note for note in table.notes if note.warning or not warnings_only)
        return " ".join(map(describe_note, shown))

    return join_notes
