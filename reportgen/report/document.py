"""The report of one analysis: its document model, and the cached output of the writers."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

from markupsafe import escape

from reportgen.core.concurrency import map_concurrently
from reportgen.figures.chart import Chart
from reportgen.report.blocks import DocumentModel, Section
from reportgen.report.chart_images import ChartImages
from reportgen.report.html_writer import write_html, write_pdf
from reportgen.report.record_builder import build_record_data
from reportgen.report.sections import (
    appendix,
    calibration,
    checks,
    criteria,
    data,
    effects,
    fit,
    predictions,
    transformations,
)
from reportgen.report.sections.summary import build_headline_chart, build_summary_section
from reportgen.results.analysis_result import AnalysisResult
from reportgen.text.summary import Summary, build_summary

# In report order, between page one and the appendix. A section without blocks is omitted.
SECTION_BUILDERS = [
    calibration.build_totals_section,
    calibration.build_calibration_section,
    data.build_data_section,
    fit.build_fit_section,
    checks.build_checks_section,
    transformations.build_search_section,
    transformations.build_recommended_section,
    effects.build_effects_section,
    predictions.build_predictions_section,
    criteria.build_criteria_section,
    appendix.build_notes_section,
]


class Document:
    def __init__(self, analysis: AnalysisResult, record: dict[str, Any] | None = None) -> None:
        """Pass a stored `record` to reproduce the report that contained it."""
        self.analysis = analysis
        self._stored_record = record
        self._images: ChartImages | None = None  # set while the HTML is written

    @cached_property
    def record(self) -> dict[str, Any]:
        return self._stored_record or build_record_data(self.analysis)

    @cached_property
    def summary(self) -> Summary:
        return build_summary(self.analysis)

    @cached_property
    def chart(self) -> Chart | None:
        return build_headline_chart(self.analysis, self.summary)

    @cached_property
    def model(self) -> DocumentModel:
        # The record comes first, because it computes what several sections share.
        analysis, record = self.analysis, self.record

        def build_section(builder: Callable[[AnalysisResult], Section]) -> Section:
            section = builder(analysis)
            if self._images:
                self._images.prefetch(section.walk_charts())
            return section

        builders = [lambda _: build_summary_section(analysis, self.summary, self.chart)]
        front_page, *sections = map_concurrently(
            build_section, builders + SECTION_BUILDERS, analysis.specified.model.cell_count
        )
        sections.append(appendix.build_appendix_section(analysis, record))
        return DocumentModel(
            self.summary.title,
            analysis.created,
            analysis.settings,
            analysis.inputs.logo,
            record,
            front_page,
            [section for section in sections if section.blocks],
            analysis.inputs.templates,
            {**section.template_variables for section in (front_page, *sections)},
        )

    @cached_property
    def html(self) -> str:
        try:
            with ChartImages() as self._images:
                return write_html(self.model, self._images)
        finally:
            self._images = None

    @cached_property
    def pdf(self) -> bytes:
        return write_pdf(self.model)

    def render_iframe(self) -> str:
        """The HTML in an iframe, which isolates its styles from a notebook's."""
        style = "width:100%;height:900px;border:0"
        return f'<iframe title="Report" srcdoc="{escape(self.html)}" style="{style}"></iframe>'
