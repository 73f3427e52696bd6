import re
from datetime import UTC, datetime

import msgspec
import pytest

from reportgen import batch
from reportgen.batching.index import render_index
from reportgen.batching.jobs import Findings
from reportgen.batching.overview import Overview
from reportgen.core.settings import Settings
from tests.batching.support import make_sites

pytestmark = pytest.mark.usefixtures("run_tasks_without_rendering")


def test_cells_align_with_headers_when_jobs_have_different_checks():
    result = batch(make_sites("A", "B"), "y ~ x", by="site", output="out", format="json", jobs=1)
    complete, partial = result.outcomes
    findings = msgspec.structs.replace(partial.findings, checks=partial.findings.checks[:0:-1])
    outcomes = complete, msgspec.structs.replace(partial, findings=findings)
    page = render_index(Overview(outcomes, (), Settings(), {}, datetime.now(UTC))).decode()
    headers = re.findall(r'class="mark"><button type="button">(.*?)<', page)
    labels = re.findall(r'<td class="mark[^>]*?(?:data-label="(.*?)"|>)', page)
    assert len(headers) == len(complete.findings.checks)
    assert labels == [*headers, "", *headers[1:]]


def test_row_id_keeps_its_case():
    frame = make_sites("A").assign(tree=["rowan", *(f"ash{index}" for index in range(29))])
    frame.loc[0, ["x", "y"]] = 60, 0
    result = batch(frame, "y ~ x", id="tree", keep_form=True, output="out", format="json", jobs=1)
    assert "rowan" in result.outcomes[0].reasons[0]
    for path in (result.index, result.index.with_name("summary.csv")):
        assert set(re.findall("(?i)rowan", path.read_text(encoding="utf-8"))) == {"rowan"}


def test_findings_keep_their_stored_field_names():
    assert {"tone", "trust", "faults", "substance"} <= set(Findings.__struct_encode_fields__)
