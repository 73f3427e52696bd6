"""Extracts from a saved report what `--previous` compares with."""

import hashlib
import os
from copy import replace

from msgspec import Struct

from reportgen.core.errors import InputError
from reportgen.core.files import resolve_path
from reportgen.inputs.load import Inputs
from reportgen.record.changes import Baseline, format_model_key
from reportgen.record.model import Status
from reportgen.record.predictor import PredictorRecord
from reportgen.record.storage import WITHHELD
lazy from reportgen.audit.replay import decode_predictor
lazy from reportgen.audit.saved import SavedReport, load_report


class _Fit(Struct):
    sigma: float | None


class _Test(Struct):
    statistic: float | None = None


class _Verdict(Struct):
    status: Status


class _Model(Struct):
    formula: str
    fit: _Fit
    errors: str
    tests: dict[str, _Test]
    verdicts: dict[str, _Verdict]
    family: str = "gaussian"


class _Record(Struct):
    """The keys that every released format has."""

    created: str
    model: _Model
    recommended: _Model | None
    predictor: dict[str, object]


def attach_baseline(inputs: Inputs) -> Inputs:
    """Load `settings.previous`, if it is set."""
    if (path := inputs.settings.previous) is None:
        return inputs
    return replace(inputs, baseline=load_baseline(path))


def load_baseline(path: str | os.PathLike[str]) -> Baseline:
    if resolve_path(path).is_dir():
        raise InputError(
            f"--previous {os.fspath(path)} is a directory, which only `batch` takes; "
            "name a .json, .html or .pdf report"
        )
    return extract_baseline(load_report(path))


def get_recorded_baseline(report: SavedReport) -> Baseline:
    """The baseline that `report` itself was compared with."""
    changes = report.convert_part(report.record.get("changes"), dict[str, object])
    return report.convert_part(changes.get("baseline"), Baseline)


def extract_baseline(report: SavedReport) -> Baseline:
    """Uses the reported model or, if its predictor is withheld, the specified one."""
    record = report.convert_part(report.record, _Record)
    models = {"recommended": record.recommended, "specified": record.model}
    key = next((k for k in models if record.predictor.get(k) not in (None, WITHHELD)), None)
    predictor: PredictorRecord | None = decode_predictor(report, key) if key else None
    model = models[key or "specified"] or record.model
    durbin_watson = model.tests.get("durbin_watson", _Test()).statistic
    return Baseline(
        sha256=hashlib.sha256(report.content).hexdigest(),
        date=record.created[:10],
        is_redacted=report.decode_settings().redact,
        predictor=predictor,
        residual_sd=model.fit.sigma or 0.0,
        autocorrelation=0.0 if durbin_watson is None else 1 - durbin_watson / 2,
        errors=model.errors,
        verdicts={
            format_model_key(each.formula, each.family): {
                check: verdict.status for check, verdict in each.verdicts.items()
            }
            for each in filter(None, models.values())
        },
    )
