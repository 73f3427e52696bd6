"""The stored response transformation: a composition of invertible steps."""

from itertools import pairwise
from typing import Any, Literal

import numpy as np
from msgspec import Struct

from reportgen.core.arrays import Array

_POWER_NAMES = {0.5: "sqrt", -1: "reciprocal", -0.5: "reciprocal_sqrt", 2: "square"}


class TransformStep(Struct, frozen=True):
    """`by` is the multiplier or the exponent, and `plus` the offset."""

    kind: Literal["linear", "power", "log", "exp", "logit"]
    by: float = 1.0
    plus: float = 0.0

    def apply_forward(self, x: Array) -> Array:
        match self.kind:
            case "linear":
                return self.by * x + self.plus
            case "power":
                return x**self.by
            case "log":
                return np.log(x)
            case "exp":
                return np.exp(x)
            case "logit":
                return np.log(x / (1 - x))

    def compute_derivative(self, x: Array) -> Array:
        match self.kind:
            case "linear":
                return np.full_like(x, self.by)
            case "power":
                return self.by * x ** (self.by - 1)
            case "log":
                return 1 / x
            case "exp":
                return np.exp(x)
            case "logit":
                return 1 / (x * (1 - x))

    def apply_inverse(self, z: Array) -> Array:
        """Outside the step's range, return the nearest limit: zero or infinity."""
        match self.kind:
            case "linear":
                return np.asarray((z - self.plus) / self.by)
            case "power":
                return np.asarray(np.maximum(z, 0) ** (1 / self.by))
            case "log":
                return np.asarray(np.exp(z))
            case "exp":
                return np.asarray(np.log(np.maximum(z, 0)))
            case "logit":
                return np.asarray(1 / (1 + np.exp(-z)))


class ResponseTransform(Struct, frozen=True):
    """The steps that transform the response, innermost first."""

    steps: tuple[TransformStep, ...] = ()

    @property
    def form(self) -> str:
        nonlinear_steps = [step for step in self.steps if step.kind != "linear"]
        if len(nonlinear_steps) != 1:
            return "power" if nonlinear_steps else "none"
        return (
            _POWER_NAMES.get(nonlinear_steps[0].by, "power")
            if nonlinear_steps[0].kind == "power"
            else nonlinear_steps[0].kind
        )

    @property
    def is_multiplicative(self) -> bool:
        """Whether differences on this scale are ratios in original units."""
        first_nonlinear = next((i for i, step in enumerate(self.steps) if step.kind != "linear"), 0)
        return self.form == "log" and all(
            s.plus == 0 and s.by > 0 for s in self.steps[:first_nonlinear]
        )

    def compute_derivative(self, original: Any) -> Array:
        x = np.asarray(original, dtype=float)
        if not self.steps:
            return np.ones(x.shape)
        with np.errstate(all="ignore"):
            slope = self.steps[0].compute_derivative(x)
            for previous, step in pairwise(self.steps):
                x = previous.apply_forward(x)
                slope = slope * step.compute_derivative(x)
        return slope

    def compute_log_jacobian(self, original: Array) -> Array:
        """For a power, zero is replaced by a quarter of the smallest positive value."""
        if any(step.kind == "power" for step in self.steps) and original.min() == 0:
            original = np.maximum(original, original[original > 0].min(initial=np.inf) / 4)
        return np.asarray(np.log(np.clip(np.abs(self.compute_derivative(original)), 1e-300, 1e300)))

    def invert(self, transformed: Any) -> Array:
        z = np.asarray(transformed, dtype=float)
        with np.errstate(all="ignore"):
            for step in reversed(self.steps):
                z = step.apply_inverse(z)
        return z

    def invert_interval(self, low: Any, high: Any) -> tuple[Array, Array]:
        """A decreasing transformation swaps the endpoints."""
        endpoints = self.invert(low), self.invert(high)
        return np.minimum(*endpoints), np.maximum(*endpoints)
