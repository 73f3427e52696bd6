"""The display names of the estimators, and the dependence that they allow for."""

from reportgen.core.labels import Labels
from reportgen.model.sample import Sample
from reportgen.results.estimators import Estimator

_TITLES = {
    "classical": "ordinary errors",
    "hc3": "HC3 robust errors",
    "newey_west": "prewhitened Newey-West errors",
    "autoregressive": "a fit with autoregressive errors",
    "weighted": "weighted least squares",
}


def describe_estimator(estimator: Estimator, labels: Labels) -> str:
    match estimator.name:
        case "cluster":
            return f"errors clustered by {labels.get_column_label(estimator.cluster_column)}"
        case "without_influential":
            return f"without {labels.format_rows(estimator.excluded_rows)}"
        case name:
            return _TITLES[name]


def describe_dependence(estimator: Estimator, sample: Sample) -> str:
    """Page one's sentence on rows that are not independent, or an empty string."""
    if estimator.name == "cluster" and sample.clusters:
        label = sample.labels.get_column_label(estimator.cluster_column)
        return (
            f"The evidence is {len(sample.clusters.levels):,} groups by {label}, not "
            f"{len(sample):,} independent rows, and the intervals allow for that."
        )
    if estimator.name in ("autoregressive", "newey_west"):
        label = sample.labels.get_column_label(str(sample.order.time_column))
        return (
            f"The rows form a series by {label}, in which one period can carry over to the next; "
            "the intervals allow for that."
        )
    return ""
