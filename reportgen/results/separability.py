"""Finds the predictors that almost determine each other."""

import math
from collections.abc import Mapping
from copy import replace

from reportgen.checks.collinearity import VarianceInflation, compute_predictor_vif
from reportgen.results.result import ModelResult

_MIN_VIF = 10  # a predictor with a smaller VIF is only correlated with the collinear set


def mark_inseparable_predictors(results: Mapping[str, ModelResult]) -> dict[str, ModelResult]:
    """Use the union over `results`: a transformation lowers a VIF but adds no information."""
    found = (name for result in results.values() for name in _find_collinear_set(result))
    names = tuple(dict.fromkeys(found))
    return {key: replace(result, inseparable_predictors=names) for key, result in results.items()}


def _find_collinear_set(result: ModelResult) -> list[str]:
    verdict, model = result.verdicts["collinearity"], result.model
    if verdict.status != "violated" or not isinstance(verdict.finding, VarianceInflation):
        return []
    vifs, min_vif = compute_predictor_vif(model), min(verdict.finding.max_vif / 2, _MIN_VIF)
    predictors = [name for name in model.formula.terms_by_predictor if name in vifs]
    names = [name for name in predictors if vifs[name] >= min_vif]
    if len(names) == 1 and (others := [name for name in predictors if name not in names]):
        # The per-coefficient VIF understates that of a spline or a factor, so compare the GVIFs.
        def compute_log_gvif(name: str) -> float:
            return math.log(vifs[name]) * len(model.get_predictor_coefficient_indices(name))

        names.append(max(others, key=compute_log_gvif))
    return names if len(names) > 1 else []
