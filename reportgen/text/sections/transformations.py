"""The text of the sections on the transformation search and the recommended model."""

from reportgen.core.formatting import format_list
from reportgen.formula.tree import Formula
from reportgen.results.analysis_result import AnalysisResult
from reportgen.search.candidates import Candidate
from reportgen.text import recommendation
from reportgen.text.checks import list_check_texts
from reportgen.text.families import FAMILY_LABELS, describe_family
from reportgen.text.tables import TableText

SEARCH_TITLE = "Transformations"
RECOMMENDED_TITLE = "The recommended model"
BEFORE, AFTER = "Before", "After"
VERDICT_TABLE = TableText("Every check, run again", ("Check", BEFORE, AFTER, RECOMMENDED_TITLE), ())
_MAX_FORMULA_LENGTH = 110


def describe_candidates(analysis: AnalysisResult) -> TableText:
    """The last heading is for the check statuses."""
    rows = [
        (
            _format_candidate_name(analysis, candidate),
            _truncate_formula(candidate.formula),
            *map(recommendation.format_r2, (candidate.r2, candidate.r2_original, candidate.cv_r2)),
        )
        for candidate in analysis.search.candidates
    ]
    checks = ", ".join(check.title.lower() for check in list_check_texts())
    has_glm = any(candidate.family != "gaussian" for candidate in analysis.search.candidates)
    deviance_note = " (for a logistic or count model, the share of deviance explained)" * has_glm
    return TableText(
        f"Candidates, ranked by {recommendation.RANKING_LABELS[analysis.settings.rank_by]}",
        ("Model", "Formula", "R²", "Original units", "Held out", "Checks"),
        rows,
        f"R² is on each model's own scale{deviance_note}. The next two are in original units, "
        "the last from rows "
        f"predicted without themselves. Checks, in order: {checks} (✓ OK, ▲ caution, ✗ violated, – "
        "not assessed).",
    )


def describe_skipped_candidates(analysis: AnalysisResult) -> list[str]:
    labels = analysis.specified.model.sample.labels
    names_by_reason: dict[str, list[str]] = {}
    for skipped in analysis.search.skipped:
        # The "logarithmic" model exponentiates the response, so its name would mislead here.
        name = skipped.formula.response if skipped.name == "logarithmic" else f"“{skipped.name}”"
        reason = recommendation.describe_skip_reason(skipped.reason, labels)
        names_by_reason.setdefault(reason, []).append(str(name))
    return [
        f"Not tried: {format_list(names, 9)}, because {reason}."
        for reason, names in names_by_reason.items()
    ]


def introduce_recommended_model(analysis: AnalysisResult) -> str:
    model, forms = analysis.reported.model, recommendation.describe_transforms(analysis)
    subject, options = f"It uses {forms}", "-f"
    if model.glm:
        subject = f"It is {describe_family(model)}" + (f" with {forms}" if forms else "")
        options += f" with --family {model.family.name}"
    return (
        f"{subject}, and its formula can be passed back to {options}. "
        "It was chosen on these same rows, so its p values are somewhat optimistic"
        + ("." if analysis.scores else "; held-out data (--test) would confirm it.")
    )


def _format_candidate_name(analysis: AnalysisResult, candidate: Candidate) -> str:
    if candidate is analysis.search.best:
        is_same_family = candidate.family == analysis.specified.model.family.name
        name = candidate.name if is_same_family else FAMILY_LABELS[candidate.family]
        return f"{name} ({'recommended' if analysis.recommended else 'best'})"
    is_specified = candidate.formula == analysis.specified.model.formula
    return "standard (as asked)" if is_specified else candidate.name


def _truncate_formula(formula: Formula) -> str:
    if len(text := str(formula)) <= _MAX_FORMULA_LENGTH:
        return text
    prefix = text[:_MAX_FORMULA_LENGTH]
    return f"{prefix.rpartition(' + ')[0] or prefix} + …"
