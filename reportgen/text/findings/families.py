"""Findings on the fit of a binomial or count model: separation, convergence and few events."""

from collections.abc import Iterator

from reportgen.core import formatting
from reportgen.formula.tree import find_columns
from reportgen.results.analysis_result import AnalysisResult
from reportgen.text.families import describe_event
from reportgen.text.findings.base import Finding

_MIN_EVENTS_PER_COEFFICIENT = 5  # Vittinghoff and McCulloch (2007)


def find_fit_failures(analysis: AnalysisResult) -> Iterator[Finding]:
    model = analysis.reported.model
    if not (glm := model.glm):
        return
    solution, response = glm.solution, glm.solution.response
    if not solution.has_converged:
        yield Finding(
            "failed_fit",
            "violated",
            reliability="Do not rely on the answer: the fit did not converge, so its numbers are "
            "only the last attempt.",
            headline="The model could not be fitted",
            advice="Use fewer terms, merge small categories, or check for extreme values.",
        )
    if solution.divergence is not None:
        terms = (model.get_coefficient_block(index).term for index in glm.divergent_indices)
        keys = dict.fromkeys(column.key for term in terms for column in find_columns(*term))
        names = formatting.format_list(map(model.sample.labels.get_column_label, keys), most=3)
        outcome = (
            f"{describe_event(model)} always or never occurs"
            if model.family.name == "binomial"
            else "every count is zero"
        )
        yield Finding(
            "failed_fit",
            "caution",
            cause="the separation",
            warning=f"For some values of {names or 'the predictors'}, {outcome} (separation), so "
            "the data set no limit on that effect. Firth's estimates are shown, which stay finite.",
            advice="Check whether a predictor gives the outcome away; if not, merge small "
            "categories or collect more rows.",
        )
        return
    event_count = float(response.weights @ response.y)
    if model.family.name == "binomial":
        event_count = min(event_count, response.weights.sum() - event_count)
    if event_count < _MIN_EVENTS_PER_COEFFICIENT * (glm.rank - model.formula.intercept):
        yield Finding(
            "failed_fit",
            "caution",
            cause="the small number of events",
            advice="Use fewer predictors or collect more rows: each effect needs at least "
            f"{_MIN_EVENTS_PER_COEFFICIENT} cases of the rarer outcome.",
        )
