"""Gate failures and threshold changes, in the form that every output shows."""

from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from reportgen.checks.verdict import SEVERITY
from reportgen.core import formatting
from reportgen.core.settings import Thresholds
from reportgen.record import analysis as records
from reportgen.record.analysis import CriterionOutcome, ThresholdChange
from reportgen.results.analysis_result import AnalysisResult
from reportgen.results.criteria import Criterion, Outcome, find_unassessed_checks
from reportgen.results.holdout_gate import HoldoutFailure, UnpredictableRows

MODEL_TITLES = {"specified": "the model as asked", "recommended": "the recommended model"}
_CRITERION_TITLES = {
    "min_rows": "Rows used",
    "min_r2": "R²",
    "min_adj_r2": "Adjusted R²",
    "max_vif": "Largest VIF",
    "max_cv_rmse": "CV(RMSE)",
    "max_nmbe": "Absolute mean bias (NMBE)",
    "max_p": "Largest p value of a predictor",
    "no_violations": "Violated assumptions",
}
_DECIMALS = {"min_rows": 0, "max_vif": 2}
_DEFAULT_DECIMALS, _MAX_DECIMALS = 3, 7


def find_threshold_changes(thresholds: Mapping[str, float]) -> list[ThresholdChange]:
    defaults = msgspec.structs.asdict(Thresholds())
    return [
        ThresholdChange(name, thresholds[name], default)
        for name, default in defaults.items()
        if thresholds.get(name, default) != default
    ]


def describe_threshold_changes(thresholds: Mapping[str, float]) -> str | None:
    """Also takes `record["settings"]["thresholds"]`, from any version."""
    changes = formatting.format_list(
        f"{change.name} from {change.default:.10g} to {change.value:.10g}"
        for change in find_threshold_changes(thresholds)
    )
    return f"The checks' thresholds were changed: {changes}." if changes else None


def describe_criteria(analysis: AnalysisResult) -> list[records.Criterion]:
    return [_describe_criterion(criterion) for criterion in analysis.criteria]


def _describe_criterion(criterion: Criterion) -> records.Criterion:
    models = {
        key: CriterionOutcome(_format_outcome(criterion, outcome), outcome.met)
        for key, outcome in criterion.models.items()
    }
    *_, reported = models.values()
    deciding = next((outcome for outcome in models.values() if not outcome.met), reported)
    bound = "at least" if criterion.setting.startswith("min_") else "at most"
    required = "none" if criterion.limit is None else f"{bound} {criterion.limit:,.10g}"
    title = _CRITERION_TITLES[criterion.setting]
    return records.Criterion(title, required, deciding.found, criterion.met, models)


def _format_outcome(criterion: Criterion, outcome: Outcome) -> str:
    if criterion.limit is None:
        parts = [formatting.format_list(outcome.violated_checks)]
        if outcome.unassessed_checks:
            parts.append(f"{formatting.format_list(outcome.unassessed_checks)} not assessed")
        return "; ".join(filter(None, parts)).replace("_", " ") or "none"
    if (value := outcome.value) is None:
        return "cannot be computed"
    decimals = _DECIMALS.get(criterion.setting, _DEFAULT_DECIMALS)
    # Add decimal places until a failing value no longer prints as the limit.
    while (
        not outcome.met and round(value, decimals) == criterion.limit and decimals < _MAX_DECIMALS
    ):
        decimals += 1
    return formatting.format_fixed(value, decimals)


def describe_test_failures(analysis: AnalysisResult) -> dict[str, str]:
    """Keyed like `AnalysisResult.test_failures`."""
    return {
        key: f"Test of {MODEL_TITLES[key] if analysis.recommended else 'the model'}: "
        + _describe_holdout_failure(failure)
        for key, failure in analysis.test_failures.items()
    }


def _describe_holdout_failure(failure: HoldoutFailure) -> str:
    if isinstance(failure, UnpredictableRows):
        return (
            f"only {failure.row_count:,} of {failure.response_count:,} test rows can be predicted"
        )
    causes = []
    if failure.is_undercovered:
        counts = f"{failure.miss_count:,} of {failure.row_count:,}"
        causes.append(f"{counts} test rows fall outside their 95% intervals")
    if failure.bias:
        subject = "the predictions" if causes else "the predictions for the test rows"
        causes.append(f"{subject} run too {'low' if failure.bias > 0 else 'high'}")
    return ", and ".join(causes)


def describe_model_failures(analysis: AnalysisResult) -> Iterator[str]:
    """Failures of `criteria` and `fail_on`, which do not depend on the test data."""
    for criterion in describe_criteria(analysis):
        if not criterion.met:
            values = formatting.format_list(
                outcome.found + (f" for {MODEL_TITLES[key]}" if analysis.recommended else "")
                for key, outcome in criterion.models.items()
                if not outcome.met
            )
            yield f"{criterion.name}: required {criterion.required}, found {values}"
    if not (level := analysis.settings.fail_on):
        return
    for key, result in analysis.results.items():
        unassessed = find_unassessed_checks(result)
        for name, verdict in result.verdicts.items():
            if name in unassessed or SEVERITY[verdict.status] >= SEVERITY[level]:
                yield f"{name} of the {key} model: {verdict.status.replace('_', ' ')}"


def read_recorded_failures(record: Mapping[str, Any]) -> list[str]:
    """The `Analysis.failures` that a record states. For 0.1.0, its unmet criteria."""
    unmet = [
        f"{criterion['name']}: required {criterion['required']}, found {criterion['found']}"
        for criterion in record["criteria"]
        if not criterion["met"]
    ]
    test_failures = (score.get("failure") for score in record["test_scores"].values())
    return [*filter(None, test_failures), *record.get("gate_failures", unmet)]


def list_failures(analysis: AnalysisResult) -> list[str]:
    """Return the causes of exit status 1: a failed `test`, unmet `criteria`, and `fail_on`."""
    return [*describe_test_failures(analysis).values(), *describe_model_failures(analysis)]
