"""Simulated binomial and count tables, each with the verdicts that are right."""

import numpy as np
import pandas as pd
from scenarios import Scenario

TRIAL_COUNT = 20


def draw_bernoulli(rng, predictor):
    return {"y": rng.binomial(1, 1 / (1 + np.exp(-predictor)))}


def draw_binomial(rng, predictor):
    return {"y": rng.binomial(TRIAL_COUNT, 1 / (1 + np.exp(-predictor)))}


def draw_poisson(rng, predictor):
    return {"y": rng.poisson(np.exp(predictor))}


def draw_negative_binomial(rng, predictor, theta=3.0):
    return {"y": rng.poisson(np.exp(predictor) * rng.gamma(theta, 1 / theta, len(predictor)))}


def add_noise(draw_response, sd):
    return lambda rng, predictor: draw_response(rng, predictor + rng.normal(0, sd, len(predictor)))


def add_zeros(draw_response, share):
    def draw_inflated(rng, predictor):
        return {"y": draw_response(rng, predictor)["y"] * (rng.random(len(predictor)) > share)}

    return draw_inflated


def define_scenario(group, name, family, row_count, draw_response, intercept, **faults):
    """`curvature` multiplies a²; `cluster_sd` is that of a random intercept per 20 rows."""

    def simulate_table(rng):
        frame = pd.DataFrame({"a": rng.uniform(-1.7, 1.7, row_count)})
        frame["b"] = rng.normal(size=row_count)
        predictor = intercept + 0.5 * frame.a - 0.3 * frame.b
        predictor += faults.get("curvature", 0) * (frame.a**2 - 1)
        if sd := faults.get("cluster_sd"):
            codes = rng.permutation(row_count) // 20
            frame["site"] = [f"site {code}" for code in codes]
            predictor += rng.normal(0, sd, codes.max() + 1)[codes]
        return frame.assign(**draw_response(rng, predictor.to_numpy()))

    response = f"cbind(y, {TRIAL_COUNT} - y)" if family == "grouped" else "y"
    return Scenario(
        f"glm {group}",
        f"{family}, {name}",
        simulate_table,
        frozenset(_VIOLATED[group]),
        options={
            "formula": f"{response} ~ a + b",
            "family": "binomial" if family == "grouped" else family,
        },
        side_effects=frozenset(_SIDE_EFFECTS.get(group, ())),
    )


_VIOLATED = {
    "sound": (),
    "dispersion": ("equal_variance",),
    "curve": ("linearity",),
    "zeros": ("equal_variance", "excess_zeros"),
    "clusters": ("clusters",),
}
# A random intercept overdisperses the marginal counts, so that verdict is true but not required.
_SIDE_EFFECTS = {"clusters": ("equal_variance",)}
NB = "negative_binomial"
FAMILY_SCENARIOS = [
    define_scenario("sound", "60 rows", "binomial", 60, draw_bernoulli, 0),
    define_scenario("sound", "500 rows", "binomial", 500, draw_bernoulli, -0.5),
    define_scenario("sound", "rare events", "binomial", 1000, draw_bernoulli, -3.5),
    define_scenario("sound", "60 rows", "grouped", 60, draw_binomial, -1),
    define_scenario("sound", "40 rows", "poisson", 40, draw_poisson, 1.5),
    define_scenario("sound", "mostly zeros", "poisson", 400, draw_poisson, -1.5),
    define_scenario("sound", "large counts", "poisson", 200, draw_poisson, 5),
    define_scenario("sound", "200 rows", NB, 200, draw_negative_binomial, 1.5),
    define_scenario("dispersion", "gamma", "poisson", 200, draw_negative_binomial, 1.8),
    define_scenario("dispersion", "lognormal", "poisson", 200, add_noise(draw_poisson, 0.4), 2.5),
    define_scenario("dispersion", "logit-normal", "grouped", 150, add_noise(draw_binomial, 0.7), 0),
    define_scenario("curve", "quadratic", "binomial", 800, draw_bernoulli, 0, curvature=-0.7),
    define_scenario("curve", "quadratic", "grouped", 80, draw_binomial, 0, curvature=0.5),
    define_scenario("curve", "quadratic", "poisson", 200, draw_poisson, 1.5, curvature=-0.4),
    define_scenario("curve", "quadratic", NB, 300, draw_negative_binomial, 1.5, curvature=0.5),
    define_scenario("zeros", "25%", "poisson", 300, add_zeros(draw_poisson, 0.25), 1.5),
    define_scenario("zeros", "25%", "grouped", 150, add_zeros(draw_binomial, 0.25), 0),
    define_scenario("zeros", "30%", NB, 500, add_zeros(draw_negative_binomial, 0.3), 2.5),
    define_scenario("clusters", "50 sites", "binomial", 1000, draw_bernoulli, 0, cluster_sd=1.5),
    define_scenario("clusters", "30 sites", "poisson", 600, draw_poisson, 1, cluster_sd=0.5),
    define_scenario("clusters", "30 sites", NB, 600, draw_negative_binomial, 1.5, cluster_sd=0.6),
]
