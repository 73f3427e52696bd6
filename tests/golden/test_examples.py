"""Golden outputs: the record and the report text of every example.

They detect unintended changes; they are not reference values. After an intended change, run
`python tests/golden/test_examples.py` and review the diff.
"""

import html
import json
import re
from pathlib import Path

import pytest

import reportgen

EXAMPLES = Path(__file__).parents[2] / "examples"
EXPECTED_DIRECTORY = Path(__file__).parent / "expected"
CASES = {
    "deliveries": {"y": "minutes"},
    "harvest": {"formula": "tonnes ~ nitrogen"},
    "invoices": {"formula": "amount ~ hours", "id": "invoice"},
    "salaries": {"formula": "salary ~ years", "predict": EXAMPLES / "new-hires.csv"},
    "sales": {"formula": "revenue ~ advertising", "time": "week"},
    "sites": {"formula": "energy ~ degree_days + output", "time": "month", "keep_form": True},
}


def extract_text(page):
    page = re.sub(r"<(script|style)\b.*?</\1>", "", page, flags=re.DOTALL)
    page = re.sub(r'<img [^>]*alt="([^"]*)"[^>]*>', r"[\1]", page)
    lines = (" ".join(line.split()) for line in re.sub(r"<[^>]+>", " ", page).splitlines())
    return "".join(f"{html.unescape(line)}\n" for line in lines if line)


def render_outputs(name, directory):
    """Return the record and the report text, without the date and the library versions."""
    analysis = reportgen.analyze(EXAMPLES / f"{name}.csv", **CASES[name])
    analysis.save(directory / "report.html")
    record, text = analysis.to_dict(), extract_text((directory / "report.html").read_text())
    date = record.pop("created")[:10]
    del record["versions"]
    for predictor in filter(None, record["predictor"].values()):
        del predictor["covariance_root"]  # its signs depend on the processor
    text = re.sub(r"(?m)^(Software|Created)\. .*\n", "", text)
    return record, text.replace(f"· {date}", "· DATE")


def flatten_record(value, path=""):
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from flatten_record(item, f"{path}/{key}")
    else:
        yield path, value


@pytest.mark.parametrize("name", CASES)
def test_example_outputs_are_unchanged(name, tmp_path):
    record, text = render_outputs(name, tmp_path)
    expected = json.loads((EXPECTED_DIRECTORY / f"{name}.json").read_text())
    assert dict(flatten_record(record)) == {
        path: pytest.approx(value, rel=1e-5, abs=1e-8) if isinstance(value, float) else value
        for path, value in flatten_record(expected)
    }
    assert text == (EXPECTED_DIRECTORY / f"{name}.txt").read_text()


if __name__ == "__main__":
    import tempfile

    EXPECTED_DIRECTORY.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as directory:
        for name in CASES:
            record, text = render_outputs(name, Path(directory))
            encoded = json.dumps(record, indent=0, ensure_ascii=False)
            (EXPECTED_DIRECTORY / f"{name}.json").write_text(f"{encoded}\n")
            (EXPECTED_DIRECTORY / f"{name}.txt").write_text(text)
