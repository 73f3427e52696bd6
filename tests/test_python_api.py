import io
import os
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

import reportgen
from tests.support import load_example, simulate_line


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(1)
    frame = simulate_line(90).assign(w=rng.uniform(1, 3, 90), site=np.arange(90) // 6)
    return frame.assign(
        visits=rng.poisson(frame.w * np.exp(0.2 * frame.x)),
        misses=rng.integers(1, 9, 90),
        event=(rng.uniform(0, 11, 90) < frame.x).astype(int),
    )


def test_frames_match_statsmodels(data):
    shuffled = data.assign(t=np.random.default_rng(0).permutation(90)).rename(index="r{}".format)
    analysis = reportgen.analyze(shuffled, "y ~ x + g", time="t", keep_form=True, errors="hc3")
    expected = smf.ols("y ~ x + g", shuffled).fit(cov_type="HC3")
    assert analysis.coefficients.loc["x", "se"] == pytest.approx(expected.bse["x"])
    assert analysis.coefficients.loc["x", "statistic"] == pytest.approx(expected.tvalues["x"])
    pd.testing.assert_series_equal(analysis.rows["residual"], expected.resid, check_names=False)
    assert analysis.term_tests.loc["x", "statistic"] == pytest.approx(expected.tvalues["x"] ** 2)
    means = [expected.predict(shuffled.assign(g=level)).mean() for level in "abc"]
    assert analysis.adjusted_means["estimate"].tolist() == pytest.approx(means)
    assert set(analysis.effects["column"]) == {"x", "g"}


def test_frames_are_for_the_recommended_model():
    analysis = reportgen.analyze(load_example("salaries"), "salary ~ years")
    assert analysis.coefficients.loc["years", "estimate"] < 0.1
    assert analysis.verdicts.loc["linearity", "status"] == "ok"
    assert analysis.candidates.query("is_best")["formula"].tolist() == ["log(salary) ~ years"]
    assert analysis.adjusted_means["estimate"].empty


def test_redaction_withholds_rows(data):
    with pytest.raises(reportgen.InputError, match="redact"):
        _ = reportgen.analyze(data, "y ~ x", redact=True).rows


def test_plot_returns_editable_artists(data):
    analysis = reportgen.analyze(data, "y ~ x", keep_form=True, labels={"x": r"$\bad{ $"})
    expected = smf.ols("y ~ x", data).fit().get_influence().resid_studentized_internal
    points = analysis.plot("qq").axes[0].collections[-1].get_offsets()
    np.testing.assert_allclose(points[:, 1], np.sort(expected))
    analysis.plot("effect:x").savefig(io.BytesIO(), format="png")
    with pytest.raises(reportgen.InputError, match=r"no chart 'pie'.* qq, .*effect:x"):
        analysis.plot("pie")


def test_polars_input_equals_pandas_input(data, tmp_path):
    frame = data[::-1].reset_index(drop=True).assign(day=pd.date_range("2024-01-01", periods=90))
    polars_frame = pl.from_pandas(frame).cast({"g": pl.Categorical, "day": pl.Date})
    expected, actual = (reportgen.analyze(f, "y ~ x + g + day") for f in (frame, polars_frame))
    pd.testing.assert_frame_equal(actual.coefficients, expected.coefficients)
    pd.testing.assert_frame_equal(actual.predict(polars_frame), expected.predict(frame))
    actual.save(tmp_path / "r.json")
    assert reportgen.verify(tmp_path / "r.json", polars_frame)
    result = reportgen.batch(polars_frame, "y ~ x", by="g", output=tmp_path / "out", jobs=1)
    assert not result.failures
    assert len(pd.read_excel(tmp_path / "out" / "summary.xlsx", engine="openpyxl")) == 3


POISSON, BINOMIAL = sm.families.Poisson(), sm.families.Binomial()


@pytest.mark.parametrize(
    "build_model",
    [
        lambda d: smf.ols("np.log(y) ~ x + C(g)", d, subset=d.z > -1),
        lambda d: smf.wls("y ~ x", d.assign(y=d.y.mask(d.z > 1)), weights=1 / d.w),
        lambda d: smf.logit("event ~ x", d),
        lambda d: smf.poisson("visits ~ x", d, exposure=d.w),
        lambda d: smf.glm("visits ~ x", d, family=POISSON, offset=np.log(d.w)),
        lambda d: smf.glm("visits + misses ~ x", d, family=BINOMIAL),
        lambda d: smf.glm("answer ~ x", d.assign(answer=d.event.map(str)), family=BINOMIAL),
    ],
)
def test_statsmodels_result_is_reproduced(data, build_model):
    columns, result = list(data), build_model(data).fit()
    coefficients = reportgen.analyze(result, keep_form=True).coefficients
    assert coefficients.loc["x", "estimate"] == pytest.approx(result.params["x"], rel=1e-6)
    assert list(data) == columns


def test_statsmodels_clusters_are_kept(data):
    result = smf.ols("y ~ x", data).fit(cov_type="cluster", cov_kwds={"groups": data.site})
    assert reportgen.analyze(result).record.model.inference.cluster == "site"


@pytest.mark.parametrize(
    ("fit", "message"),
    [
        (lambda d: smf.ols("y ~ x", d), "must be the fitted result"),
        (lambda d: sm.OLS(d.y, d.x).fit(), "must be the fitted result"),
        (lambda d: smf.rlm("y ~ x", d).fit(), "RLM is not supported"),
        (lambda d: smf.glm("y ~ x", d, freq_weights=d.misses).fit(), "freq_weights"),
        (lambda d: smf.ols("y ~ x", d).fit_regularized(alpha=1), "does not reproduce"),
    ],
)
def test_statsmodels_refusals(data, fit, message):
    with pytest.raises(reportgen.InputError, match=message):
        reportgen.analyze(fit(data))


@pytest.mark.skipif(sys.platform != "linux", reason="other systems require Unicode file names")
@pytest.mark.usefixtures("skip_standard_candidates", "skip_chart_rendering")
def test_file_name_that_is_not_utf8_is_reported_with_a_placeholder(data, tmp_path):
    path = tmp_path / os.fsdecode("café.csv".encode("latin-1"))
    data.to_csv(path, index=False)
    analysis = reportgen.analyze(path, "y ~ x", predict=path)
    analysis.save(tmp_path / "report.html", tmp_path / "report.json")
    assert analysis.record.data.name == "caf?.csv"
    assert reportgen.verify(tmp_path / "report.json", path, predict=path)


@pytest.mark.parametrize("options", [{"title": "caf\udce9"}, {"labels": {"x": "caf\udce9"}}])
def test_option_that_is_not_utf8_is_rejected(data, options):
    with pytest.raises(reportgen.InputError, match=f"{next(iter(options))}: .* not valid UTF-8"):
        reportgen.analyze(data, "y ~ x", **options)
