"""The finding that the data do not identify a curve's shape parameter."""

from collections.abc import Iterator

from reportgen.core import formatting
from reportgen.formula.shapes import SHAPES
from reportgen.results.analysis_result import AnalysisResult
from reportgen.results.shape_parameters import compute_shape_parameters
from reportgen.text.findings.base import Finding


def find_unidentified_shapes(analysis: AnalysisResult) -> Iterator[Finding]:
    parameters = [
        each for each in compute_shape_parameters(analysis.reported) if not each.is_identified
    ]
    for call in dict.fromkeys(each.call for each in parameters):
        records = [each.record for each in parameters if each.call == call]
        names = formatting.format_list(record.name.replace("_", " ") for record in records)
        feature = "a bend" if SHAPES[call.function].has_kink else "where or how it levels off"
        warning = (
            f"The data do not determine the {names} of {call}: they do not clearly show {feature}."
        )
        if any(record.se is None for record in records):
            warning += " The fit holds it fixed, so the other intervals may be too narrow."
        yield Finding(
            "assumption",
            "caution",
            cause="a curve whose shape the data do not determine",
            warning=warning,
            advice=(
                f"Do not quote the {names} of {call}, or use the curve beyond the data. Try a "
                f"simpler term, or collect a wider range of {call.argument}."
            ),
        )
