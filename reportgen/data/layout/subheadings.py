"""Detection of a numeric second header row: column numbers or years."""

import re

import numpy as np
import pyarrow as pa

from reportgen.data.raw import Mask, TextColumn
from reportgen.data.values.numbers import parse_numbers

_COLUMN_NUMBER = re.compile(r"([(\[]?)(\d{1,3})[)\]]?(\s*=.*)?")
_YEAR = re.compile(r"(?:FY ?)?((?:19|20)\d\d)([-–/]\d\d|[-–/]\d{4}|\*| ?\(?[a-zA-Z]\)?)?")


def is_subheading(row: list[str], data_rows: list[list[str]], is_numeric_column: Mask) -> bool:
    """Test whether `row` is part of the header, given the `data_rows` below it."""
    if len(data_rows) < 3:
        return False
    cells = {j: cell.strip() for j, cell in enumerate(row) if cell}
    columns = [[cell.strip() for cell in column] for column in zip(*data_rows, strict=True)]
    lacks_label = any(
        j not in cells and all(columns[j]) for j in np.flatnonzero(~is_numeric_column)
    )
    return _is_column_number_row(cells, columns, is_numeric_column, lacks_label) or _is_year_row(
        cells, columns, is_numeric_column, lacks_label
    )


def _is_column_number_row(
    cells: dict[int, str], columns: list[list[str]], is_numeric_column: Mask, lacks_label: bool
) -> bool:
    number_matches = [match for cell in cells.values() if (match := _COLUMN_NUMBER.fullmatch(cell))]
    numbers = [int(match[2]) for match in number_matches]
    if len(number_matches) < max(2, len(cells)) or numbers[0] > 2 or (np.diff(numbers) != 1).any():
        return False
    is_in_text_column = any(
        not is_numeric_column[j] and any(columns[j]) and not any(map(str.isdigit, columns[j]))
        for j in cells
    )
    # In a data row, parentheses would denote negative numbers.
    is_bracketed = all(match[1] for match in number_matches) and not any(
        cell.startswith("(") for j in cells if is_numeric_column[j] for cell in columns[j]
    )
    return is_in_text_column or is_bracketed or (lacks_label and len(numbers) > 2)


def _is_year_row(
    cells: dict[int, str], columns: list[list[str]], is_numeric_column: Mask, lacks_label: bool
) -> bool:
    years = {j: int(match[1]) for j, cell in cells.items() if (match := _YEAR.fullmatch(cell))}
    if not years or any(j not in years and re.search(r"\d", cells[j]) for j in cells):
        return False
    if (np.diff(sorted(years.values())) > 1).any() or not is_numeric_column[list(years)].all():
        return False
    if any(np.mean([bool(_YEAR.fullmatch(cell)) for cell in columns[j]]) > 0.5 for j in years):
        return False
    out_of_range_count = sum(_is_out_of_range(year, columns[j]) for j, year in years.items())
    return (len(years) > 1) + min(out_of_range_count, 2) + lacks_label >= 2 and (
        lacks_label or out_of_range_count > 0
    )


def _is_out_of_range(year: int, column: list[str]) -> bool:
    """Test whether `year` is outside the range of `column` by more than a factor of 3."""
    numbers = parse_numbers(TextColumn.from_strings(pa.array(column, pa.string())))
    if numbers is None or numbers.ambiguous_cells:
        return False
    return bool(not np.fmin.reduce(numbers.values) / 3 < year < np.fmax.reduce(numbers.values) * 3)
