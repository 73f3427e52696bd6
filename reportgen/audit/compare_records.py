"""Recursively compares a stored record with a recomputed one."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np
from msgspec import Struct

from reportgen.audit.tolerance import KeyPath, is_within_tolerance

_ABSENT = object()
# Values that the data and the formula determine. The others depend on heuristics or wording.
_DETERMINISTIC_MODEL_KEYS = {"coefficients", "fit", "anova", "correlations", "tests", "gvif"}
_DETERMINISTIC_LEAF_KEYS = {"rows_read", "rows_used", "r2"}
_MAX_ROOT_ROUNDING = 1e-3  # relative to a coefficient's standard error
_MODEL_TITLES = {"model": "the model as asked", "recommended": "the recommended model"}


class Mismatch(Struct, frozen=True):
    key_path: KeyPath
    location: str  # `key_path`, formatted for display
    stored: Any
    recomputed: Any

    @property
    def is_arithmetic(self) -> bool:
        """Whether every version of reportgen must compute the same number."""
        if not all(type(value) in (int, float) for value in (self.stored, self.recomputed)):
            return False
        if self.key_path[0] in _MODEL_TITLES:
            return self.key_path[1] in _DETERMINISTIC_MODEL_KEYS
        return (
            self.key_path[0] in ("data", "search") and self.key_path[-1] in _DETERMINISTIC_LEAF_KEYS
        )

    @property
    def is_added_key(self) -> bool:
        return self.stored is _ABSENT

    def __str__(self) -> str:
        return (
            f"{self.location}: the record has {_format_value(self.stored)}, "
            f"but recomputing gives {_format_value(self.recomputed)}"
        )


def compare_records(stored: dict[str, Any], recomputed: dict[str, Any]) -> list[Mismatch]:
    def compare_nodes(
        old: Any, new: Any, key_path: KeyPath, labels: tuple[str, ...]
    ) -> Iterator[Mismatch]:
        if isinstance(old, dict) and isinstance(new, dict):
            # For two different models, report only the formula.
            is_other_model = old.get("formula") != new.get("formula")
            for key in ["formula"] if is_other_model else new | old:
                label = key if key_path else _MODEL_TITLES.get(key, key)
                pair = old.get(key, _ABSENT), new.get(key, _ABSENT)
                yield from compare_nodes(*pair, (*key_path, key), (*labels, label))
        elif isinstance(old, list) and isinstance(new, list):
            if key_path[-1] == "covariance_root":
                new = _align_root(new, old)
            for i in range(max(len(old), len(new))):
                pair = _get_item(old, i), _get_item(new, i)
                yield from compare_nodes(
                    *pair, (*key_path, i), (*labels, _get_item_label(pair[1], i))
                )
        elif not _are_values_equal(old, new, key_path, recomputed):
            yield Mismatch(key_path, " › ".join(labels), old, new)

    return list(compare_nodes(stored, recomputed, (), ()))


def _align_root(root: list[Any], stored: list[Any]) -> list[Any]:
    """Apply the orthogonal transformation that brings `root` closest to `stored`.

    It has no effect on the covariance, and depends on the decomposition that a version chose.
    """
    try:
        source, target = np.array(root, dtype=float), np.array(stored, dtype=float)
    except ValueError, TypeError, OverflowError:  # `stored` is malformed, and so differs anyway
        return root
    if source.ndim != 2 or source.shape != target.shape:
        return root
    with np.errstate(all="ignore"):
        se = np.maximum(np.linalg.norm(source, axis=1, keepdims=True), 1e-150)
        products = (source / se).T @ (target / se)
    if not np.isfinite(products).all():
        return root
    # Column signs usually suffice, and lose no digits in an ill-conditioned design.
    aligned = source * np.where(products.diagonal() < 0, -1, 1)
    if (np.abs(aligned - target) > _MAX_ROOT_ROUNDING * se).any():
        left, _, right = np.linalg.svd(products)  # orthogonal Procrustes
        aligned = source @ left @ right
    return list(aligned.tolist())


def _are_values_equal(old: Any, new: Any, key_path: KeyPath, recomputed: dict[str, Any]) -> bool:
    if type(new) is float and type(old) in (float, int):  # other JSON writers turn 1.0 into 1
        return bool(old == new or is_within_tolerance(old, new, key_path, recomputed))
    return bool(type(old) is type(new) and old == new)


def _get_item(items: list[Any], i: int) -> Any:
    return items[i] if i < len(items) else _ABSENT


def _get_item_label(item: Any, i: int) -> str:
    entry = item if isinstance(item, dict) else {}
    return str(entry.get("term") or entry.get("formula") or f"no. {i + 1}")


def _format_value(value: Any) -> str:
    if value is _ABSENT:
        return "nothing"
    text = f"{value:.9g}" if isinstance(value, float) else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 200 else f"{text[:200]}…"
