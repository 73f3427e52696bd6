"""Splits the inputs of a report by the values of one column."""

import re
import unicodedata
from collections.abc import Iterator
from copy import replace

import numpy as np
import pandas as pd
from msgspec import Struct

from reportgen.core.errors import InputError
from reportgen.data.columns import get_column_labels, has_column
from reportgen.data.formatting import quote_value
from reportgen.data.names import normalize_column_name
from reportgen.data.notes import Note
from reportgen.data.raw import Indices
from reportgen.data.table import Table
from reportgen.formula.tree import Formula
from reportgen.inputs.load import Group, Inputs
from reportgen.inputs.row_hash import hash_rows
from reportgen.inputs.subsets import SubsetReader, is_unassigned


class SimilarLabels(Struct, frozen=True):
    """Group labels that differ only in case or spacing."""

    table: str
    labels: tuple[str, ...]


class MissingLabels(Struct, frozen=True):
    table: str
    column: str
    row_count: int


class UnknownGroups(Struct, frozen=True):
    """Groups of a `test` or `predict` table that `fitted_table` lacks."""

    table: str
    fitted_table: str
    column: str
    labels: tuple[str, ...]


class UnassignedRows(Struct, frozen=True):
    """The reader's note on rows that it skipped, whose group is unknown."""

    table: str
    note: Note
    redact: bool


class UntestedGroups(Struct, frozen=True):
    table: str
    labels: tuple[str, ...]


type GroupingIssue = SimilarLabels | MissingLabels | UnknownGroups | UnassignedRows | UntestedGroups


def select_group(inputs: Inputs, column: str, value: str) -> Inputs:
    """The inputs of one group's report in a batch with `--by column`."""
    return Groups(inputs, column).get_inputs(value)


class Groups:
    """Partitions each table once, for all groups."""

    def __init__(self, inputs: Inputs, column: str) -> None:
        self.inputs = inputs
        self.column = str(get_column_labels(inputs.table, column).name)
        self._data = _Partition(inputs.table, column)
        self.rows = self._data.rows
        self._new_rows = {
            setting: _Partition(table, column)
            for setting, table in (("test", inputs.test), ("predict", inputs.predict))
            if table and has_column(table, column)
        }

    def get_inputs(self, value: str) -> Inputs:
        """A `test` or `predict` table without the column is passed whole; see `require_split`."""
        table = self._data.read_group(value)
        if table is None:
            raise InputError(f"no row of {self.inputs.table.name} has {self.column} {value!r}")
        subsets = {name: rows.read_group(value) for name, rows in self._new_rows.items()}
        return replace(
            self.inputs,
            table=table,
            test=subsets.get("test", self.inputs.test),
            predict=subsets.get("predict", self.inputs.predict),
            group=Group(self.column, value),
            group_sha256=hash_rows(table),
        )

    def require_split(self, formula: Formula, has_recipients: bool) -> None:
        """Raise if one group's report could receive another's `test` or `predict` rows.

        Only scenarios are shared: `predict` rows with no column but the model's predictors.
        """
        for setting, table in (("test", self.inputs.test), ("predict", self.inputs.predict)):
            if table is None or setting in self._new_rows:
                continue
            predictors = {
                normalize_column_name(name) for c in formula.inputs for name in (c.name, c.key)
            }
            is_scenario = (
                setting == "predict"
                and set(map(normalize_column_name, table.frame.columns)) <= predictors
            )
            if has_recipients or not is_scenario:
                raise InputError(
                    f"the --{setting} table {table.name} has no column "
                    f"{quote_value(self.column)}, so "
                    "each group's report would contain the other groups' rows; add that column, "
                    "and repeat a row for each group that it applies to"
                )

    def find_issues(self) -> Iterator[GroupingIssue]:
        """Yield the rows that no report covers, and the labels that may be duplicates."""
        name, labels_by_key = self.inputs.table.name, dict[str, list[str]]()
        for label in self.rows:
            labels_by_key.setdefault(normalize_column_name(label), []).append(label)
        for labels in labels_by_key.values():
            if len(labels) > 1:
                yield SimilarLabels(name, tuple(labels))
        for partition in (self._data, *self._new_rows.values()):
            table = partition.table
            if row_count := len(table.frame) - sum(map(len, partition.rows.values())):
                yield MissingLabels(table.name, self.column, row_count)
            if unknown := tuple(label for label in partition.rows if label not in self.rows):
                yield UnknownGroups(table.name, name, self.column, unknown)
            for note in filter(is_unassigned, table.notes):
                yield UnassignedRows(table.name, note, self.inputs.settings.redact)
        test = self._new_rows.get("test")
        if test and (untested := tuple(label for label in self.rows if label not in test.rows)):
            yield UntestedGroups(test.table.name, untested)


class _Partition:
    def __init__(self, table: Table, column: str) -> None:
        self.table = table
        self.rows = find_group_positions(table, column)
        self._reader = SubsetReader(table)

    def read_group(self, value: str) -> Table | None:
        positions = self.rows.get(normalize_label(value))
        return None if positions is None else self._reader.read_subset(positions)


def normalize_label(label: str) -> str:
    """Remove invisible differences: whitespace and Unicode composition. Case is significant."""
    return " ".join(unicodedata.normalize("NFC", label).split())


def get_natural_sort_key(text: str) -> list[str]:
    """Sorts "site 2" before "site 10"."""
    return [re.sub(r"\d+", lambda digits: digits[0].zfill(20), text.casefold()), text]


def find_group_positions(table: Table, column: str) -> dict[str, Indices]:
    codes, distinct = pd.factorize(get_column_labels(table, column))
    normalized = np.array([*map(normalize_label, distinct), None], dtype=object)
    values = pd.Series(normalized[codes])
    positions = {
        str(value): np.asarray(indices) for value, indices in values.groupby(values).indices.items()
    }
    return {value: positions[value] for value in sorted(positions, key=get_natural_sort_key)}
