"""The sheet names and headings of the Excel workbook."""

from reportgen.core.formatting import capitalize_first

SUMMARY_SHEET, ROWS_SHEET, PROVENANCE_SHEET = "Summary", "Rows", "Provenance"
DATE_UNIT = "days since 1970"
PROVENANCE_HEADINGS = "Item", "Value"
SHEET_NOTE = (
    "The other sheets hold the report's tables, unrounded. An effect whose unit is “share” is a "
    "proportion: 0.08 is 8%."
)
# The titles of sheets and columns, by key of the record. Any other key is its own title.
_TITLES = {
    "anova": "Analysis of variance",
    "box_cox": "Box-Cox",
    "box_tidwell": "Box-Tidwell",
    "gvif": "Variance inflation",
    "sensitivity": "Other methods",
    "test_scores": "Held-out scores",
    "verdicts": "Checks",
    "ci_low": "95% low",
    "ci_high": "95% high",
    "low": "95% low",
    "high": "95% high",
    "mean_ci_low": "95% low, mean",
    "mean_ci_high": "95% high, mean",
    "pi_low": "95% low, one case",
    "pi_high": "95% high, one case",
    "cooks_d": "Cook's distance",
    "cv_r2": "R², held out",
    "dffits": "DFFITS",
    "is_best": "Best",
    "largest_dfbetas": "Max. DFBETAS",
    "mae": "MAE",
    "r2": "R²",
    "r2_original": "R², original units",
    "rmse": "RMSE",
    "sd": "Std. dev.",
    "se": "Std. error",
    **{symbol: symbol for symbol in ("df", "p", "r", "t")},
}


def get_title(key: str) -> str:
    return _TITLES.get(key, capitalize_first(key.replace("_", " ")))
