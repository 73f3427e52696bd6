import gzip
import json
import subprocess
import sys
import zipfile

import openpyxl
import pandas as pd
import pytest

from reportgen.core import limits
from reportgen.core.errors import InputError
from reportgen.data.read import read_table

# The cap is on what reading adds to the address space, since the libraries reserve much unused.
CAPPED_READER = """
import json, resource, sys, time
from reportgen.data.read import read_table
from reportgen.core.errors import InputError

with open("/proc/self/statm") as statm:
    cap = int(statm.read().split()[0]) * resource.getpagesize() + 2**30
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
for path in sys.argv[1:]:
    start = time.process_time()
    try:
        read_table(path)
    except InputError as error:
        print(json.dumps([str(error), time.process_time() - start]))
"""
ZEROS = bytes(2**20)


def write_oversized_file(path):
    with path.open("wb") as file:
        file.truncate(limits.FILE_BYTES + 1)


def write_zip_bomb(path):
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive,
        archive.open("xl/workbook.xml", "w") as member,
    ):
        for _ in range(110):
            member.write(ZEROS)


def write_sparse_xlsx(path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(path)


def write_repeating_ods(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr(
            "content.xml",
            '<table:table table:name="a"><table:table-row table:number-rows-repeated="1000000">'
            '<table:table-cell office:value-type="float" office:value="1" '
            'table:number-columns-repeated="1000"/></table:table-row></table:table>',
        )


OVER_THE_LIMIT = {
    "huge.csv": (write_oversized_file, "bytes"),
    "bomb.xlsx": (write_zip_bomb, "unpacks"),
    "bomb.csv.gz": (lambda path: path.write_bytes(gzip.compress(ZEROS) * 3000), "unpacks"),
    "sparse.xlsx": (write_sparse_xlsx, "1,048,576 rows and 16,384 columns"),
    "repeats.ods": (write_repeating_ods, "1,000,000 rows and 1,000 columns"),
    "long.csv": (lambda path: path.write_text("x\n" + "1\n" * (limits.ROWS + 1)), "rows"),
    "wide.csv": (lambda path: path.write_text(("x," * 6000 + "\n") * 2), "columns"),
    "ragged.csv": (lambda path: path.write_text("x,y\n" + "1,2\n" * 10**5 + "," * 4000), "cells"),
}


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory through /proc")
def test_oversized_input_is_rejected_within_time_and_memory_limits(tmp_path):
    for name, (write, _) in OVER_THE_LIMIT.items():
        write(tmp_path / name)
    command = [sys.executable, "-c", CAPPED_READER, *(tmp_path / name for name in OVER_THE_LIMIT)]
    process = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert process.returncode == 0, process.stderr
    for line, (_, expected_message) in zip(
        process.stdout.splitlines(), OVER_THE_LIMIT.values(), strict=True
    ):
        message, seconds = json.loads(line)
        assert expected_message in message and "limit" in message
        assert seconds < 5


def test_row_limit_applies_to_every_source(tmp_path, monkeypatch):
    frame = pd.DataFrame({"x": range(11)})
    frame.to_parquet(tmp_path / "t.parquet")
    frame.to_stata(tmp_path / "t.dta")
    frame.to_excel(tmp_path / "t.xlsx")
    monkeypatch.setattr(limits, "ROWS", 10)
    for source in (frame, *tmp_path.iterdir()):
        with pytest.raises(InputError, match="11 rows, over the limit of 10"):
            read_table(source)
