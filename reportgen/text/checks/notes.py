"""The text of skip reasons and of the notes on hypothesis tests."""

from reportgen.checks.diagnosis.diagnose import SkipReason
from reportgen.model.distributions import Caveat, HypothesisTest, Lag, Subsample
from reportgen.model.sample import SUBSAMPLE_SIZE

_SUBSAMPLE_TEMPLATE = "on a sample of {:,} rows"
SUBSAMPLE_PHRASE = _SUBSAMPLE_TEMPLATE.format(SUBSAMPLE_SIZE)
SKIP_REASONS = {
    SkipReason.PERFECT_FIT: "the model fits every row exactly",
    SkipReason.TOO_FEW_ROWS: "there are too few rows",
    SkipReason.PERFECT_FIT_WITHOUT_OUTLIERS: "no error is left to examine, apart from stray rows",
    SkipReason.PERFECT_NONLINEAR_FIT: "the curve accounts for every row exactly",
    SkipReason.NOT_CONVERGED: "the fit did not converge",
    SkipReason.WRONG_DISPERSION: "the counts already depart from the model in their spread",
    SkipReason.FREQUENCY_WEIGHTS: "each row stands for a different number of cases",
}
_CAVEATS = {
    Caveat.PERFECT_FIT: SKIP_REASONS[SkipReason.PERFECT_FIT],
    Caveat.REDACTED: "it describes one row, and is withheld",
    Caveat.TOO_FEW_ROWS: "too few rows",
    Caveat.TOO_FEW_ROWS_FOR_P_VALUE: "too few rows for a p value",
    Caveat.TOO_FEW_ROWS_FOR_TERMS: "too few rows for the terms that this test needs",
    Caveat.TOO_FEW_REPLICATES: "too few rows repeat the same predictor values",
    Caveat.TOO_FEW_CYCLES: "the rows are not dated through two cycles",
    Caveat.TOO_MANY_TERMS: "too many terms to cross; the test on the fitted value stands in",
    Caveat.UNBALANCED_SIGNS: "too few residuals on one side of the median",
    Caveat.ALIASED_TERMS: "the model already holds every term that this test would add",
    Caveat.LAGGED_RESPONSE: "not valid with a lagged response; see Breusch-Godfrey",
    Caveat.NORMAL_APPROXIMATION: "normal approximation",
}


def describe_test_note(test: HypothesisTest) -> str:
    match test.note:
        case None:
            return ""
        case Subsample(row_count):
            return _SUBSAMPLE_TEMPLATE.format(row_count)
        case Lag(row_count):
            return f"lag {row_count:,}"
        case caveat:
            return _CAVEATS[caveat]
