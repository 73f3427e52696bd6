"""Findings from the acceptance criteria, the thresholds and held-out rows."""

from collections.abc import Iterator

import msgspec

from reportgen.checks.assessment import assess_model
from reportgen.checks.verdict import SEVERITY
from reportgen.core import formatting
from reportgen.core.settings import Thresholds
from reportgen.results.analysis_result import AnalysisResult
from reportgen.results.effects import ALPHA
from reportgen.text.checks import describe_verdict
from reportgen.text.findings.base import Finding
from reportgen.text.gates import describe_threshold_changes

_MIN_HELD_OUT_R2 = -0.1  # a weak but real effect can score slightly below 0
_MIN_TEST_ROW_COUNT = 20


def find_gate_failures(analysis: AnalysisResult) -> Iterator[Finding]:
    if analysis.test_failures:
        text = "Do not rely on the answer: it fails the test on held-out rows."
        if analysis.recommended and "recommended" not in analysis.test_failures:
            text = "Do not rely on the predictions: their model fails the test on held-out rows."
        yield Finding(
            "test_failure",
            "violated",
            reliability=text,
            advice="Find out how the test rows differ from the others (units, period or source) "
            "before anyone acts on this model.",
        )
    if not analysis.meets_criteria:
        advice = "Improve the data or the model until the criteria are met."
        if analysis.recommended and all(c.models["recommended"].met for c in analysis.criteria):
            advice = (
                "The recommended model meets the criteria. If its form is acceptable, run it "
                "again with that formula."
            )
        text = "The result does not meet its acceptance criteria."
        yield Finding("unmet_criteria", "violated", reliability=text, advice=advice)


def find_threshold_effects(analysis: AnalysisResult) -> Iterator[Finding]:
    """Changed thresholds, and the violations that are more severe under the default ones."""
    if not (note := describe_threshold_changes(msgspec.to_builtins(analysis.settings.thresholds))):
        return
    result = analysis.reported
    default_assessment = assess_model(result.model, Thresholds())
    masked = formatting.format_list(
        describe_verdict(default_assessment, check).violation
        for check, verdict in default_assessment.verdicts.items()
        if SEVERITY[verdict.status] > SEVERITY[result.verdicts[check].status]
    )
    yield Finding(
        "changed_thresholds",
        "caution" if masked else "ok",
        reliability=masked and f"The standard thresholds would judge {masked} more severely.",
        warning=note,
    )


def find_poor_predictions(analysis: AnalysisResult) -> Iterator[Finding]:
    result = analysis.reported
    model, labels = result.model, result.model.sample.labels
    if error := analysis.gross_error:
        yield Finding(
            "poor_prediction",
            "caution",
            cause="the large misses at the extremes",
            warning="Do not use the recommended model for totals or extreme cases: in original "
            "units its largest misses exceed those of the model as asked, and it is far too "
            f"{'high' if error.is_overprediction else 'low'} for "
            f"{labels.format_rows([error.row_index])}.",
        )
        return
    # A model that claims no effect is not expected to outperform the mean.
    if analysis.test_failures or all(each.p >= ALPHA for each in result.predictor_effects):
        return
    score = next(reversed(analysis.scores.values()), None)
    has_test = score and score.rows >= _MIN_TEST_ROW_COUNT
    r2 = score.r2 if score and has_test else model.compute_original_r2(held_out=True)
    if r2 is not None and r2 < _MIN_HELD_OUT_R2:
        yield Finding(
            "poor_prediction",
            "caution",
            cause="the poor predictions",
            warning=f"On {'the test rows' if has_test else 'rows left out of the fit'}, the model "
            f"predicts {labels.get_column_label(model.response)} worse than a plain average does.",
            advice="Do not predict from this model.",
        )
