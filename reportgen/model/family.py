"""The response distributions, each with its link (McCullagh and Nelder 1989).

For a binomial response, `y` and `mean` are proportions of `trials`. Other families ignore `trials`.
"""

from dataclasses import dataclass
from typing import Literal, Protocol, Self

import numpy as np
from scipy import special

from reportgen.core.arrays import Array
from reportgen.record.transform import ResponseTransform, TransformStep

MAX_THETA = 1e7  # the negative binomial is then indistinguishable from the Poisson
_MIN_THETA = 1e-4
_MAX_THETA_STEPS = 50
_MAX_LOG_MEAN = 150.0  # the squared mean must stay finite
_MAX_LOG_ODDS = 30.0  # 1 - mean must stay positive

type FamilyName = Literal["gaussian", "binomial", "poisson", "negative_binomial"]
type Trials = Array | float


class Family(Protocol):
    @property
    def name(self) -> FamilyName: ...

    @property
    def link(self) -> ResponseTransform: ...

    @property
    def theta(self) -> float | None:
        """The estimated shape parameter, if the family has one."""
        return None

    def compute_mean(self, linear_predictor: Array) -> Array: ...

    def compute_variance(self, mean: Array) -> Array:
        """The variance of one trial."""

    def compute_unit_deviance(self, y: Array, mean: Array) -> Array: ...

    def estimate_theta(self, y: Array, mean: Array, weights: Array) -> Self:
        return self


class DiscreteFamily(Family, Protocol):
    def compute_start(self, y: Array, weights: Array) -> Array:
        """A finite linear predictor near the data."""

    def compute_mean_derivative(self, mean: Array) -> Array:
        """The derivative of the mean with respect to the linear predictor."""

    def compute_mean_curvature(self, mean: Array) -> Array:
        """The second derivative of the mean, divided by the first."""

    def compute_log_mass(self, y: Array, mean: Array, trials: Trials) -> Array: ...

    def compute_cdf(self, count: Array, mean: Array, trials: Trials) -> Array:
        """The probability of at most `count` events, for `count` >= 0."""


@dataclass(frozen=True)
class Gaussian(Family):
    """Least squares, which is the first iteration of IRLS."""

    name: FamilyName = "gaussian"
    link: ResponseTransform = ResponseTransform()  # noqa: RUF009

    def compute_mean(self, linear_predictor: Array) -> Array:
        return linear_predictor

    def compute_variance(self, mean: Array) -> Array:
        return np.ones_like(mean)

    def compute_unit_deviance(self, y: Array, mean: Array) -> Array:
        return np.asarray((y - mean) ** 2)


@dataclass(frozen=True)
class Binomial(DiscreteFamily):
    name: FamilyName = "binomial"
    link: ResponseTransform = ResponseTransform((TransformStep("logit"),))  # noqa: RUF009

    def compute_start(self, y: Array, weights: Array) -> Array:
        return np.asarray(special.logit((weights * y + 0.5) / (weights + 1)))

    def compute_mean(self, linear_predictor: Array) -> Array:
        return np.asarray(1 / (1 + np.exp(-linear_predictor.clip(-_MAX_LOG_ODDS, _MAX_LOG_ODDS))))

    def compute_variance(self, mean: Array) -> Array:
        return mean * (1 - mean)

    def compute_mean_derivative(self, mean: Array) -> Array:
        return mean * (1 - mean)

    def compute_mean_curvature(self, mean: Array) -> Array:
        return 1 - 2 * mean

    def compute_unit_deviance(self, y: Array, mean: Array) -> Array:
        return 2 * (_compute_log_ratio(y, mean) + _compute_log_ratio(1 - y, 1 - mean))

    def compute_log_mass(self, y: Array, mean: Array, trials: Trials) -> Array:
        kernel = trials * (y * np.log(mean) + (1 - y) * np.log1p(-mean))
        if np.ndim(trials) == 0 and trials == 1:
            return np.asarray(kernel)
        log_choices = -np.log1p(trials) - special.betaln(trials * y + 1, trials * (1 - y) + 1)
        return np.asarray(kernel + log_choices)

    def compute_cdf(self, count: Array, mean: Array, trials: Trials) -> Array:
        if np.ndim(trials) == 0 and trials == 1:
            return np.where(count < 1, 1 - mean, 1.0)
        tail = special.betainc(np.maximum(trials - count, 1), count + 1, 1 - mean)
        return np.where(count < trials, tail, 1.0)


@dataclass(frozen=True)
class Poisson(DiscreteFamily):
    name: FamilyName = "poisson"
    link: ResponseTransform = ResponseTransform((TransformStep("log"),))  # noqa: RUF009

    def compute_start(self, y: Array, weights: Array) -> Array:
        return np.asarray(np.log(y + 0.5))

    def compute_mean(self, linear_predictor: Array) -> Array:
        return np.asarray(np.exp(linear_predictor.clip(-_MAX_LOG_ODDS, _MAX_LOG_MEAN)))

    def compute_variance(self, mean: Array) -> Array:
        return mean

    def compute_mean_derivative(self, mean: Array) -> Array:
        return mean

    def compute_mean_curvature(self, mean: Array) -> Array:
        return np.ones_like(mean)

    def compute_unit_deviance(self, y: Array, mean: Array) -> Array:
        return 2 * (_compute_log_ratio(y, mean) - y + mean)

    def compute_log_mass(self, y: Array, mean: Array, trials: Trials) -> Array:
        return np.asarray(y * np.log(mean) - mean - special.gammaln(y + 1))

    def compute_cdf(self, count: Array, mean: Array, trials: Trials) -> Array:
        return np.asarray(special.gammaincc(count + 1, mean))


@dataclass(frozen=True)
class NegativeBinomial(Poisson):
    """The variance is mean + mean² / theta."""

    name: FamilyName = "negative_binomial"
    theta: float = MAX_THETA

    def compute_variance(self, mean: Array) -> Array:
        return mean + mean * mean / self.theta

    def compute_unit_deviance(self, y: Array, mean: Array) -> Array:
        excess = (y + self.theta) * np.log((y + self.theta) / (mean + self.theta))
        return np.asarray(2 * (_compute_log_ratio(y, mean) - excess))

    def compute_log_mass(self, y: Array, mean: Array, trials: Trials) -> Array:
        theta = self.theta
        log_choices = -np.log(y + theta) - special.betaln(theta, y + 1)
        return np.asarray(log_choices - theta * np.log1p(mean / theta) - y * np.log1p(theta / mean))

    def compute_cdf(self, count: Array, mean: Array, trials: Trials) -> Array:
        return np.asarray(special.betainc(self.theta, count + 1, self.theta / (mean + self.theta)))

    def estimate_theta(self, y: Array, mean: Array, weights: Array) -> NegativeBinomial:
        """Maximize the likelihood at fixed means, by Newton's method on log(theta)."""
        excess_variance = weights @ ((y - mean) ** 2 - y)
        if excess_variance <= 0:  # the score is not positive at the Poisson boundary
            return NegativeBinomial()
        theta = self.theta if self.theta < MAX_THETA else weights @ mean**2 / excess_variance
        counts, codes = np.unique(y, return_inverse=True)
        totals = np.bincount(codes, weights)
        for _ in range(_MAX_THETA_STEPS):
            ratio = (mean - y) / (mean + theta)
            score = totals @ (special.digamma(counts + theta) - special.digamma(theta))
            score += weights @ (ratio - np.log1p(mean / theta))
            slope = totals @ (special.zeta(2, counts + theta) - special.zeta(2, theta))
            slope += weights @ ((mean / theta - ratio) / (mean + theta))
            curvature = theta * slope + score
            step = np.clip(-score / curvature, -1, 1) if curvature < 0 else np.sign(score)
            previous, theta = theta, float(np.clip(theta * np.exp(step), _MIN_THETA, MAX_THETA))
            if abs(theta / previous - 1) < 1e-5:
                break
        return NegativeBinomial(theta=theta)


GAUSSIAN = Gaussian()


def get_discrete_family(name: str, theta: float | None = None) -> DiscreteFamily:
    if name == "negative_binomial":
        return NegativeBinomial(theta=theta or MAX_THETA)
    return Binomial() if name == "binomial" else Poisson()


def _compute_log_ratio(y: Array, mean: Array) -> Array:
    """Return y * log(y / mean), which is 0 at y = 0."""
    return np.asarray(y * np.log(np.maximum(y / mean, 1e-300)))
