"""Translates a fitted statsmodels formula result into a table and options.

statsmodels is not imported: models are recognized by their class names.
"""

from collections.abc import Container
from typing import Any, Protocol, TypeIs

import numpy as np
import pandas as pd

from reportgen.core.errors import InputError
from reportgen.model.model import Model

_FAMILIES_BY_MODEL = {
    "OLS": "gaussian",
    "WLS": "gaussian",
    "Logit": "binomial",
    "Poisson": "poisson",
    "NegativeBinomial": "negative_binomial",
}
_FAMILIES_BY_GLM = {
    ("Gaussian", "Identity"): "gaussian",
    ("Binomial", "Logit"): "binomial",
    ("Poisson", "Log"): "poisson",
    ("NegativeBinomial", "Log"): "negative_binomial",
}
_FIT_OPTIONS = {"family", "weights", "where", "test_where", "missing", "config"}
_FALLBACK = "pass the DataFrame and a formula instead"


class StatsmodelsResult(Protocol):
    model: Any
    params: Any


def is_statsmodels_object(value: object) -> TypeIs[StatsmodelsResult]:
    return type(value).__module__.startswith("statsmodels.")


def translate_result(result: Any) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Weights, offsets and cluster labels become columns, unless an equal column exists."""
    model = getattr(result, "model", None)
    if not isinstance(getattr(model, "formula", None), str):
        raise InputError(
            "a statsmodels input must be the fitted result of a formula, "
            "as in smf.ols('y ~ x', data).fit()"
        )
    assert model is not None
    family, formula = _get_family(model), model.formula
    frame = pd.DataFrame(model.data.frame).copy(deep=False)
    row_indices = np.delete(np.arange(len(frame)), getattr(model.data, "missing_row_idx", []))
    if len(row_indices) != len(model.endog):
        raise InputError("the statsmodels result's DataFrame has changed since the fit; refit it")

    def add_column(name: str, values: Any) -> str:
        values = np.broadcast_to(values, len(row_indices))
        for label, column in frame.items():
            if isinstance(label, str) and _are_equal(column.iloc[row_indices].to_numpy(), values):
                return label
        while name in frame:
            name += "_"
        frame[name] = pd.Series(values, row_indices).reindex(range(len(frame))).to_numpy()
        return name

    # OLS and WLS leave the family open, so that the report can recommend another.
    options: dict[str, Any] = {} if type(model).__name__ in ("OLS", "WLS") else {"family": family}
    if np.any(getattr(model, "freq_weights", 1) != 1):
        raise InputError(f"freq_weights are not supported; repeat the rows and {_FALLBACK}")
    weights = getattr(model, "var_weights", getattr(model, "weights", 1))
    if np.any(weights != 1):
        options["weights"] = add_column("weights", weights)
    if np.shape(responses := np.asarray(model.data.orig_endog))[1:] == (2,):
        # statsmodels models the first of two columns: successes, or a text response's first level.
        names = map(add_column, ("successes", "failures"), responses.T, strict=True)
        formula = f"cbind(`{'`, `'.join(names)}`) ~{formula.partition('~')[2]}"
    if (offset := getattr(model, "offset", None)) is not None:
        formula += f" + offset(`{add_column('offset_value', offset)}`)"
    if (log_exposure := getattr(model, "exposure", None)) is not None:
        formula += f" + offset(log(`{add_column('exposure', np.exp(log_exposure))}`))"

    covariance = str(getattr(result, "cov_type", "")).lower()
    if covariance == "cluster":
        if np.ndim(groups := np.squeeze(result.cov_kwds["groups"])) != 1:
            raise InputError(f"two-way clustering is not supported; {_FALLBACK}")
        options["cluster"] = add_column("cluster", groups)
    elif covariance.startswith("hc"):
        options["errors"] = "hc3"
    return frame, options | {"formula": formula}


def require_same_fit(result: Any, model: Model, options: Container[str]) -> None:
    """Refuse a result that the translation does not reproduce, such as a regularized fit.

    Not applicable if the caller's `options` change the fit, or to a negative binomial model,
    whose dispersion is estimated again.
    """
    if any(name in options for name in _FIT_OPTIONS):
        return
    expected = result.model.exog @ np.asarray(result.params)[: result.model.exog.shape[1]]
    if len(expected) != model.fit.n:
        raise InputError(
            f"statsmodels fitted {len(expected):,} rows, but {model.fit.n:,} are usable; "
            f"{_FALLBACK}"
        )
    if _get_family(result.model) == "negative_binomial":
        return
    for name in ("offset", "exposure"):
        if (offset := getattr(result.model, name, None)) is not None:
            expected = expected + offset
    actual = model.fitted[np.argsort(model.sample.row_indices)]
    if not np.allclose(actual, expected, rtol=1e-6, atol=1e-3 * np.std(expected)):
        raise InputError(
            f"refitting {model.formula} does not reproduce the statsmodels result, which may be "
            f"regularized or unconverged, or use another spline basis; {_FALLBACK}"
        )


def _get_family(model: Any) -> str:
    name = type(model).__name__
    if name == "GLM":
        key = type(model.family).__name__, type(model.family.link).__name__
        name, family = f"GLM ({key[0]} family, {key[1]} link)", _FAMILIES_BY_GLM.get(key)
    elif (variant := getattr(model, "loglike_method", "nb2")) != "nb2":
        name, family = f"{name} ({variant})", None
    else:
        family = _FAMILIES_BY_MODEL.get(name)
    if family is None:
        raise InputError(
            f"a statsmodels {name} is not supported; use ols, wls, logit, poisson, "
            "negativebinomial, or glm with one of these families and its default link"
        )
    return family


def _are_equal(column: np.ndarray, values: np.ndarray) -> bool:
    """Allows for rounding, because statsmodels stores the logarithm of an exposure."""
    if column.dtype.kind in "fiu" and values.dtype.kind in "fiu":
        return bool(np.allclose(column, values, rtol=1e-14, atol=0))
    return list(map(str, column)) == list(map(str, values))
