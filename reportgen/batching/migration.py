"""Migrates the mail state of a format 1 batch directory (reportgen 0.1.0).

Format 1 keyed each delivery by a hash of sentences and exact results, which cannot be recomputed.
Each job's stored report is therefore reduced to a `FitSignature`. When the job next runs and its
signature matches, its deliveries take the new content hash; otherwise it is mailed again.
"""

import csv
import io
import itertools
import math
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import suppress
from email import message_from_bytes, policy
from pathlib import Path
from typing import Any

import msgspec

from reportgen.audit.saved import load_report
from reportgen.batching.content_hash import get_overrides
from reportgen.core.errors import InputError
from reportgen.core.hashing import DIGEST_TOPIC, compute_digest, encode_digest_key
from reportgen.inputs.load import Inputs

# The next two constants are part of format 1, including the order of the keys.
_CACHE_KEY = "0.1.0fa939201b9c5c0abbd626eed7a9501776577edc9043b61632d287a8a9acdaac4"
_DEFAULTS: dict[str, Any] = msgspec.json.decode("""{
    "formula": null, "y": null, "x": [], "time": null, "weights": null, "cluster": null,
    "id": null, "sheet": null, "encoding": null, "decimal": null, "date_order": null,
    "missing": [], "predict": null, "test": null, "model": "recommended", "rank_by": "r2",
    "focus": null, "keep_form": false, "fail_on": null,
    "thresholds": {
        "p_caution": 0.025, "p_violated": 0.004, "bend_caution": 0.15, "bend_violated": 0.25,
        "spread_caution": 1.3, "spread_violated": 1.7,
        "correlation_caution": 0.1, "correlation_violated": 0.2,
        "shape_caution": 0.012, "shape_violated": 0.03, "shift_caution": 1.0,
        "shift_violated": 2.0, "inflation_caution": 1.15, "inflation_violated": 1.5,
        "vif_caution": 5.0, "vif_violated": 10.0
    },
    "criteria": {
        "min_rows": null, "min_r2": null, "min_adj_r2": null, "max_vif": null,
        "max_cv_rmse": null, "max_p": null, "no_violations": false
    },
    "title": null, "organisation": null, "logo": null, "accent": "#1f5a85", "paper": "a4",
    "labels": {}, "units": {}, "notes": null, "prepared_by": null, "reviewed_by": null,
    "document_number": null, "templates": null, "all_plots": false, "redact": false,
    "email_to": []
}""")
_UNRECORDED: dict[str, Any] = {
    **dict.fromkeys(("predict", "test", "templates", "logo")),
    "email_to": [],
}
_RELATIVE_TOLERANCE = 1e-8
_MAX_ERROR_VARIANTS = 1024


class FitSignature(msgspec.Struct):
    """What a format 1 job and a current one can be compared by."""

    fingerprints: list[str]  # format 1 cache keys, which cover the whole table
    inputs_hash: str = ""  # of the settings and the --test and --predict files
    row_count: int = 0
    sigma: float = 0.0
    estimates: list[tuple[float, float]] | None = None  # of the specified model, with SEs

    def is_match(self, other: FitSignature) -> bool:
        if self.estimates is None or other.estimates is None:  # no record, or a redacted one
            return not set(self.fingerprints).isdisjoint(other.fingerprints)
        return (
            (self.inputs_hash, self.row_count) == (other.inputs_hash, other.row_count)
            and len(self.estimates) == len(other.estimates)
            and math.isclose(self.sigma, other.sigma, rel_tol=_RELATIVE_TOLERANCE)
            and all(
                abs(old - new) <= _RELATIVE_TOLERANCE * (abs(old) + se)
                for (old, se), (new, _) in zip(self.estimates, other.estimates, strict=True)
            )
        )


def encode_signature(inputs: Inputs, record: Mapping[str, Any]) -> bytes:
    """The signature of a job that has just run."""
    settings = _DEFAULTS.copy()
    for name, value in get_overrides(inputs.settings).items():
        if isinstance(value, dict):
            value = _DEFAULTS.get(name, {}) | dict(sorted(value.items()))
        settings[name] = value
    tables = [
        t and (t.name, t.sha256, t.sheet) for t in (inputs.table, inputs.test, inputs.predict)
    ]
    encoded = msgspec.Raw(msgspec.json.encode(settings))  # compute_digest sorts dict keys
    fingerprint = compute_digest(_CACHE_KEY, ascii(tables), encoded, inputs.templates, inputs.logo)
    if inputs.group:
        fingerprint = compute_digest(fingerprint, inputs.group.column, inputs.group.value)
    fingerprints = [
        fingerprint,
        compute_digest(fingerprint, inputs.settings.email_to),
    ]  # format eml
    return msgspec.json.encode(_build_signature(fingerprints, settings, record))


def migrate_state(db: sqlite3.Connection, state_directory: Path) -> None:
    """Move the `sent` table into `deliveries`, inside the caller's transaction."""
    directory, old_hashes = state_directory.parent, {}
    copy = "INSERT INTO deliveries SELECT ?, address, ? FROM sent WHERE message = ?"
    query = "SELECT key, stem, findings FROM jobs WHERE findings IS NOT NULL"
    for job_key, stem, stored in db.execute(query).fetchall():
        fingerprint, findings = msgspec.json.decode(stored)
        old_hash = old_hashes[stem] = findings["substance"]
        topic, message_key = f"{state_directory.name}/{stem}.eml", compute_digest(job_key, old_hash)
        db.execute(copy, (topic, message_key, message_key))
        signature = msgspec.json.encode(_read_signature(directory, stem, fingerprint))
        db.execute("INSERT INTO format1_jobs VALUES (?, ?, ?)", (job_key, old_hash, signature))
        with suppress(FileNotFoundError):
            queued = message_from_bytes((directory / topic).read_bytes(), policy=policy.SMTP)
            row = (str(queued["Message-ID"]).strip(), topic, message_key)
            db.execute("INSERT OR IGNORE INTO message_ids VALUES (?, ?, ?)", row)

    with suppress(FileNotFoundError, UnicodeDecodeError, KeyError):  # deleted or edited by hand
        summary = (directory / "summary.csv").read_text(encoding="utf-8-sig")
        rows = list(csv.DictReader(io.StringIO(summary)))
        errors = {row["job"]: row["reasons"] for row in rows if not row["files"]}
        hashes = {r["job"]: old_hashes[r["files"].split(".")[0]] for r in rows if r["files"]}
        digest_key = encode_digest_key({**hashes, **dict.fromkeys(errors)})
        for old_key in _generate_digest_keys(hashes, errors):
            if db.execute(copy, (DIGEST_TOPIC, digest_key, old_key)).rowcount:
                break
    db.execute("DROP TABLE sent")


def rekey_deliveries(db: sqlite3.Connection, job_key: str, new_hash: str, signature: bytes) -> None:
    """Replace a job's format 1 hash with `new_hash`, if its signature matches. Idempotent."""
    query = "SELECT hash, signature FROM format1_jobs WHERE key = ?"
    for old_hash, stored in db.execute(query, (job_key,)).fetchall():
        old, new = (msgspec.json.decode(text, type=FitSignature) for text in (stored, signature))
        if not old.is_match(new):
            return
        keys = compute_digest(job_key, new_hash), compute_digest(job_key, old_hash)
        db.execute("UPDATE deliveries SET message = ? WHERE message = ?", keys)
        db.execute("UPDATE message_ids SET message = ? WHERE message = ?", keys)
        db.execute(
            "UPDATE deliveries SET message = replace(message, ?, ?) WHERE topic = ?",
            (old_hash, new_hash, DIGEST_TOPIC),
        )
        db.execute("DELETE FROM format1_jobs WHERE key = ?", (job_key,))


def _read_signature(directory: Path, stem: str, fingerprint: str) -> FitSignature:
    for suffix in ("json", "html", "pdf"):
        with suppress(InputError, KeyError):  # absent or damaged
            record = load_report(directory / f"{stem}.{suffix}").record
            return _build_signature([fingerprint], record["settings"], record)
    return FitSignature([fingerprint])


def _build_signature(
    fingerprints: list[str], settings: Mapping[str, Any], record: Mapping[str, Any]
) -> FitSignature:
    model = record["model"]
    estimates = [(term["estimate"], term["se"]) for term in model["coefficients"]]
    sigma = model["fit"]["sigma"]
    if not all(isinstance(value, float) for value in (sigma, *itertools.chain(*estimates))):
        return FitSignature(fingerprints)
    files = [(record["inputs"][name] or {}).get("sha256") for name in ("test", "predict")]
    inputs_hash = compute_digest({**settings, **_UNRECORDED}, files)
    return FitSignature(fingerprints, inputs_hash, record["data"]["rows_used"], sigma, estimates)


def _generate_digest_keys(hashes: Mapping[str, str], errors: Mapping[str, str]) -> Iterator[str]:
    """A format 1 digest key covers error messages, which summary.csv capitalizes and punctuates."""
    variants = [
        [
            (name, first + suffix)
            for first in (text[:1].lower(), text[:1])
            for suffix in (text[1:].removesuffix("."), text[1:])
        ]
        for name, text in errors.items()
    ]
    for failed in itertools.islice(itertools.product(*variants), _MAX_ERROR_VARIANTS):
        yield compute_digest(sorted([*hashes.items(), *failed]))
