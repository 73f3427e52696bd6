"""The earlier output directory of `--previous`, which may be the one being written."""

import csv
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from copy import replace
from functools import partial
from pathlib import Path, PurePath

from reportgen.audit.baseline import extract_baseline, get_recorded_baseline
from reportgen.audit.saved import load_report
from reportgen.batching.jobs import VANISHED_STATUS, Job
from reportgen.batching.output_directory import SUMMARY_FILE
from reportgen.core.errors import InputError
from reportgen.core.files import resolve_path
from reportgen.inputs.load import Inputs
from reportgen.record.changes import Baseline

_RECORD_SUFFIXES = (".json", ".html", ".pdf")  # by ascending cost of parsing
_FORMULA_ESCAPE = re.compile(r"^'(?=\s*[=+\-@])")


class PreviousBatch:
    def __init__(self, path: str, output: Path) -> None:
        self._path = resolve_path(path)
        self.is_output = self._path.resolve() == output.resolve()
        self.reports: dict[str, Path | None] = {}  # by job name; None without a record
        summary = self._path / SUMMARY_FILE
        if self.is_output and not summary.exists():
            return  # the first run
        try:
            with summary.open(encoding="utf-8-sig", newline="") as file:
                rows = list(csv.DictReader(file, restval=""))
            self.reports = dict(entry for row in rows for entry in self._list_reports(row))
        except OSError, UnicodeDecodeError, csv.Error, KeyError:
            raise InputError(
                f"--previous {path} must be the output directory of a batch, with the "
                f"{SUMMARY_FILE} that it wrote"
            ) from None

    def attach_baseline(self, job: Job, is_only_job: bool) -> Job:
        """Jobs match by name. A batch's only job may be renamed, as with a new file each month."""
        path = self.reports.get(job.name)
        if is_only_job and job.group is None and len(self.reports) == 1:
            [path] = self.reports.values()
        key = "output"  # constant: a job must not go stale when it replaces its own baseline
        if not self.is_output:
            status = path and path.stat()
            key = f"{status.st_size} {status.st_mtime_ns}" if status else "none"
        load_baseline = partial(self._load_baseline, path) if path else None
        return replace(job, baseline_key=key, load_baseline=load_baseline)

    def _load_baseline(self, path: Path, inputs: Inputs) -> Baseline:
        report = load_report(path)
        data = report.convert_part(report.record.get("data"), dict[str, object])
        has_same_rows = data.get("sha256") == inputs.table.sha256 or (
            inputs.group and data.get("group_sha256") == inputs.group_sha256
        )
        if self.is_output and has_same_rows and report.record.get("changes"):
            return get_recorded_baseline(report)  # only the options or the row numbers differ
        return extract_baseline(report)

    def _list_reports(self, row: Mapping[str, str]) -> Iterator[tuple[str, Path | None]]:
        if row["status"] == VANISHED_STATUS:
            return
        name, paths = _FORMULA_ESCAPE.sub("", row["job"]), dict[str, Path]()
        files = _FORMULA_ESCAPE.sub("", row["files"] or row.get("earlier_files", "")).split()
        for suffix in _RECORD_SUFFIXES:
            for path in (self._path / PurePath(file).name for file in files):
                if path.suffix == suffix and path.is_file():
                    paths.setdefault(path.stem, path)
        if row["group"] or row["files"]:
            yield name, next(iter(paths.values()), None)
            return
        for path in paths.values():  # a whole table failed, and its groups kept their reports
            with suppress(InputError):
                group = load_report(path).record["data"]["group"]
                prefix = "" if name == row["data"] else f"{name}: "
                yield prefix + group["value"] if group else name, path
