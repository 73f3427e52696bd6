"""The record follows its published schema, and names its inputs as the docs say."""

import hashlib
import json
import math
import struct
import subprocess
import sys
from pathlib import Path

import jsonschema
import msgspec
import numpy as np
import pandas as pd
import pytest
from pypdf import PdfReader

import reportgen
from reportgen.audit.compare_records import compare_records
from reportgen.record import build_schema, decode_record
from reportgen.record.codec import serialize_record
from tests.support import EXAMPLES, load_example, simulate_line

SCHEMA = build_schema()
STORED = Path(__file__).parent / "stored"
VALIDATOR = jsonschema.Draft202012Validator(SCHEMA)
SALARIES = EXAMPLES / "salaries.csv"
INCOMPLETE_ROWS = (
    simulate_line(40).assign(x=lambda f: f.x.mask(f.index < 2)).set_index(["g", pd.RangeIndex(40)])
)
ANALYSES = {
    "recommended": (SALARIES, "salary ~ years", {"test": SALARIES, "predict": SALARIES}),
    "redacted": (SALARIES, "salary ~ years", {"redact": True, "predict": SALARIES}),
    "kept": (SALARIES, None, {"y": "salary", "keep_form": True, "criteria": {"min_r2": 0.9}}),
    "one bad row": (load_example("invoices"), "amount ~ hours", {"id": "invoice"}),
    "series": (load_example("sales"), "revenue ~ advertising + lag(revenue, 1)", {"time": "week"}),
    "clusters": (load_example("sites"), "energy ~ ns(degree_days, 3)", {"cluster": "site"}),
    "weights": (simulate_line(), "sqrt(y) ~ poly(x, 2) + z * g", {"weights": "x"}),
    "gaps": (INCOMPLETE_ROWS, "y ~ x + I(2 * x)", {}),
    "perfect": (simulate_line(noise=0), "y ~ x", {}),
    "three rows": (simulate_line(3), "y ~ x", {}),
    "a lone category": (simulate_line(30).assign(g=["a"] + ["b"] * 29), "y ~ 0 + g", {}),
}


def list_schema_errors(record):
    return [f"{error.json_path}: {error.message}" for error in VALIDATOR.iter_errors(record)]


def test_schema_is_valid():
    assert list(jsonschema.Draft202012Validator(VALIDATOR.META_SCHEMA).iter_errors(SCHEMA)) == []


@pytest.mark.parametrize("name", ANALYSES)
def test_records_validate_and_verify(name, write_record):
    data, formula, options = ANALYSES[name]
    record = reportgen.analyze(data, formula, **options).to_dict()
    assert list_schema_errors(json.loads(json.dumps(record, allow_nan=False))) == []
    assert serialize_record(decode_record(record)) == record
    assert str(EXAMPLES) not in json.dumps(record)
    files = {name: options.get(name) for name in ("test", "predict")}
    assert reportgen.verify(write_record(record), data, **files).verified


def test_unknown_keys_are_allowed(record):
    model = record["model"]
    for part in (record, record["data"], model, model["fit"], model["coefficients"][0]):
        part["added"] = [1]
    model["tests"]["added"] = model["tests"]["reset"]
    assert list_schema_errors(record) == []
    assert decode_record(record).model.fit.n == 40


def test_schema_rejects_invalid_values(record):
    del record["data"]["sha256"]
    record["model"]["verdicts"]["normality"]["status"] = "fine"
    record["model"]["coefficients"][0]["p"] = 2
    assert len(list_schema_errors(record)) == 3
    with pytest.raises(msgspec.ValidationError):
        decode_record(record)


def test_all_formats_embed_the_same_record(report_directory, record):
    page = (report_directory / "report.html").read_text(encoding="utf-8")
    assert json.loads(page.split('id="reportgen-record">')[1].split("</script>")[0]) == record
    assert (
        json.loads(PdfReader(report_directory / "report.pdf").attachments["record.json"][0])
        == record
    )


def test_file_hash_is_sha256_of_bytes(report_directory, record):
    assert (
        record["data"]["sha256"]
        == hashlib.sha256((report_directory / "data.csv").read_bytes()).hexdigest()
    )


def test_dataframe_hash_matches_documented_encoding():
    x, y = [1, 2, 3, 4], [2.5, np.nan, 7, 8]
    days = pd.to_datetime([0, 1, 2, 3], unit="D")
    frame = pd.DataFrame({"x": x, "y": y, "day": days, "é": ["a", None, "b", "a"]})
    form = b'["","number",4]' + struct.pack("<4d", 0, 1, 2, 3)
    form += b'["x","number",4]' + struct.pack("<4d", *x)
    form += b'["y","number",4]' + struct.pack("<4d", *y)
    form += b'["day","time",4]' + struct.pack("<4q", *(86_400_000_000 * i for i in range(4)))
    form += b'["\\u00e9","text",["a",null,"b","a"],null]'
    actual = reportgen.analyze(frame, "y ~ x").to_dict()["data"]["sha256"]
    assert actual == hashlib.sha256(form).hexdigest()


@pytest.mark.parametrize("path", sorted(STORED.rglob("re*.json")), ids=lambda p: p.parent.name)
def test_stored_records_validate_and_decode_without_loss(path):
    stored = json.loads(path.read_bytes())
    assert list_schema_errors(stored) == []
    decoded = serialize_record(decode_record(stored))
    assert all(mismatch.is_added_key for mismatch in compare_records(stored, decoded))


def test_null_in_a_float_field_decodes_as_nan(record):
    record["model"]["fit"] |= {"sigma": None, "aic": None}
    record["predictor"]["specified"]["coefficients"][0] = None
    decoded = decode_record(record)
    assert list_schema_errors(record) == []
    assert math.isnan(decoded.model.fit.sigma)
    assert math.isnan(decoded.predictor.specified.coefficients[0])
    assert decoded.model.fit.aic is None


def test_typed_record_matches_squared_correlation():
    frame = simulate_line(40)
    record = reportgen.analyze(frame, "y ~ x").record
    assert record.model.fit.r2 == pytest.approx(frame.x.corr(frame.y) ** 2)


def test_module_prints_schema():
    assert json.loads(subprocess.check_output([sys.executable, "-m", "reportgen.record"])) == SCHEMA
