import io

import matplotlib
import numpy as np
import pytest
from PIL import Image

from reportgen import InputError
from reportgen.figures.chart import Axis, Chart, Points
from reportgen.figures.layers import fit_loess
from reportgen.figures.renderer import render_chart
from reportgen.figures.text_outlines import build_outline, wrap_text
from reportgen.figures.ticks import build_axis_scale
from reportgen.report.pdf_images import ChartImage


def test_outlier_is_visible_after_binning():
    x, y = np.random.default_rng(0).normal(size=(2, 200_000))
    x[0], y[0] = 50, 50
    original_rc_params = dict(matplotlib.rcParams)
    image = Image.open(io.BytesIO(render_chart(Chart("", "", Axis(), Axis(), (Points(x, y),)))))
    assert np.asarray(image.convert("L"))[:60, -80:].min() < 220  # darker than the grid
    assert dict(matplotlib.rcParams) == original_rc_params


@pytest.mark.parametrize(
    ("kind", "limits", "labels"),
    [
        ("number", [-0.21, 0.21], ["−0.2", "−0.1", "0", "0.1", "0.2"]),
        ("number", [0, 4e6], ["0", "1 M", "2 M", "3 M", "4 M"]),
        ("year", [1990, 2030], ["1990", "2000", "2010", "2020", "2030"]),
        ("log", [0.1, 1000], ["0.1", "1", "10", "100", "1,000"]),
        ("date", [18262, 19724], ["2020", "2021", "2022", "2023", "2024"]),
    ],
)
def test_tick_labels(kind, limits, labels):
    assert [
        label for _, label in build_axis_scale(Axis(kind=kind), [np.array(limits)]).compute_ticks(6)
    ] == labels


def test_long_labels_are_wrapped_and_truncated():
    lines = wrap_text("a very long column name " * 8, width=12, max_line_count=2)
    assert len(lines) == 2 and lines[1].endswith("…")
    assert all(build_outline(line)[1] <= 12 for line in lines)


def test_mathtext_is_disabled_and_fallback_glyphs_differ():
    assert build_outline("$x$")[1] > 2.5 * build_outline("x")[1]
    assert len({build_outline(letter)[0].vertices.tobytes() for letter in "éΩЖשת"}) == 5


def test_loess_reproduces_linear_function():
    x = np.linspace(0, 1, 50)
    smooth = fit_loess(x, 3 * x + 1)
    assert smooth.y == pytest.approx(3 * smooth.x + 1, abs=1e-4)


def test_pdf_image_rejects_only_visible_missing_glyphs():
    def make_chart(label):
        return Chart("", "", Axis(label=label), Axis(), (Points(np.arange(3.0), np.arange(3.0)),))

    with pytest.raises(InputError, match=r"U\+0378"):
        ChartImage("0", make_chart("a\u0378")).get_x_object(False, 1)  # an unassigned code point
    images = [ChartImage("0", make_chart(label)) for label in ("é\ufe0f\x01", "é")]
    assert len({image.get_x_object(False, 1).data for image in images}) == 1


def test_png_explains_missing_glyphs():
    def read_corner(label):
        chart = Chart("", "", Axis(label), Axis(), (Points(np.arange(3.0), np.arange(3.0)),))
        return np.asarray(Image.open(io.BytesIO(render_chart(chart))).convert("L"))[-14:, :100]

    assert read_corner("x").min() == 255
    assert read_corner("x\U0010fffd").min() < 200
