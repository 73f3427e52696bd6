"""The corrections that change a number in the record, or reject input that was once accepted."""

import re
from collections.abc import Callable
from fnmatch import fnmatchcase

from msgspec import Struct

from reportgen.audit import conditions
from reportgen.audit.conditions import Evidence
from reportgen.audit.tolerance import KeyPath

_ALL_KEYS = ("*",)
_FIT_KEYS = ("model.*", "recommended.*", "search.*")
_SERIAL_TESTS = ("durbin_watson", "breusch_godfrey", "lag_1", "ljung_box", "runs", "seasonal_lag")
_NO_KEYS = ()  # the input is now rejected


class Correction(Struct, frozen=True):
    version: str  # the first release that includes it
    description: str
    applies_to: Callable[[Evidence], bool]
    key_patterns: tuple[str, ...] = _ALL_KEYS  # globs over dotted record keys that it may change

    def may_change(self, key_path: KeyPath) -> bool:
        dotted_key = ".".join(map(str, key_path))
        return any(fnmatchcase(dotted_key, pattern) for pattern in self.key_patterns)


CORRECTIONS = (
    Correction(
        "0.2.0", "data rows are no longer taken for footnotes", conditions.has_footnote_like_rows
    ),
    Correction(
        "0.2.0",
        "rows of totals are found wherever they stand, and only in files laid out by hand",
        conditions.has_other_summary_rows,
    ),
    Correction(
        "0.2.0",
        "a sheet's percent formats are read beyond row 300",
        conditions.has_late_percent_formats,
    ),
    Correction(
        "0.2.0",
        "a merged cell of an .ods file applies to each of its rows",
        conditions.has_merged_ods_cells,
    ),
    Correction(
        "0.2.0",
        "group labels that differ only in spaces are one group",
        conditions.has_group_label_variants,
    ),
    Correction(
        "0.2.0",
        "a suffix, as in 800m, is no longer read as a multiplier without evidence",
        conditions.has_multiplier_suffixes,
    ),
    Correction(
        "0.2.0",
        "categories that differ in case, as CO and Co do, are no longer merged without evidence",
        conditions.has_case_variants,
    ),
    Correction(
        "0.2.0", "postal codes and codes such as 007 are categories", conditions.has_code_columns
    ),
    Correction(
        "0.2.0",
        "codes for a missing value, such as -999, are no longer used as numbers",
        conditions.has_missing_value_codes,
        _NO_KEYS,
    ),
    Correction(
        "0.2.0",
        "rows with a bound, such as <140, are no longer dropped",
        conditions.has_censored_values,
        _NO_KEYS,
    ),
    Correction(
        "0.2.0", "periods such as 2021.10 are read as year and month", conditions.has_dotted_periods
    ),
    Correction(
        "0.2.0",
        "dates keep their local time, also where the clocks change",
        conditions.has_local_times,
    ),
    Correction(
        "0.2.0",
        "the order in time is found in local times and numbered periods, not in dates of birth",
        conditions.has_time_column,
        ("data.time", *(f"*.tests.{name}.*" for name in _SERIAL_TESTS)),
    ),
    Correction(
        "0.2.0",
        "a large table's sample is drawn in the corrected order in time",
        conditions.has_time_ordered_sample,
        ("*.tests.*", "search.*"),
    ),
    Correction(
        "0.2.0",
        "comparisons, and factors in a model without an intercept, are coded as in R",
        conditions.has_corrected_factor_coding,
        _FIT_KEYS,
    ),
    Correction(
        "0.2.0",
        "a constant in brackets, as in - (1), sets the intercept as in R",
        conditions.has_subtracted_parentheses,
        ("model.formula",),
    ),
    Correction(
        "0.2.0", "a Boolean response gets a logistic model", conditions.has_specified_glm, _FIT_KEYS
    ),
    Correction(
        "0.2.0",
        "a logistic or count model can be the recommended model",
        conditions.has_recommended_glm,
        ("recommended.*", "search.*"),
    ),
    Correction("0.2.0", "a spline keeps repeated knots", conditions.has_repeated_knots, _FIT_KEYS),
    Correction(
        "0.2.0",
        "a spline that the search tries keeps repeated knots",
        conditions.has_spline_candidate_with_ties,
        ("search.*",),
    ),
    Correction(
        "0.2.0",
        "R², F and RESET allow for an implied or missing intercept",
        conditions.has_no_intercept,
        ("*.fit.*r2", "*.fit.f", "*.fit.f_p", "*.tests.reset.*", "search.*"),
    ),
    Correction(
        "0.2.0",
        "extreme values, offsets and scales no longer cost precision",
        conditions.has_extreme_values,
        _FIT_KEYS,
    ),
    Correction(
        "0.2.1",
        "White's test no longer counts a product that is zero in every row",
        conditions.has_zero_white_products,
        ("*.tests.white.*",),
    ),
    Correction(
        "0.2.1",
        "the GVIF and White's test allow for a constant column, or columns with a constant sum",
        conditions.has_implied_intercept,
        ("*.gvif.*", "*.tests.white.*"),
    ),
)


def find_corrections(report_version: str, evidence: Evidence) -> list[Correction]:
    """Return the corrections released after `report_version` that apply to `evidence`."""
    return [
        correction
        for correction in CORRECTIONS
        if _parse_version(report_version) < _parse_version(correction.version)
        and correction.applies_to(evidence)
    ]


def _parse_version(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d{1,9}", version)))
