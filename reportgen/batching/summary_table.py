"""summary.csv and summary.xlsx: a row for every job of a batch."""

import pandas as pd

from reportgen.batching.jobs import VANISHED_STATUS, Outcome
from reportgen.batching.overview import Overview
from reportgen.checks.assessment import CHECKS
from reportgen.report.office.xlsx import Sheet, encode_workbook
from reportgen.report.spreadsheets import encode_csv
from reportgen.text.batch import NEW_LABEL, VANISHED_LABEL
from reportgen.text.workbook import SUMMARY_SHEET

_TOTALS_FIELDS = ("actual", "expected", "difference", "ci_low", "ci_high")


def render_summary_csv(overview: Overview) -> bytes:
    return encode_csv(_build_frame(overview))


def render_summary_workbook(overview: Overview) -> bytes:
    return encode_workbook([Sheet(SUMMARY_SHEET, _build_frame(overview))], overview.settings)


def _build_frame(overview: Overview) -> pd.DataFrame:
    columns = [
        *("job", "data", "group", "status", "reasons", "undelivered"),
        *("finding", "headline", "trust", "warnings"),
        *("rows_used", "r2_original", "specified", "recommended", "date"),
        *(check.name for check in CHECKS),
        *(f"{check.name}_specified" for check in CHECKS),
        *("comparison", "effect_measure", "effect", "effect_low", "effect_high", "files"),
        *("gate_failures", "changed_thresholds", "earlier_files", "earlier_date"),
        *("cv_rmse", "nmbe", *(f"test_{name}" for name in _TOTALS_FIELDS)),
        "period",
    ]
    if overview.settings.previous:
        columns[1:1] = ["is_changed", "change"]
    rows = list(map(_build_row, overview.outcomes))
    changed_count = len(overview.changed_outcomes)
    rows[changed_count:changed_count] = [
        {"job": name, "status": VANISHED_STATUS, "change": VANISHED_LABEL}
        for name in overview.vanished_names
    ]
    frame = pd.DataFrame(rows, columns=columns)
    return frame.astype({"rows_used": "Int64"})


def _build_row(outcome: Outcome) -> dict[str, object]:
    row: dict[str, object] = {
        "job": outcome.name,
        "change": NEW_LABEL if outcome.is_new else None,
        "data": outcome.data,
        "group": outcome.group,
        "status": outcome.status,
        "reasons": " | ".join(outcome.reasons),
        "undelivered": " | ".join(outcome.undelivered),
        "files": " ".join(outcome.files),
        "earlier_files": " ".join(file for report in outcome.earlier for file in report.files),
        "earlier_date": " ".join(sorted({report.date for report in outcome.earlier})),
    }
    if not (findings := outcome.findings):
        return row
    field_names = ("finding", "headline", "rows_used", "specified", "recommended", "date")
    row |= {name: getattr(findings, name) for name in field_names}
    row |= {
        "trust": findings.reliability_text,
        "warnings": " ".join(findings.warnings),
        "r2_original": findings.r2,
    }
    row |= {
        "gate_failures": " | ".join(findings.failures),
        "changed_thresholds": findings.threshold_note,
    }
    row |= {"cv_rmse": findings.cv_rmse, "nmbe": findings.nmbe}
    if totals := findings.test_totals:
        row |= {f"test_{name}": getattr(totals, name) for name in _TOTALS_FIELDS}
    row["period"] = findings.period
    if findings.change and not outcome.is_new:
        row |= {"is_changed": str(findings.is_changed).lower(), "change": findings.change}
    for check in findings.checks:
        row |= {check.check: check.reported, f"{check.check}_specified": check.specified}
    for effect in findings.effects[:1]:
        row |= {"comparison": effect.comparison, "effect_measure": effect.axis}
        row |= {"effect": effect.estimate, "effect_low": effect.low, "effect_high": effect.high}
    return row
