"""A baseline for speed: a diagnostic report scripted with statsmodels and matplotlib.

    python report.py DATA FORMULA OUTPUT [GROUP_COLUMN]

It fits the nine usual forms, and tests and plots the first and the best. Groups use every core.
"""

import base64
import io
import sys
from multiprocessing import Pool
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy import stats
from statsmodels.api import nonparametric, tsa
from statsmodels.formula.api import ols
from statsmodels.stats import api as tests

FORMS = [
    ("y", "@"),
    ("np.sqrt(y)", "@"),
    ("np.log(y)", "@"),
    ("np.exp(y / y.max())", "@"),
    ("I(1 / y)", "@"),
    ("I(1 / np.sqrt(y))", "@"),
    ("y", "np.log(@)"),
    ("np.log(y)", "np.log(@)"),
    ("y", "@ + I(@**2)"),
]


def render_plot(title, x, y=None, smooth=False):
    figure = Figure((5, 3.2), dpi=128, layout="tight")
    axes = figure.add_subplot(title=title)
    if y is None:
        axes.hist(x, 30)
    else:
        axes.plot(x, y, ".", alpha=0.5)
    if smooth:
        axes.plot(*nonparametric.lowess(y, x, it=0, delta=np.ptp(x) / 100).T)
    figure.savefig(file := io.BytesIO(), format="png")
    return (
        f'<img width=310 src="data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}">'
    )


def render_section(fit):
    e, x, influence = fit.resid, fit.model.exog, fit.get_influence()
    z = influence.resid_studentized_internal
    statistics = {
        "RESET": tests.linear_reset(fit).pvalue,
        "Breusch-Pagan": tests.het_breuschpagan(e, x)[1],
        "Durbin-Watson": tests.durbin_watson(e),
        "Shapiro-Wilk": stats.shapiro(e[:5000]).pvalue,
        "Jarque-Bera": tests.jarque_bera(e)[1],
        "Cook's distance": influence.cooks_distance[0].max(),
        "VIF": np.linalg.inv(np.corrcoef(x[:, 1:].T)).diagonal().max(),
    }
    plots = [
        render_plot("Residuals", fit.fittedvalues, e, smooth=True),
        render_plot("Spread", fit.fittedvalues, np.abs(z) ** 0.5, smooth=True),
        render_plot("Q-Q", *stats.probplot(z, fit=False)),
        render_plot("Histogram", z),
        render_plot("Leverage", influence.hat_matrix_diag, z),
        render_plot("Autocorrelation", range(16), tsa.acf(e, nlags=15)),
        *(
            render_plot(name, x[:, j], e + fit.params[name] * x[:, j], smooth=True)
            for j, name in list(enumerate(fit.params.index))[1:5]
        ),
    ]
    return "".join([fit.summary().as_html(), pd.DataFrame([statistics]).to_html(), *plots])


def write_report(frame, formula, output):
    predictors = formula.partition("~")[2].split("+")
    formulas = [f"{y} ~ {'+'.join(x.replace('@', p) for p in predictors)}" for y, x in FORMS]
    fits = pd.Series({text: ols(text, frame).fit() for text in formulas})
    r2 = fits.map(lambda fit: fit.rsquared).sort_values(ascending=False)
    page = (
        r2.to_frame("R²").to_html()
        + render_section(fits.iloc[0])
        + render_section(fits[r2.idxmax()])
    )
    if output.suffix == ".pdf":
        from weasyprint import HTML

        HTML(string=page).write_pdf(output)
    else:
        output.write_text(page, encoding="utf-8")


if __name__ == "__main__":
    table, formula, output = pd.read_csv(sys.argv[1]), sys.argv[2], Path(sys.argv[3])
    if len(sys.argv) > 4:
        groups = table.groupby(sys.argv[4])
        with Pool() as pool:
            pool.starmap(
                write_report, [(rows, formula, output.with_stem(str(g))) for g, rows in groups]
            )
    else:
        write_report(table, formula, output)
