"""Expands job specs into (table, model) pairs, whose names do not depend on their order."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePath

from msgspec import Struct

from reportgen.batching.job_specs import JobSpec
from reportgen.core.errors import InputError
from reportgen.core.files import replace_surrogates
from reportgen.core.settings import Settings
from reportgen.data.names import deduplicate_names
from reportgen.data.read import Source
from reportgen.model.specify import get_formula_text


class JobGroup(Struct, frozen=True):
    """One table with one model: a job, or a job for each group."""

    name: str  # empty if the group labels identify the jobs
    spec: JobSpec
    source: Source
    settings: Settings

    @property
    def file_name(self) -> str:
        return _get_path(self.source).name


def expand_job_specs(specs: Sequence[JobSpec]) -> list[JobGroup]:
    """Name each pair by the fields (name, table, formula, `by`) that distinguish it."""
    labels = _label_paths(_get_path(source) for spec in specs for source in spec.sources)
    members, name_fields = [], []
    for spec in specs:
        tables = deduplicate_names(
            [labels[_get_path(source)] for source in spec.sources]
        )  # DataFrames repeat
        for source, table in zip(spec.sources, tables, strict=True):
            for model in spec.models:
                members.append((spec, source, model))
                split = f"by {spec.by}" if spec.by else ""
                name_fields.append((spec.name or "", table, get_formula_text(model), split))

    prefix_counts = Counter(
        fields[:length] for fields in name_fields for length in range(1, len(fields) + 1)
    )
    job_groups = []
    for (spec, source, model), fields in zip(members, name_fields, strict=True):
        if prefix_counts[fields] > 1:
            raise InputError(f"two jobs fit {fields[2]} to {fields[1]}; give each a unique `name`")
        is_distinguishing = [
            i == 0 or prefix_counts[fields[: i + 1]] < prefix_counts[fields[:i]]
            for i in range(len(fields))
        ]
        if not spec.name and (len(specs) > 1 or not spec.by):
            is_distinguishing[1] = True
        name = ", ".join(
            field
            for field, is_included in zip(fields, is_distinguishing, strict=True)
            if field and is_included
        )
        job_groups.append(JobGroup(name, spec, source, model))
    return job_groups


def _label_paths(paths: Iterable[PurePath]) -> dict[PurePath, str]:
    """The shortest unique suffix of each path: sales, sales.csv or north/sales.csv."""

    def list_suffixes(path: PurePath) -> list[str]:
        longer = (PurePath(*path.parts[-n:]).as_posix() for n in range(1, len(path.parts) + 1))
        return list(dict.fromkeys([path.stem, *longer]))

    candidates = {path: list_suffixes(path) for path in paths}
    counts = Counter(suffix for suffixes in candidates.values() for suffix in suffixes)
    return {
        path: next((suffix for suffix in suffixes if counts[suffix] == 1), suffixes[-1])
        for path, suffixes in candidates.items()
    }


def _get_path(source: Source) -> PurePath:
    if not isinstance(source, str | os.PathLike):
        return PurePath("DataFrame")
    return PurePath(replace_surrogates(str(Path(source).absolute())))
