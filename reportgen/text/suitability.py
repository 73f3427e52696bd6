"""The sentence that names a more suitable model for a discrete or bounded response."""

from reportgen.core import formatting
from reportgen.formula.tree import Column
from reportgen.model.model import Model
from reportgen.results.suitability import ResponseKind, detect_limited_response

_CENSORED_MODEL = "a model for a bounded response (Tobit or two-part)"
# The description of the response, and the model to use.
_PHRASES: dict[ResponseKind, tuple[str, str]] = {
    "binary": ("takes only two values", "logistic regression"),
    "ordinal": ("is a short scale or count", "an ordinal or count model"),
    "count": ("looks like a count", "Poisson or negative binomial regression"),
    "proportion": ("looks like a share, bounded by 0 and 1", "beta or logistic regression"),
    "percentage": ("looks like a percentage, bounded by 100", "beta or logistic regression"),
    "left_censored": ("sits at its lowest value in {share} of rows", _CENSORED_MODEL),
    "right_censored": ("sits at its highest value in {share} of rows", _CENSORED_MODEL),
}


def describe_unsuitability(model: Model) -> str | None:
    if not (response := detect_limited_response(model)):
        return None
    template, alternative = _PHRASES[response.kind]
    description = template.format(share=formatting.format_percent(response.censored_share))
    name = model.sample.labels.get_column_label(model.response)
    if response.kind == "count":  # the search may have tried these families and rejected them
        return (
            f"Because {name} {description}, a linear model only approximates it; {alternative} "
            "is the usual choice."
        )
    return f"Because {name} {description}, {alternative} suits it better than a linear model."


def describe_family_option(model: Model) -> str:
    """How to request a suitable family; empty if there is none."""
    response = detect_limited_response(model)
    if not response or not isinstance(model.quantity, Column):
        return ""
    if response.kind == "binary":
        event = f"I({model.quantity} == {model.observed.max():.15g})"
        return f"For a logistic model, write the response as {event}."
    if response.kind == "count":
        return f"To compare with a count model, fit {model.quantity} itself with --family poisson."
    return ""
