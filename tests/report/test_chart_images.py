"""A chart that a report repeats is rendered once."""

import re
from copy import replace

import numpy as np
import pytest

import reportgen
from reportgen.figures.chart import Axis, Chart, Points
from reportgen.report import render_process
from reportgen.report.chart_images import ChartImages
from reportgen.report.document import Document
from tests.support import load_example


@pytest.fixture
def rendered_charts(monkeypatch):
    """Each image is the index of its chart in the returned list."""
    rendered = []

    def render_charts(charts):
        rendered.extend(charts)
        return [b"%d" % index for index in range(len(rendered) - len(charts), len(rendered))]

    monkeypatch.setattr(render_process, "render_charts", render_charts)
    return rendered


@pytest.mark.parametrize("is_remote", [False, True])
def test_only_copies_with_other_captions_share_an_image(rendered_charts, monkeypatch, is_remote):
    monkeypatch.setattr(render_process, "is_running", lambda: is_remote)
    chart = Chart("title", "alt", Axis("x"), Axis("y"), (Points(np.zeros(2), np.ones(2)),))
    distinct = [
        chart,
        replace(chart, size="wide"),
        replace(chart, height=300),
        replace(chart, y=Axis("y", "log")),
        replace(chart, layers=(Points(np.ones(2), np.ones(2)),)),
    ]
    with ChartImages() as images:
        images.prefetch(distinct[:3])
        pngs = [images.get_png(each) for each in (*distinct, replace(chart, title="other"))]
    assert pngs == [b"0", b"1", b"2", b"3", b"4", b"0"]
    assert rendered_charts == distinct


@pytest.mark.usefixtures("skip_standard_candidates")
def test_chart_repeated_beside_the_recommended_model_is_rendered_once(rendered_charts):
    document = Document(reportgen.analyze(load_example("salaries"), "salary ~ years").result)
    uris = re.findall(r"data:image/png;base64,[\w+/=]+", document.html)
    assert len(set(uris)) == len(rendered_charts) < len(uris)
