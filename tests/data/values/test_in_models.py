"""Value conversion that depends on a column's role in the model."""

import numpy as np
import pandas as pd
import pytest

import reportgen
from reportgen.data.columns import require_labelled_columns
from reportgen.data.read import read_table
from tests.support import simulate_line

pytestmark = pytest.mark.usefixtures("skip_standard_candidates")


def get_estimates(analysis):
    return {c["term"]: c["estimate"] for c in analysis.to_dict()["model"]["coefficients"]}


def test_colliding_codes_are_distinct_levels(tmp_path):
    frame = simulate_line(40).assign(k=["1.1", "1.10", "1.2", "2.5"] * 10)
    frame["y"] = 2 * frame.x + [0, 10, 20, 30] * 10
    frame.to_csv(tmp_path / "t.csv", index=False)
    analysis = reportgen.analyze(tmp_path / "t.csv", "y ~ x + factor(k)")
    assert list(get_estimates(analysis).values()) == pytest.approx([0, 2, 10, 20, 30], abs=1e-8)
    (tmp_path / "new.csv").write_text("x,k\n1,1.10\n")
    analysis.save(tmp_path / "r.json")
    new = tmp_path / "new.csv"
    for actual in (analysis.predict(new), reportgen.predict(tmp_path / "r.json", new)):
        assert actual["mean"].tolist() == pytest.approx([12])
    assert len(get_estimates(reportgen.analyze(tmp_path / "t.csv", "y ~ x + k"))) == 3


def test_trailing_zeros_in_a_quantity_give_one_level():
    frame = simulate_line(40).assign(k=["0.5", "0.50", "1", "1.0"] * 10)
    assert len(get_estimates(reportgen.analyze(frame, "y ~ x + factor(k)"))) == 3


@pytest.mark.parametrize("formula", ["v ~ x", "y ~ v"])
def test_error_quotes_unparsed_numbers(formula):
    frame = simulate_line(40).assign(v=[f"{i} ft 3 in" for i in range(40)])
    with pytest.raises(reportgen.InputError, match=r"row 0 holds '0 ft 3 in'.*plain number"):
        reportgen.analyze(frame, formula)
    with pytest.raises(reportgen.InputError, match=r"it holds text; write"):
        reportgen.analyze(frame, formula, redact=True)


def get_sample(frame, formula="y ~ x", **options):
    return reportgen.analyze(frame, formula, **options).result.specified.model.sample


@pytest.mark.parametrize(
    ("cells", "level_count"),
    [
        (["800m", "5k", "10k", "1500m"], 4),
        (["800M", "5K", "10K"], 3),
        (["CO", "Co", "Ni"], 3),
        (["CO", "Co", "NO", "No"], 4),
        (["mS", "MS", "mV", "MV"], 4),
        (["M", "m", "F", "f"], 2),
        (["No", "no", "Yes"], 2),
        (["North", "north", "South"], 2),
        (["NY"] * 30 + ["ny"] + ["CA"] * 29, 2),
        (["007", "012", "045", "101"], 4),
        (["02139", "10001", "94110"], 3),
    ],
)
def test_labels_are_factor_levels(cells, level_count):
    sample = get_sample(simulate_line(60).assign(k=np.resize(cells, 60)), "y ~ x + k")
    assert len(sample.columns["k"].levels) == level_count


def test_codes_are_numbers_in_arithmetic_and_under_a_quantity_name():
    cells = np.resize(["07", "12", "45"], 60)
    frame = simulate_line(60).assign(
        store=cells, age=cells, zip=np.resize([2139, 10001, 94110], 60)
    )
    assert get_sample(frame, "y ~ I(store)").columns["store"][:3].tolist() == [7, 12, 45]
    assert get_sample(frame, "y ~ age").columns["age"][:3].tolist() == [7, 12, 45]
    assert set(get_sample(frame, "y ~ zip").columns["zip"].levels) == {"2139", "10001", "94110"}
    with pytest.raises(reportgen.InputError, match=r"factor\(k\).*I\(k\)"):
        get_sample(frame.assign(k=[f"{i:03}" for i in range(60)]), "y ~ k")


@pytest.mark.parametrize(
    ("cells", "name"), [(["007", "012", "101"], "size_code"), ([2139, 94110], "zip")]
)
def test_codes_predict_their_group_mean(tmp_path, cells, name):
    frame = simulate_line(60).assign(**{name: np.resize(cells, 60)})
    analysis = reportgen.analyze(frame, f"y ~ {name}", keep_form=True)
    analysis.save(tmp_path / "r.json")
    expected = frame.groupby(name).y.transform("mean")
    for index in (0, len(cells) - 1):
        new = frame.iloc[[index]]
        for actual in (analysis.predict(new), reportgen.predict(tmp_path / "r.json", new)):
            assert actual["mean"].item() == pytest.approx(expected[index])


@pytest.mark.parametrize("code", [-999, -99, -9, -1, 99, 999, 9999, -999.25])
def test_undeclared_missing_codes_raise(code):
    frame = simulate_line(60).assign(x=np.linspace(18, 77, 60))
    frame.loc[[5, 17, 40], "x"] = code
    with pytest.raises(reportgen.InputError, match=f"3 rows.*--missing={code} .*--not-missing="):
        get_sample(frame)
    assert len(get_sample(frame, missing=code)) == 57
    assert len(get_sample(frame, not_missing=code)) == 60
    assert len(get_sample(frame, "y ~ z")) == 60


@pytest.mark.parametrize(
    "cell", ["<140", "> 200", "≤0.5", "<LOD", "BDL", "ND", "trace", "10-12", "65+", "5 lb"]
)
def test_undeclared_censored_values_raise(cell):
    frame = simulate_line(60).astype({"y": object})
    frame.loc[[5, 17], "y"] = cell
    with pytest.raises(reportgen.InputError, match=r"2 censored.*row 5.*--missing") as error:
        get_sample(frame)
    assert cell in str(error.value)
    with pytest.raises(reportgen.InputError, match=r"values, and.*--missing=MARK"):
        get_sample(frame, redact=True)
    assert len(get_sample(frame, missing=cell)) == 58


def test_minus_nine_in_an_indicator_raises():
    with pytest.raises(reportgen.InputError, match="--missing=-9 "):
        get_sample(simulate_line(60).assign(x=np.resize([0, 1, 1, 0, -9], 60)))


def test_a_label_must_name_a_column_of_some_table():
    tables = [read_table(simulate_line()), read_table(simulate_line().assign(cost=1))]
    require_labelled_columns(tables, {"labels": {"X": "Hours"}, "units": {"cost": "$"}})
    with pytest.raises(reportgen.InputError, match="--unit: no column 'yy'; did you mean 'y'"):
        require_labelled_columns(tables, {"units": {"yy": "kWh"}})


MONTHS = pd.period_range("2021-01", periods=36, freq="M")
UNPADDED_MONTHS = [f"{month.year}.{month.month}" for month in MONTHS]
HOURS = pd.date_range("2024-01-13", periods=37, freq="h")


def format_intervals(date_format, separator):
    bounds = HOURS.strftime(date_format)
    return bounds[:-1] + separator + bounds[1:]


@pytest.mark.parametrize(
    ("periods", "is_shuffled"),
    [
        (UNPADDED_MONTHS, True),
        (list(map(float, UNPADDED_MONTHS)), False),
        (MONTHS.strftime("%Y.%m"), True),
        (MONTHS.strftime("%Y.%m").astype(float), True),
        ([f"{2001 + i // 4}.{i % 4 + 1}" for i in range(36)], True),
        (np.round(2001 + np.arange(36) / 10, 1), True),
        (format_intervals("%d.%m.%Y %H:%M", " - "), True),
        (format_intervals("%Y-%m-%d %H:%M", " to "), True),
        (format_intervals("%Y-%m-%dT%H:%MZ", "/"), True),
        (format_intervals("%d %b %Y %H:%M", "–"), True),
    ],
)
def test_periods_are_consecutive(periods, is_shuffled):
    frame = simulate_line(36).assign(t=periods)
    rows = frame.sample(frac=1, random_state=0) if is_shuffled else frame
    sample = get_sample(rows, "y ~ lag(y, 1)", time="t")
    assert sample.labels.rows.tolist() == list(range(1, 36))


def test_ambiguous_periods_raise():
    frame = simulate_line(36).assign(t=list(map(float, UNPADDED_MONTHS)))
    weeks = frame.assign(t=[f"2021.{week}" for week in range(1, 37)])
    for rows in (frame.sample(frac=1, random_state=0), frame.sort_values("t"), weeks):
        with pytest.raises(reportgen.InputError, match=r"2021\.1\b.*2021\.10"):
            get_sample(rows, time="t")


def test_new_rows_are_read_as_year_dot_month():
    frame = simulate_line(36).assign(t=UNPADDED_MONTHS)
    analysis = reportgen.analyze(frame, "y ~ t", keep_form=True)
    expected = np.polyval(np.polyfit(np.arange(36), frame.y, 1), [36, 37, 45])
    actual = analysis.predict(pd.DataFrame({"t": ["2024.1", "2024.2", "2024.10"]}))
    assert actual["mean"].tolist() == pytest.approx(expected)
    actual = analysis.predict(pd.DataFrame({"t": ["2024.10"]}))
    assert actual["mean"].item() == pytest.approx(expected[2])


@pytest.mark.parametrize("frequency", ["15min", "h"])
@pytest.mark.parametrize("representation", ["aware", "iso", "dotted", "naive"])
def test_dst_transition_preserves_order_and_local_time(frequency, representation):
    times = pd.date_range("2023-10-29", periods=40, freq=frequency, tz="Europe/Berlin")
    cells = {
        "aware": times,
        "iso": times.astype(str),
        "dotted": times.strftime("%d.%m.%Y %H:%M %z"),
        "naive": times.tz_localize(None),
    }
    frame = simulate_line(40).assign(t=cells[representation])
    rows = frame if representation == "naive" else frame.sample(frac=1, random_state=0)
    sample = get_sample(rows, "y ~ lag(y, 1)", time="t")
    assert sample.labels.rows.tolist() == list(range(1, 40))
    assert np.round(sample.order.times * 1440 % 1440).tolist() == list(
        (times.hour * 60 + times.minute)[1:]
    )


@pytest.mark.parametrize(
    ("name", "is_sorted", "is_time"),
    [
        ("date_of_birth", False, False),
        ("DOB", True, False),
        ("HireDate", True, False),
        ("licence_date", False, False),
        ("licence_date", True, True),
        ("date", False, True),
        ("Sale date", False, True),
    ],
)
def test_time_column_detection(name, is_sorted, is_time):
    days = np.random.default_rng(0).choice(9000, 60, replace=False)
    dates = pd.to_datetime(np.sort(days) if is_sorted else days, unit="D")
    assert get_sample(simulate_line(60).assign(**{name: dates})).order.time_column == (
        name if is_time else None
    )


def test_codes_with_a_suffix_keep_their_rows_as_categories():
    cells = [str(100 + i // 3) for i in range(58)] + ["136A"] * 2
    frame = simulate_line(60).assign(family=cells)
    assert len(get_sample(frame, "y ~ factor(family)").columns["family"].levels) == 21
    assert len(get_sample(frame, cluster="family")) == 60
