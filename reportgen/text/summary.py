"""The summary, shared by the report's first page, the e-mail, the terminal and the batch index."""

import textwrap
from collections.abc import Iterator
from typing import Literal

import msgspec
from msgspec import Struct

from reportgen.checks.verdict import Status
from reportgen.core import formatting
from reportgen.core.labels import is_plural
from reportgen.results.analysis_result import AnalysisResult
from reportgen.results.effects import ALPHA, PredictorEffects
from reportgen.results.result import ModelResult
from reportgen.text import advice, effect_phrases, recommendation
from reportgen.text.checks import describe_verdict, list_check_texts
from reportgen.text.families import describe_glm_accuracy, describe_response, format_model
from reportgen.text.findings import Finding, rank_findings
from reportgen.text.findings.changes import describe_changes
from reportgen.text.gates import describe_threshold_changes, list_failures
from reportgen.text.reliability import describe_reliability
from reportgen.text.shapes import describe_predictor

# Each status has a label and a symbol, so that it is distinguishable without colour.
STATUS_LABELS: dict[Status, str] = {
    "ok": "OK",
    "caution": "Caution",
    "violated": "Violated",
    "not_assessed": "Not assessed",
}
STATUS_SYMBOLS: dict[Status, str] = {
    "ok": "✓",
    "caution": "▲",
    "violated": "✗",
    "not_assessed": "–",
}
_MAX_LISTED_PREDICTORS = 5
_MAX_LIST_LENGTH = 60
_NO_EFFECT = "No effect can be estimated"


class VerdictLine(Struct, frozen=True):
    check: str
    title: str
    technical_title: str
    specified: Status
    recommended: Status | None
    about: str  # which model the sentence describes, where there are two
    text: str


class Summary(Struct, frozen=True):
    """The field names are template variables."""

    title: str
    question: str
    finding: str  # a short form of the first answer
    answers: tuple[str, ...]
    context: str
    warnings: tuple[str, ...]
    tone: Status  # the status of the top-ranked finding, which `trust` explains
    trust: str
    specified: str
    recommended: str | None
    reason: str
    verdicts: tuple[VerdictLine, ...]
    next_steps: tuple[str, ...]
    failures: tuple[str, ...] = ()  # Analysis.failures
    threshold_note: str | None = None  # also among the warnings
    chart_title: str = ""  # a short form of the first effect
    findings: tuple[Finding, ...] = ()
    alerts: tuple[str, ...] = ()  # the leading answers, on a change in the data
    changes: tuple[str, ...] = ()  # the paragraphs of "Since last time"

    @property
    def status(self) -> Status | Literal["gate_failed"]:
        return "gate_failed" if self.failures else self.tone

    def format_text(self) -> str:
        def wrap_text(text: str, prefix: str = "") -> str:
            printable = "".join(c if c.isprintable() else " " for c in text)
            return textwrap.fill(
                printable, 96, initial_indent=prefix, subsequent_indent=" " * len(prefix)
            )

        lines = [wrap_text(self.question), "", *map(wrap_text, (*self.answers, self.context))]
        lines += [wrap_text(change, "Since last time: ") for change in self.changes]
        lines += [wrap_text(f"{failure}.", "Failed: ") for failure in self.failures]
        lines += [wrap_text(warning, "Note: ") for warning in self.warnings]
        lines += ["", wrap_text(self.specified, "As asked:    ")]
        if self.recommended:
            lines += [wrap_text(self.recommended, "Recommended: ")]
        lines += [wrap_text(f"{self.reason} {self.trust}"), ""]
        for line in self.verdicts:
            status = " -> ".join(
                STATUS_LABELS[s] for s in dict.fromkeys([line.specified, line.recommended]) if s
            )
            text = f"{line.about}: {line.text}" if line.about else line.text
            lines.append(wrap_text(text, f"  {line.technical_title:<15} {status:<20} "))
        return "\n".join(
            [*lines, "", "What to do next:", *(wrap_text(step, "  - ") for step in self.next_steps)]
        )


def build_summary(analysis: AnalysisResult) -> Summary:
    result, group = analysis.reported, analysis.inputs.group
    question = _describe_question(analysis)
    title = analysis.settings.title or question
    headline = result.headline_predictors
    findings = rank_findings(analysis)
    alerts_first = sorted(findings, key=lambda each: not each.is_alert)
    chart_title = effect_phrases.describe_finding(result, headline[0]) if headline else _NO_EFFECT
    answers = (
        *(each.lead for each in alerts_first if each.lead),
        *(text for predictor in headline for text in _describe_predictor(result, predictor)),
        *(each.answer for each in findings if each.answer),
    )
    threshold_note = describe_threshold_changes(msgspec.to_builtins(analysis.settings.thresholds))
    return Summary(
        title=f"{title} ({group.column}: {group.value})" if group else title,
        question=question,
        finding=next((each.headline for each in alerts_first if each.headline), chart_title),
        answers=answers or (f"{_NO_EFFECT}.",),
        context=_describe_context(analysis, findings),
        warnings=tuple(each.warning for each in findings if each.warning),
        tone=findings[0].status,
        trust=describe_reliability(analysis, findings),
        specified=format_model(analysis.specified.model),
        recommended=format_model(result.model) if analysis.recommended else None,
        reason=recommendation.describe_recommendation(analysis),
        verdicts=_build_verdict_lines(analysis),
        next_steps=tuple(advice.list_next_steps(analysis, findings)),
        failures=tuple(list_failures(analysis)),
        threshold_note=threshold_note,
        alerts=tuple(each.lead for each in findings if each.is_alert),
        changes=describe_changes(analysis),
        findings=findings,
        chart_title=", ".join([chart_title, *(e.chart_note for e in findings if e.chart_note)]),
    )


def _describe_predictor(result: ModelResult, predictor: PredictorEffects) -> Iterator[str]:
    yield describe_predictor(result, predictor)
    if interaction := effect_phrases.describe_interaction(result, predictor):
        yield interaction


def _describe_question(analysis: AnalysisResult) -> str:
    result = analysis.reported
    labels = result.model.sample.labels
    response = describe_response(result.model)
    opening = f"How {'do' if is_plural(response) else 'does'} {response}"
    if analysis.is_comparison:
        return f"{opening} compare with what was expected?"
    predictors = [
        effect_phrases.describe_column(labels, name)
        for name in result.model.formula.terms_by_predictor
    ]
    subject = formatting.format_list(predictors)
    if result.focus and len(predictors) > 1:
        subject = f"{labels.get_column_label(result.focus)}, other things equal"
    elif len(predictors) > _MAX_LISTED_PREDICTORS or (
        len(predictors) > 2 and len(subject) > _MAX_LIST_LENGTH
    ):
        subject = f"{len(predictors)} predictors"
    return f"{opening} vary with {subject}?"


def _build_verdict_lines(analysis: AnalysisResult) -> tuple[VerdictLine, ...]:
    lines = []
    specified, recommended = analysis.specified, analysis.recommended
    for check in list_check_texts():
        before = specified.verdicts[check.name]
        after = recommended and recommended.verdicts[check.name]
        about, described = "", analysis.reported
        if after and before.is_flagged and not after.is_flagged:
            about, described = "As asked", specified
        elif after and (after.is_flagged or after.status != before.status):
            about = "Recommended"
        statuses = before.status, after.status if after else None
        text = describe_verdict(described.assessment, check.name).text
        lines.append(
            VerdictLine(check.name, check.plain_title, check.title, *statuses, about, text)
        )
    return tuple(lines)


def _describe_context(analysis: AnalysisResult, findings: tuple[Finding, ...]) -> str:
    result = analysis.reported
    model, labels = result.model, result.model.sample.labels
    sentences = []
    if result.headline_predictors and len(model.formula.terms_by_predictor) > 1:
        sentences.append("Each comparison holds the other predictors fixed.")
    described = {*result.inseparable_predictors, *(e.column for e in result.headline_predictors)}
    others = [each for each in result.predictor_effects if each.column not in described]
    if significant := [labels.get_column_label(each.column) for each in others if each.p < ALPHA]:
        sentences.append(f"Also linked: {formatting.format_list(significant, 4)}.")
    elif others:
        other_labels = (labels.get_column_label(each.column) for each in others)
        sentences.append(f"No clear link for {formatting.format_list(other_labels, 4, 'or')}.")
    relative = "relative " if model.transform.is_multiplicative else ""
    is_model_scale = relative or model.transform.form == "none"
    r2 = result.centred_r2 if is_model_scale else model.compute_original_r2()
    share = formatting.format_percent(r2) if r2 >= 0.01 else "under 1%"
    response = labels.get_column_label(model.response)
    accuracy = "" if analysis.test_failures else _describe_accuracy(result)
    sentences.append(
        describe_glm_accuracy(model)
        if model.glm
        else f"On {formatting.format_count(model.fit.n, 'row')}, the model accounts for "
        f"{share} of the "
        f"{relative}variation in {response}{accuracy}."
    )
    sentences += [each.context for each in findings if each.context]
    # The interval of a single yes/no outcome nearly always holds it.
    has_intervals = not (model.glm and model.glm.solution.is_bernoulli)
    if analysis.scores and has_intervals and not (analysis.test_failures or analysis.is_comparison):
        *_, score = analysis.scores.values()
        skipped_count = sum(score.skipped.values())
        sentences.append(
            f"In a test on {formatting.format_count(score.rows, 'held-out row')}, its 95% "
            f"intervals held {formatting.format_percent(score.coverage)}"
            + (f"; {skipped_count:,} more could not be scored." if skipped_count else ".")
        )
    return " ".join([*sentences, "These are associations, not proof of cause."])


def _describe_accuracy(result: ModelResult) -> str:
    """A common prediction margin, which needs unweighted rows and four passed checks."""
    model, half_width = result.model, result.statistics.residual_range / 2
    checks = ("linearity", "equal_variance", "normality", "influence")
    if model.sample.weights_column or any(
        result.verdicts[check].status != "ok" for check in checks
    ):
        return ""
    if model.transform.form == "none":
        margin = formatting.format_number(
            half_width / abs(float(model.transform.compute_derivative(1.0))), 2
        )
        phrase = f"within ±{model.sample.labels.format_difference(margin, model.response)} of"
    elif model.transform.is_multiplicative:
        low, high = sorted(
            model.transform.invert([-half_width, half_width]) / model.transform.invert(0)
        )
        decimals = int(high < 1.03)
        below, above = (
            formatting.format_percent(1 - low, decimals),
            formatting.format_percent(high - 1, decimals),
        )
        phrase = f"between {below} below and {above} above"
        phrase = (
            phrase if high < 2 else f"within a factor of {formatting.format_number(high, 2)} of"
        )
    else:
        return ""
    return f", and about 95% of rows fall {phrase} its prediction"
