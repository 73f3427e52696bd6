"""Fits and assesses candidate models on the sample of the specified model."""

import copy
from collections import ChainMap, deque
from collections.abc import Iterator
from copy import replace
from typing import Literal

import numpy as np
from msgspec import Struct

from reportgen.checks.assessment import Assessment, assess_model
from reportgen.checks.verdict import Status
from reportgen.core.concurrency import map_concurrently
from reportgen.core.errors import InputError
from reportgen.core.settings import Thresholds
from reportgen.formula.shapes import find_bounded_calls
from reportgen.formula.tree import Formula
from reportgen.model.model import Model, fit_model
from reportgen.model.validation import FitError, FitFailure
from reportgen.search.eligibility import (
    ResponseRestriction,
    find_redundant_terms,
    find_response_restriction,
    find_transformable_predictors,
)
from reportgen.search.forms import (
    IDENTITY,
    STANDARD_FORMS,
    Domain,
    Form,
    get_predictor_forms,
    transform_formula,
)


class Candidate(Struct, frozen=True):
    name: str
    formula: Formula
    response_form: str
    predictor_forms: dict[str, str]
    r2: float
    r2_original: float
    cv_r2: float
    cv_error: float
    cv_relative_error: float
    statuses: dict[str, Status]
    family: str


class DomainViolation(Struct, frozen=True):
    domain: Domain
    columns: tuple[str, ...]


type SkipReason = (
    DomainViolation
    | ResponseRestriction
    | FitFailure
    | Literal["no_eligible_predictor", "invalid_design", "unidentified_shape"]
)


class SkippedCandidate(Struct, frozen=True):
    name: str
    formula: Formula
    reason: SkipReason


type _Outcome = Candidate | SkippedCandidate


class CandidateRegistry:
    """Collects candidate scores. To bound memory, it retains only the latest candidate's fit."""

    def __init__(self, specified: Assessment, thresholds: Thresholds) -> None:
        self._specified = self._latest = specified
        self._thresholds = thresholds
        self.candidates = {specified.model.formula: _build_candidate("standard", specified)}
        self.skipped: list[SkippedCandidate] = []

    def assess_formula(self, formula: Formula) -> Assessment:
        if self._specified.model.formula == formula:
            return self._specified
        if self._latest.model.formula == formula:
            return self._latest
        same_design = [
            a.model
            for a in (self._specified, self._latest)
            if a.model.formula.terms == formula.terms
        ]
        self._latest = self._specified  # release the previous design before building the next
        if same_design:
            model = same_design[0].replace_response(formula.response)
            same_design.clear()
        else:
            model = fit_model(formula, self._specified.model.sample, self._specified.model.family)
        self._latest = assess_model(model, self._thresholds)
        return self._latest

    def add_candidate(
        self, name: str, response_form: Form, predictor_forms: dict[str, Form]
    ) -> Candidate | None:
        """Return the candidate with these forms, or None if it cannot be fitted."""
        formula = self._build_formula(response_form, predictor_forms)
        if formula not in self.candidates:
            self._store_outcome(self._evaluate_formula(name, formula))
        return self.candidates.get(formula)

    def add_standard_candidates(self) -> None:
        model, plans = self._specified.model, list(self._plan_standard_candidates())
        # Formulas that share a new design are evaluated in sequence, so that it is fitted once.
        batches: dict[object, list[tuple[str, Formula]]] = {}
        for name, formula, reason in plans:
            if not reason and formula not in self.candidates:
                key = formula if formula.terms == model.formula.terms else formula.terms
                batches.setdefault(key, []).append((name, formula))

        def evaluate_batch(batch: list[tuple[str, Formula]]) -> dict[str, _Outcome]:
            registry = copy.copy(self)  # with its own latest fit, which is released on return
            return {name: registry._evaluate_formula(name, formula) for name, formula in batch}

        # The last design is the widest. Starting with it keeps the new designs apart in time.
        ordered = deque(batches.values())
        ordered.rotate()
        outcomes = ChainMap(*map_concurrently(evaluate_batch, ordered, model.cell_count))
        for name, formula, reason in plans:
            if reason:
                self.skipped.append(SkippedCandidate(name, formula, reason))
            elif formula not in self.candidates:
                self._store_outcome(outcomes[name])

    def _plan_standard_candidates(self) -> Iterator[tuple[str, Formula, SkipReason | None]]:
        model = self._specified.model
        eligible = find_transformable_predictors(model)
        for name, response_form, predictor_form in STANDARD_FORMS:
            if model.glm and response_form is not IDENTITY:  # the link takes its place
                continue
            in_domain = [
                x
                for x in eligible
                if predictor_form is IDENTITY
                or predictor_form.domain.contains(model.numeric_predictors[x])
            ]
            reason = _find_response_skip_reason(model, response_form)
            if not (reason or in_domain or predictor_form is IDENTITY):
                violation = DomainViolation(predictor_form.domain, tuple(eligible))
                reason = violation if eligible else "no_eligible_predictor"
            if reason:
                forms = dict.fromkeys(eligible, predictor_form)
                yield name, transform_formula(model.formula, response_form, forms), reason
            else:
                forms = dict.fromkeys(in_domain, predictor_form)
                yield name, self._build_formula(response_form, forms), None

    def _build_formula(self, response_form: Form, predictor_forms: dict[str, Form]) -> Formula:
        model = self._specified.model
        formula = model.formula
        if any(form is not IDENTITY for form in predictor_forms.values()):
            redundant = find_redundant_terms(model)
            formula = replace(formula, terms=tuple(t for t in formula.terms if t not in redundant))
        return transform_formula(formula, response_form, predictor_forms)

    def _evaluate_formula(self, name: str, formula: Formula) -> _Outcome:
        try:
            assessment = self.assess_formula(formula)
            bounded_calls = set(find_bounded_calls(formula, assessment.model.design.state))
            if bounded_calls - set(self._specified.model.formula.variables):
                return SkippedCandidate(name, formula, "unidentified_shape")
            return _build_candidate(name, assessment)
        except FitError as error:
            return SkippedCandidate(name, formula, error.failure)
        except InputError:
            return SkippedCandidate(name, formula, "invalid_design")

    def _store_outcome(self, outcome: _Outcome) -> None:
        if isinstance(outcome, Candidate):
            self.candidates[outcome.formula] = outcome
        else:
            self.skipped.append(outcome)


def _find_response_skip_reason(model: Model, form: Form) -> SkipReason | None:
    if form is not IDENTITY and (restriction := find_response_restriction(model)):
        return restriction
    if not form.domain.contains(model.observed):
        return DomainViolation(form.domain, (model.response,))
    return None


def _build_candidate(name: str, assessment: Assessment) -> Candidate:
    model = assessment.model
    return Candidate(
        name,
        model.formula,
        model.response_form,
        get_predictor_forms(model),
        model.r2,
        model.compute_original_r2(),
        model.compute_original_r2(held_out=True),
        _compute_cv_error(model),
        _compute_cv_relative_error(model),
        {check: verdict.status for check, verdict in assessment.verdicts.items()},
        model.family.name,
    )


def _compute_cv_relative_error(model: Model) -> float:
    """Mean absolute leave-one-out error in original units, relative to that of the mean."""
    rows, fit = model.sample.subsample_indices, model.fit
    own_effects = (fit.deleted_residuals[rows] - fit.residuals[rows]) / model.root_weights[rows]
    errors = model.observed[rows] - model.transform.invert(model.fitted[rows] - own_effects)
    y, weights = model.observed[rows], model.sample.root_weights[rows]
    deviations = y - np.average(y, weights=weights**2)
    return float(weights @ np.abs(errors) / (weights @ np.abs(deviations) or 1))


def _compute_cv_error(model: Model) -> float:
    """Mean absolute leave-one-out error, divided by the geometric mean of the Jacobian."""
    rows = model.sample.subsample_indices
    if model.glm:
        return float(np.abs(model.fit.deleted_residuals[rows]).mean())
    error = np.abs(model.fit.deleted_residuals[rows]).mean()
    return float(error / np.exp(model.transform.compute_log_jacobian(model.observed[rows]).mean()))
