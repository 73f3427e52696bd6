"""A file without a valid record is rejected with exit status 2."""

from pathlib import Path

import pytest

from reportgen.cli.main import main


@pytest.fixture(params=["verify", "predict"])
def capture_error(request, report_directory, capsys):
    def run_command(report):
        data = ["--data"] * (request.param == "verify") + [str(report_directory / "data.csv")]
        assert main([request.param, str(report), *data]) == 2
        assert not Path("predictions.csv").exists()
        return capsys.readouterr().err

    return run_command


def test_newer_format_is_rejected(capture_error, write_record):
    output = capture_error(write_record({"format_version": 2}))
    assert "format 2" in output
    assert "upgrade reportgen" in output


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        (b"<p>Some other page</p>", "carries no reportgen record"),
        (b"", "carries no reportgen record"),
        (b'{"format_version": 1}', "damaged"),
        (b'{"format_version": 1, "model": {', "damaged"),
        (b'{"format_version": 1, "a": NaN}', "damaged"),
        (b'{"format_version": 2, "format_version": 1}', "a key is repeated"),
        (b"%PDF-1.7\nand no more", "damaged or locked PDF"),
    ],
)
def test_invalid_record_is_rejected(capture_error, content, expected_message):
    Path("report").write_bytes(content)
    assert expected_message in capture_error("report")


def test_duplicate_record_is_rejected(capture_error, report_directory):
    Path("twice.html").write_bytes((report_directory / "report.html").read_bytes() * 2)
    assert "several" in capture_error("twice.html")


def test_missing_file_is_rejected(capture_error):
    assert "cannot read the report" in capture_error("absent.pdf")
