"""The summary's next steps, derived from the ranked findings."""

from collections.abc import Sequence

from reportgen.results.analysis_result import AnalysisResult
from reportgen.results.effects import ALPHA
from reportgen.results.result import ModelResult
from reportgen.text import effect_phrases
from reportgen.text.findings import Finding

_MAX_STEP_COUNT = 4


def list_next_steps(analysis: AnalysisResult, findings: Sequence[Finding]) -> list[str]:
    """Only the status "ok" permits a step that recommends using the answer."""
    status = findings[0].status
    steps = (
        [_describe_usage(analysis.reported)]
        if status == "ok" and not analysis.is_comparison
        else []
    )
    steps += [finding.advice for finding in findings if finding.advice]
    if analysis.search.best and not analysis.recommended:
        steps.insert(
            status == "violated", "When the form can change, switch to the best model in the table."
        )
    elif analysis.recommended and status != "violated" and not findings[0].headline:
        is_predictive = all(finding.kind != "poor_prediction" for finding in findings)
        purpose = "predictions and further work" if is_predictive else "the size of effects"
        steps.append(f"For {purpose}, use the recommended model, as this page does.")
    return steps[:_MAX_STEP_COUNT] or ["Quote the answer as a rough guide, with its interval."]


def _describe_usage(result: ModelResult) -> str:
    model, labels = result.model, result.model.sample.labels
    if all(predictor.p >= ALPHA for predictor in result.headline_predictors):
        return (
            "Treat the link as unproven, not as absent. If a difference of the size above would "
            "matter, collect more data."
        )
    column = result.headline_predictors[0].column
    if (
        len(model.formula.terms_by_predictor) > 1
        or column not in model.numeric_predictors
        or labels.redact
    ):
        return "Use the answer for cases like those in the data; for others it is untested."
    values, name = model.numeric_predictors[column], labels.get_column_label(column)
    low, high = effect_phrases.format_range(
        labels, column, float(values.min()), float(values.max())
    )
    return f"Use the answer for {name} from {low} to {high}; beyond that it is untested."
