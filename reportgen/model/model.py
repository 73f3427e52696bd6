"""A formula fitted to a sample, by least squares or in another family."""

from collections.abc import Iterable
from copy import replace
from functools import cached_property

import numpy as np
from msgspec import Struct

from reportgen.core.arrays import Array, Factor
from reportgen.core.errors import InputError
from reportgen.formula.design import Block, Design, plan_design
from reportgen.formula.evaluate import State, evaluate_numeric, evaluate_variable
from reportgen.formula.shapes import find_shape_calls
from reportgen.formula.tree import Call, Column, Expression, Formula, find_columns, walk_expression
from reportgen.model import validation
from reportgen.model.discrete_response import (
    build_discrete_response,
    encode_events,
    evaluate_offset,
    get_event_level,
)
from reportgen.model.family import GAUSSIAN, Family, get_discrete_family
from reportgen.model.irls import WorkingFit, fit_working_model
from reportgen.model.least_squares import Fit, fit_response
from reportgen.model.qr import QRDecomposition, compute_residuals, decompose_design
from reportgen.model.sample import Sample
from reportgen.model.scale import split_transform
from reportgen.model.shape_fit import estimate_shapes, initialize_shapes
from reportgen.record.transform import ResponseTransform

_MAX_SHAPE_ITERATIONS = 8


class Model(Struct, frozen=True, dict=True):
    design: Design
    sample: Sample
    fit: Fit
    transform: ResponseTransform
    quantity: Expression  # the response before `transform`
    observed: Array  # the values of `quantity`
    offset: Array  # the formula's offset; zeros if it has none

    @property
    def family(self) -> Family:
        return self.glm.solution.family if self.glm else GAUSSIAN

    @property
    def glm(self) -> WorkingFit | None:
        """`fit`, unless the family is Gaussian. `transform` is then the link."""
        return self.fit if isinstance(self.fit, WorkingFit) else None

    @property
    def response_form(self) -> str:
        return "none" if self.glm else self.transform.form

    @property
    def event_level(self) -> str | None:
        """The level coded as 1, if the response is a factor."""
        levels = self.design.state.get(str(self.formula.response), {}).get("levels")
        return get_event_level(levels) if levels else None

    @property
    def formula(self) -> Formula:
        return self.design.formula

    @property
    def root_weights(self) -> Array:
        """Those of `fit`: the sample's, multiplied by the working weights of a GLM."""
        return np.asarray(self.fit.root_weights)

    @property
    def cell_count(self) -> int:
        return self.fit.n * self.fit.rank

    @property
    def response(self) -> str:
        return self.quantity.key if isinstance(self.quantity, Column) else str(self.quantity)

    @property
    def response_label(self) -> str:
        """The display label of the response on the model scale."""
        response = self.formula.response
        if isinstance(response, Column):
            return self.sample.labels.get_column_label(response.key)
        return str(
            response.argument
            if isinstance(response, Call) and response.function == "I"
            else response
        )

    @cached_property
    def fitted(self) -> Array:
        """Unweighted fitted values on the model scale."""
        return self.centred_fitted + self.fit.offset + self.offset

    @property
    def centred_fitted(self) -> Array:
        """`fitted` without the response's offset, and so without its rounding error."""
        fitted = np.asarray((self.fit.centred_y - self.fit.residuals) / self.root_weights)
        # If every slope is zero, the checks would take the rounding error for a regressor.
        if np.ptp(fitted) * self.root_weights.max() < 1e-11 * self.fit.residual_scale:
            fitted[:] = fitted.mean()
        return fitted

    @cached_property
    def spans_constant(self) -> bool:
        """Whether the model has an intercept, explicit or implied as in `0 + group`."""
        qr, root_weights = self.fit.qr, self.root_weights
        return len(qr.constant_indices) > 0 or bool(
            np.linalg.norm(compute_residuals(qr.q, root_weights))
            < 1e-13 * np.linalg.norm(root_weights)
        )

    @cached_property
    def column_names(self) -> list[str]:
        return self.design.get_column_names(self.sample.columns)

    @cached_property
    def coefficient_names(self) -> list[str]:
        """The names of the coefficients that were estimated."""
        return [self.column_names[column] for column in self.fit.qr.independent_columns]

    @property
    def aliased_names(self) -> list[str]:
        return [self.column_names[column] for column in self.aliased_columns]

    @cached_property
    def aliased_columns(self) -> Array:
        return np.delete(np.arange(self.design.width), self.fit.qr.independent_columns)

    def drop_gradients[T](self, values: Iterable[T]) -> list[T]:
        """Filter one value per coefficient to those of terms, as opposed to shape parameters."""
        gradients, pairs = (
            self.design.gradients,
            zip(self.fit.qr.independent_columns, values, strict=False),
        )
        return [value for column, value in pairs if column not in gradients]

    def get_coefficient_indices(self, columns: slice) -> Array:
        """Indices of the coefficients estimated for a range of design columns."""
        return np.arange(
            *self.fit.qr.independent_columns.searchsorted((columns.start, columns.stop))
        )

    def get_predictor_coefficient_indices(self, *keys: str) -> Array:
        """Ascending indices of the coefficients of every term that contains one of `keys`."""
        terms = {term for key in keys for term in self.formula.terms_by_predictor.get(key, ())}
        in_terms = np.zeros(self.design.width, dtype=bool)
        for block in self.design.blocks:
            in_terms[block.columns] = block.term in terms
        return np.flatnonzero(in_terms[self.fit.qr.independent_columns])

    def get_coefficient_block(self, coefficient_index: int) -> Block:
        return self.get_column_block(self.fit.qr.independent_columns[coefficient_index])

    def get_column_block(self, column_index: int) -> Block:
        """The block that contains a design column, whether estimated or aliased."""
        return next(block for block in self.design.blocks if column_index < block.columns.stop)

    @cached_property
    def factors(self) -> frozenset[str]:
        """The predictors that enter only as factors."""
        numeric = {
            node.key
            for variable in self.formula.variables
            if "levels" not in self.design.state.get(str(variable), ())
            for node in walk_expression(variable)
            if isinstance(node, Column)
        }
        return frozenset(self.formula.terms_by_predictor.keys() - numeric)

    @cached_property
    def numeric_predictors(self) -> dict[str, Array]:
        """The untransformed values of the predictors that are not in `factors`."""
        columns = ((key, self.sample.columns[key]) for key in self.formula.terms_by_predictor)
        return {k: v for k, v in columns if k not in self.factors and not isinstance(v, Factor)}

    @cached_property
    def is_binary(self) -> bool:
        y = self.observed
        return len(np.unique(y[:50])) <= 2 and bool(((y == y.min()) | (y == y.max())).all())

    @cached_property
    def has_lagged_response(self) -> bool:
        response = {column.name for column in find_columns(self.formula.response)}
        return any(column.lag and column.name in response for column in self.formula.inputs)

    @cached_property
    def total_sum_of_squares(self) -> float:
        y, root_weights = self.fit.centred_y, self.root_weights
        deviations = (
            y - root_weights * (root_weights @ y) / (root_weights @ root_weights)
            if self.spans_constant
            else y
        )
        return float(deviations @ deviations)

    @property
    def r2(self) -> float:
        """For a GLM, the explained share of the null deviance."""
        if self.glm:
            return max(1 - self.glm.solution.deviance / (self.glm.null_deviance or np.inf), 0.0)
        return max(1 - self.fit.rss / self.total_sum_of_squares, 0.0)

    def compute_original_r2(self, held_out: bool = False) -> float:
        """R² in original units; if `held_out`, from leave-one-out predictions."""
        errors = self.fit.deleted_residuals if held_out else self.fit.residuals
        predicted = self.fit.y - errors
        predicted /= self.root_weights
        predicted += self.offset
        weights = self.glm.solution.response.weights if self.glm else self.root_weights**2
        return compute_r2(self.observed, self.transform.invert(predicted), weights)

    def replace_response(self, response: Expression) -> Model:
        formula = replace(self.formula, response=response)
        if find_shape_calls(formula):  # the design depends on the response
            return fit_model(formula, self.sample)
        design = replace(self.design, formula=formula)
        return _build_model(design, self.sample, self.fit.qr, GAUSSIAN)

    def replace_family(self, family: Family) -> Model:
        if self.glm or find_shape_calls(self.formula):
            return fit_model(self.formula, self.sample, family)
        return _build_model(self.design, self.sample, self.fit.qr, family)


def compute_r2(observed: Array, predicted: Array, weights: Array) -> float:
    with np.errstate(all="ignore"):
        mean = weights @ observed / weights.sum()
        unexplained, total = (weights @ (observed - values) ** 2 for values in (predicted, mean))
        return float(1 - unexplained / total)


def fit_model(formula: Formula, sample: Sample, family: Family = GAUSSIAN) -> Model:
    state: State = {}
    for expression in filter(None, (formula.response, *formula.variables, formula.offset)):
        validation.require_defined_values(expression, sample, state)
    initialize_shapes(formula, sample, state)
    design = plan_design(formula, sample.columns, state)
    validation.require_size_within_limits(design.width, len(sample))
    model = _fit_design(design, sample, family)
    if not find_shape_calls(formula):
        return model
    # The working response of a GLM depends on the shape parameters, so alternate.
    for _ in range(_MAX_SHAPE_ITERATIONS):
        previous, y = model, model.fit.y / model.root_weights
        model = _fit_design(estimate_shapes(design, sample, y, model.root_weights), sample, family)
        if not model.glm or abs(model.r2 - previous.r2) < 1e-9:
            break
    return model


def _fit_design(design: Design, sample: Sample, family: Family) -> Model:
    x = design.build_matrix(sample.columns)
    validation.require_safe_magnitudes(design, sample, x)
    qr = decompose_design(x, sample.root_weights, find_constant_columns(design))
    validation.require_valid_rank(design, sample, len(qr.independent_columns))
    return _build_model(design, sample, qr, family)


def _build_model(design: Design, sample: Sample, qr: QRDecomposition, family: Family) -> Model:
    response = design.formula.response
    y = evaluate_variable(response, sample.columns, design.state)
    if isinstance(y, Factor) and len(y.levels) <= 2:
        y = observed = encode_events(y)
        quantity, transform = response, ResponseTransform()
    elif isinstance(y, Factor) or y.ndim != 1:
        raise InputError(f"the response {response} is not numeric; choose a column of numbers")
    else:
        quantity, transform = split_transform(response, sample.columns)
        observed = evaluate_numeric(quantity, sample.columns, design.state)
    validation.require_response_variation(response, y)
    offset = evaluate_offset(design.formula, sample, design.state)
    if family is GAUSSIAN:
        fit = fit_response(qr, y - offset, sample.root_weights)
        return Model(design, sample, fit, transform, quantity, observed, offset)
    discrete = build_discrete_response(family, design.formula, sample, y, offset)
    fit = fit_working_model(get_discrete_family(family.name), qr, sample.root_weights, discrete)
    return Model(design, sample, fit, family.link, response, y, offset)


def find_constant_columns(design: Design) -> slice:
    """Return the columns that sum to 1: the intercept, or a factor term with no reference level."""
    for block in design.blocks:
        is_factor_term = all("levels" in design.state.get(str(v), ()) for v in block.term)
        if is_factor_term and not any(block.start_levels):
            return block.columns
    return slice(0, 0)
