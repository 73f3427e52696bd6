"""The names of the families, and the sentences that recommend one."""

import re

import numpy as np

from reportgen.core import formatting
from reportgen.core.disclosure import MIN_ROW_COUNT
from reportgen.formula.tree import Proportion
from reportgen.model.model import Model

FAMILY_LABELS = {
    "gaussian": "least squares",
    "binomial": "logistic",
    "poisson": "Poisson",
    "negative_binomial": "negative binomial",
}
# A name such as "churned" or "is_late", which is not a noun phrase and must be quoted.
_PREDICATE_PATTERN = re.compile(r"[a-z]+[^e_ ]ed([ _].*)?|(is|has|was|did)[ _].+", re.IGNORECASE)


def describe_family(model: Model) -> str:
    """As in "a Poisson model"."""
    return f"a {FAMILY_LABELS[model.family.name]} model"


def format_model(model: Model) -> str:
    """The formula, followed by the family unless that is Gaussian."""
    suffix = f" ({FAMILY_LABELS[model.family.name]})" if model.glm else ""
    return f"{model.formula}{suffix}"


def describe_event(model: Model) -> str:
    """The event whose probability a binomial model gives, as in "status being closed"."""
    response, labels = model.formula.response, model.sample.labels
    if isinstance(response, Proportion):
        return labels.get_column_label(str(response.left))
    level, name = model.event_level, model.response_label
    is_affirmative = level is None or level.casefold() in ("true", "yes", "y")
    if not is_affirmative:
        return f"{name} being {level}"
    return f"“{name}”" if _PREDICATE_PATTERN.fullmatch(name) else name


def describe_response(model: Model) -> str:
    if model.family.name == "binomial":
        return describe_glm_statistic(model)
    return model.sample.labels.get_column_label(model.response)


def describe_glm_statistic(model: Model) -> str:
    """As in "the chance of churn", "the rate of claims" or "average visits"."""
    if model.family.name == "binomial":
        return f"the chance of {describe_event(model)}"
    name = model.sample.labels.get_column_label(model.response)
    return f"the rate of {name}" if model.formula.offset else f"average {name}"


def format_probability(probability: float) -> str:
    """Use more decimals near 0 and 1, so that a rare event is not shown as impossible."""
    distance = float(min(probability, 1 - probability))
    if distance < 0.00005:
        return "nearly 0%" if probability < 0.5 else "nearly 100%"
    return formatting.format_percent(probability, (distance < 0.095) + (distance < 0.0095))


def format_rate(model: Model, mean_count: float) -> str:
    """Convert a count at the rows' mean exposure to a rate, as in "3.1 per 100"."""
    rate = mean_count / float(np.exp(model.offset).mean())
    exponent = -formatting.get_magnitude(rate)
    unit = 10 ** max(exponent, 2) if exponent > 0 else 1
    return formatting.format_number(rate * unit) + (f" per {unit:,}" if unit > 1 else "")


def describe_glm_accuracy(model: Model) -> str:
    """The summary's sentence on how well the model fits."""
    assert model.glm
    solution, rows = model.glm.solution, formatting.format_count(model.fit.n, "row")
    labels, response = model.sample.labels, solution.response
    if model.family.name == "binomial":
        events, others = response.weights * response.y, response.weights * (1 - response.y)
        with_event, without_event = (
            format_probability(float(weights @ solution.mean / weights.sum()))
            for weights in (events, others)
        )
        overall = format_probability(float(events.sum() / response.weights.sum()))
        text = f"On {rows}, the overall chance is {overall}"
        if labels.redact and min(map(np.count_nonzero, (events, others))) < MIN_ROW_COUNT:
            return f"The model rests on {rows}."
        return (
            f"{text}; the model gives on average {with_event} to the cases where it happened and "
            f"{without_event} to the rest."
        )
    share = formatting.format_percent(model.r2) if model.r2 >= 0.01 else "under 1%"
    name = labels.get_column_label(model.response)
    text = f"On {rows}, the model accounts for {share} of the variation in {name} (by deviance)."
    if exposures := [labels.get_column_label(c.key) for c in model.formula.offset_columns]:
        text += f" Rates are relative to {formatting.format_list(exposures)}."
    return text


def describe_family_choice(specified: Model, best: Model) -> str:
    name = best.sample.labels.get_column_label(best.response)
    if best.family.name == "binomial":
        return (
            f"Because {name} is a yes/no outcome, a logistic model is used: unlike a straight "
            "line, it keeps every chance between 0% and 100%."
        )
    if specified.glm:
        return "Counts vary more than a Poisson model allows, so a negative binomial model is used."
    return (
        f"The values of {name} are counts, and {describe_family(best)} fits them better than a "
        "straight line or a transformation."
    )
