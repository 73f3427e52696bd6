"""Conversion of text to a factor, merging the variants of each level."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from reportgen.data.notes import Note, ValueNote
from reportgen.data.raw import TextColumn, encode_dictionary
from reportgen.data.values.missing import MISSING_MARKERS, is_na_a_level

_BOOLEANS = {"false": "False", "true": "True"}
_MAX_TYPO_COUNT = 2


def parse_factor(
    name: str, text: TextColumn, missing: Sequence[str], is_na_missing_elsewhere: bool
) -> tuple[pd.Categorical, pd.Categorical, list[Note]]:
    """Return the factor, a factor of the unnormalized cells, and the notes."""
    codes, distinct = encode_dictionary(text.cells)
    cells: list[str] = distinct.to_pylist()
    normalized = [" ".join(unicodedata.normalize("NFC", cell).split()) for cell in cells]
    missing_cells, notes = _find_missing_cells(
        name, set(normalized), missing, is_na_missing_elsewhere, text.levels is not None
    )

    counts = np.bincount(codes + 1)[1:]
    symbols = _find_case_sensitive_symbols(normalized, counts.tolist())
    if symbols:
        detail = tuple(sorted(symbols))
        notes.append(Note(ValueNote.CASE_SENSITIVE_LEVELS, name, detail=detail, warning=True))

    def get_key(level: str) -> str:
        return level if level in symbols else _normalize_level(level)

    indices_by_key: dict[str, list[int]] = {}  # the most frequent variant comes first
    for i in np.argsort(-counts, stable=True).tolist():
        if normalized[i] not in missing_cells:
            indices_by_key.setdefault(get_key(normalized[i]), []).append(i)
    names = {key: normalized[group[0]] for key, group in indices_by_key.items()}
    if names.keys() <= _BOOLEANS.keys():
        names = {key: _BOOLEANS[key] for key in names}
    declared = dict.fromkeys(get_key(" ".join(level.split())) for level in text.levels or ())
    order = [key for key in declared if key in names]
    order += sorted(names.keys() - declared.keys(), key=_get_collation_key)

    level_codes = np.full(len(cells) + 1, -1)
    for level, key in enumerate(order):
        for i in indices_by_key[key]:
            level_codes[i] = level
    merged = [group for group in indices_by_key.values() if len({normalized[i] for i in group}) > 1]
    if merged:
        variants = tuple(tuple(normalized[i] for i in group) for group in merged)
        notes.append(Note(ValueNote.MERGED_LEVELS, name, detail=variants))
    elif any(len(group) > 1 for group in indices_by_key.values()):
        notes.append(Note(ValueNote.TRIMMED_LEVELS, name))
    levels = level_codes[codes]
    return (
        _build_factor(levels, [names[key] for key in order]),
        _build_factor(np.where(levels < 0, -1, codes), cells),
        notes,
    )


def _find_missing_cells(
    name: str,
    cells: set[str],
    missing: Sequence[str],
    is_na_missing_elsewhere: bool,
    declared: bool,
) -> tuple[set[str], list[Note]]:
    """Return the members of `cells` that denote a missing value, and the notes."""
    missing_cells, notes = cells & {"", *(marker.strip() for marker in missing)}, []
    if not declared:
        # Nan and Nat are personal names, unlike NaN and NaT.
        missing_cells |= {cell for cell in cells if cell.lower() in MISSING_MARKERS} - {
            "Nan",
            "Nat",
        }
        missing_cells |= cells & {"-"} if "+" not in cells else set()
        if "NA" in cells - missing_cells and is_na_a_level(
            name, cells - missing_cells - {"NA"}, is_na_missing_elsewhere
        ):
            notes.append(Note(ValueNote.NA_IS_LEVEL, name, warning=True))
        else:
            missing_cells |= cells & {"NA"}
    if markers := sorted(missing_cells - {""}):
        notes.append(Note(ValueNote.MISSING_MARKERS, name, values=tuple(markers)))
    return missing_cells, notes


def _find_case_sensitive_symbols(cells: list[str], counts: list[int]) -> set[str]:
    """Return short cells whose case is significant: CO and Co, mS and MS, but not M, m, F and f."""
    variants: dict[str, Counter[str]] = {}
    for cell, count in zip(cells, counts, strict=True):
        if len(cell) <= 4 and _normalize_level(cell) == cell.casefold():
            variants.setdefault(cell.casefold(), Counter())[cell] += count
    collisions = {key: frequencies for key, frequencies in variants.items() if len(frequencies) > 1}
    # Inconsistent data entry affects the case of several levels; a symbol's case affects one.
    is_inconsistent = sum(key in frequencies for key, frequencies in collisions.items()) >= 2
    symbols: set[str] = set()
    for key, frequencies in collisions.items():
        if key in ("no", "yes", "true", "ok") and "yes" in variants:
            continue
        has_inner_capital = any(re.search("[a-z][A-Z]", cell) for cell in frequencies)
        is_recurring = frequencies.most_common(2)[1][1] > _MAX_TYPO_COUNT
        is_symbol = sum(map(str.isalpha, key)) <= 2
        if has_inner_capital or (is_symbol and is_recurring and not is_inconsistent):
            symbols.update(frequencies)
    return symbols


def _normalize_level(level: str) -> str:
    if re.fullmatch(r"(?i)([a-z])\1", level):
        return level  # case distinguishes the genotypes AA, Aa and aa
    return re.sub(r"(?<=[^\W\d]{3})\.$", "", unicodedata.normalize("NFKC", level).casefold())


def _get_collation_key(key: str) -> tuple[str, str]:
    """Sort as R does in an English locale: accents and case only break ties, lowercase first."""
    if key.isascii():
        return key.lower(), key.swapcase()
    letters = (c for c in unicodedata.normalize("NFD", key) if not unicodedata.combining(c))
    return "".join(letters), key


def _build_factor(codes: np.ndarray, levels: list[str]) -> pd.Categorical:
    dtype = pd.CategoricalDtype(pd.Index(levels, dtype="str"))
    return pd.Categorical.from_codes(codes, dtype=dtype, validate=False)
