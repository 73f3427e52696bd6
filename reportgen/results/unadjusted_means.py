"""The response's observed mean at each level of a two-level predictor."""

import numpy as np

from reportgen.results.effects import Effect
from reportgen.results.reference_grid import ReferenceGrid


def compute_unadjusted_means(grid: ReferenceGrid, effect: Effect) -> tuple[float, float] | None:
    """The means at `effect.start` and `effect.end`; None unless those are the only levels.

    With an exposure, each is the level's rate multiplied by the mean exposure of all rows.
    """
    model, name = grid.model, effect.column
    has_exposure = model.family.name in ("poisson", "negative_binomial")
    if len(grid.get_levels(name)) != 2 or (model.formula.offset and not has_exposure):
        return None
    if factor := grid.factors.get(name):
        is_start = factor.codes == factor.levels.index(str(effect.start))
    else:
        is_start = model.numeric_predictors[name] == effect.start
    y, weights = model.observed, model.sample.root_weights**2
    if model.glm:
        y, weights = model.glm.solution.response.y, model.glm.solution.response.weights
    exposure = np.exp(model.offset) / np.exp(model.offset).mean()
    start, end = (
        float(weights[rows] @ y[rows] / (weights[rows] @ exposure[rows]))
        for rows in (is_start, ~is_start)
    )
    return start, end
