"""Runs one task in a worker and returns the file contents. Writes no file."""

import math

from reportgen.batching.comparison import estimate_common_effects
from reportgen.batching.content_hash import compute_content_hash
from reportgen.batching.jobs import CheckResult, Findings, JobOutput, Task
from reportgen.batching.migration import encode_signature
from reportgen.checks.verdict import SEVERITY
from reportgen.core.errors import InputError
from reportgen.core.version import __version__
from reportgen.outputs import FORMATS
from reportgen.pipeline import run_pipeline
from reportgen.report import render_process, templating
from reportgen.report.document import Document
from reportgen.report.record_builder import get_versions
from reportgen.results.mean_bias import compute_nmbe
from reportgen.text.checks import describe_verdict, list_check_texts
from reportgen.text.findings.changes import summarize_changes
from reportgen.text.findings.period import format_span
from reportgen.text.gates import list_failures


def prepare_worker() -> None:
    """Load what every job needs, so that the workers forked from this process inherit it."""
    render_process.prepare_renderers(for_pdf=False)
    templating.compile_report_templates()
    get_versions()
    list_check_texts()


def run_task(task: Task) -> JobOutput:
    if task.version != __version__:
        raise InputError(f"a worker has reportgen {__version__}; install {task.version} on it")
    document = Document(run_pipeline(task.inputs, task.created))
    contents = {name: FORMATS[name](document) for name in task.formats}
    return JobOutput(_extract_findings(document, task), contents)


def _extract_findings(document: Document, task: Task) -> Findings:
    analysis, summary, record = document.analysis, document.summary, document.record
    verdicts, model = analysis.reported.verdicts, analysis.reported.model
    texts = {check: describe_verdict(analysis.reported.assessment, check) for check in verdicts}
    violations = (
        finding.explanation
        for finding in summary.findings
        if finding.status != "ok" and not finding.is_gate_failure
    )
    r2 = float(model.compute_original_r2())
    unusual_rows = (f.warning for f in summary.findings if f.kind == "unusual_row")
    changes, period = analysis.changes, analysis.period
    return Findings(
        latest_alert=next((f.lead for f in summary.findings if f.kind == "latest_period"), None),
        change=summarize_changes(changes, model) if changes else None,
        is_changed=bool(changes and changes.record.is_changed),
        period=format_span(period) if period else None,
        last_period=(period.unit, period.end) if period and period.is_regular else None,
        date=f"{analysis.created:%Y-%m-%d}",
        finding=summary.finding,
        headline=summary.answers[0],
        reliability_status=summary.tone,
        severity=sum(SEVERITY[verdict.status] for verdict in verdicts.values()),
        reliability_text=summary.trust,
        violations=(*unusual_rows, *violations),
        warnings=summary.warnings,
        checks=tuple(
            CheckResult(
                line.check,
                line.specified,
                line.recommended or line.specified,
                texts[line.check].text,
            )
            for line in summary.verdicts
        ),
        failures=tuple(list_failures(analysis)),
        specified=summary.specified,
        recommended=summary.recommended,
        rows_used=int(model.fit.n),
        r2=r2 if math.isfinite(r2) else None,
        effects=estimate_common_effects(analysis, task.common_form) if task.common_form else (),
        cv_rmse=(record["recommended"] or record["model"])["fit"]["cv_rmse"],
        nmbe=compute_nmbe(analysis.reported, analysis.inputs.test),
        test_totals=analysis.totals.record if analysis.totals else None,
        threshold_note=summary.threshold_note,
        content_hash=compute_content_hash(analysis),
        fit_signature=encode_signature(analysis.inputs, record),
    )
