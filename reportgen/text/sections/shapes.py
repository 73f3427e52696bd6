"""The table of shape parameters."""

from reportgen.core import formatting
from reportgen.results.result import ModelResult
from reportgen.results.shape_parameters import compute_shape_parameters
from reportgen.text.tables import TableText

_DEFINITIONS = {
    "hinge_above": "max(x − breakpoint, 0)",
    "hinge_below": "max(breakpoint − x, 0)",
    "michaelis_menten": "x / (half saturation + x)",
    "asymptotic": "exp(−rate × x)",
    "logistic": "1 / (1 + exp((midpoint − x) / scale))",
}


def describe_shape_parameters(result: ModelResult) -> TableText:
    rows = []
    definitions: dict[str, None] = {}
    for parameter in compute_shape_parameters(result):
        record, call = parameter.record, parameter.call
        limits = (formatting.format_number(x, 4) for x in (record.ci_low, record.ci_high))
        interval = " to ".join(limits) if parameter.is_identified else "not determined by the data"
        estimate, se = (
            formatting.format_number(record.estimate, 6),
            formatting.format_number(record.se),
        )
        rows.append((record.term, record.name.replace("_", " "), estimate, se, interval))
        definition = f"{call.function}(x) is {_DEFINITIONS[call.function]}"
        if origin := result.model.design.state[str(call)]["origin"]:
            definition += (
                f", with {call.argument} measured from {formatting.format_compact(origin, 12)}"
            )
        definitions[definition] = None
    note = (
        f"{'; '.join(definitions)}. Other intervals allow for the uncertainty in these estimates."
    )
    headings = "Term", "Parameter", "Estimate", "Std. error", "95% interval"
    return TableText("Shape of the curves", headings, rows, note)
