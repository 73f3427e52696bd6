import json

import pytest

import reportgen
from tests.support import simulate_line


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def report_directory(tmp_path_factory):
    """A read-only directory with data.csv and its report in three formats."""
    directory = tmp_path_factory.mktemp("report")
    simulate_line(40).round(3).to_csv(directory / "data.csv", index=False)
    analysis = reportgen.analyze(directory / "data.csv", "y ~ x")
    analysis.save(*(directory / f"report.{kind}" for kind in ("json", "html", "pdf")))
    return directory


@pytest.fixture
def record(report_directory):
    return json.loads((report_directory / "report.json").read_text(encoding="utf-8"))


@pytest.fixture
def write_record(tmp_path):
    """A function that writes a record and returns its path."""

    def write_json(record):
        (tmp_path / "edited.json").write_text(json.dumps(record))
        return tmp_path / "edited.json"

    return write_json


@pytest.fixture
def simulate_later_version(monkeypatch):
    monkeypatch.setattr("reportgen.report.record_builder.__version__", "99.0")


@pytest.fixture
def reuse_rendered_pdf(report_directory, monkeypatch):
    """Use report.pdf as the expected PDF; test_verify.py covers rendering it again."""
    content = (report_directory / "report.pdf").read_bytes()
    monkeypatch.setattr("reportgen.report.document.Document.pdf", content)
