"""The registry of checks, and the result of running all of them on a model."""

from functools import cached_property
from importlib import import_module
from typing import Any

from msgspec import Struct, field

from reportgen.checks import linearity, power_transforms
from reportgen.checks.diagnosis.diagnose import Diagnosis, diagnose_model
from reportgen.checks.verdict import Check, Verdict
from reportgen.core.settings import Thresholds
from reportgen.model.distributions import Caveat, HypothesisTest
from reportgen.model.model import Model

# In report order. Each name is a module in checks/ (CHECK) and in text/checks/ (TEXT).
_CHECK_NAMES = (
    "linearity",
    "equal_variance",
    "independence",
    "normality",
    "influence",
    "collinearity",
)
CHECKS: tuple[Check, ...] = tuple(
    import_module(f"reportgen.checks.{name}").CHECK for name in _CHECK_NAMES
)


class Assessment(Struct, frozen=True, dict=True):
    """Verdicts are computed for every candidate model; the tests run on first access."""

    diagnosis: Diagnosis
    verdicts: dict[str, Verdict]
    cache: dict[Any, Any] = field(default_factory=dict)  # for what later stages derive from it

    @property
    def model(self) -> Model:
        return self.diagnosis.model

    @property
    def lacks_intercept(self) -> bool:
        return isinstance(self.verdicts["linearity"].finding, linearity.MissingIntercept)

    def find_root_causes(self, check_name: str) -> list[str]:
        """Return the other flagged checks that can explain this check's significant tests."""
        test_names = next(check.tests for check in CHECKS if check.name == check_name)
        if not any((p := self.tests[name].p) is not None and p < 0.05 for name in test_names):
            return []
        can_confound = {
            "linearity": True,
            "influence": len(self.diagnosis.outliers) > 0,
            "equal_variance": check_name != "independence",
            "independence": self.model.sample.order.time_column is not None,
            "normality": check_name in ("equal_variance", "influence"),
        }
        return [
            name
            for name, applies in can_confound.items()
            if applies and name != check_name and self.verdicts[name].is_flagged
        ]

    @cached_property
    def tests(self) -> dict[str, HypothesisTest]:
        return {name: self._run_test(check, name) for check in CHECKS for name in check.tests}

    def _run_test(self, check: Check, name: str) -> HypothesisTest:
        if self.model.sample.labels.redact and name in check.row_level_tests:
            return HypothesisTest(note=Caveat.REDACTED)
        if self.model.fit.is_perfect:
            return HypothesisTest(note=Caveat.PERFECT_FIT)
        return check.tests[name](self.model)

    @cached_property
    def curvature(self) -> dict[str, HypothesisTest]:
        return {} if self.model.fit.is_perfect else linearity.run_curvature_tests(self.model)

    @cached_property
    def box_cox(self) -> power_transforms.BoxCox | None:
        return None if self.model.glm else power_transforms.estimate_box_cox(self.model)

    @cached_property
    def box_tidwell(self) -> dict[str, power_transforms.BoxTidwell]:
        return {} if self.model.glm else power_transforms.estimate_box_tidwell(self.model)


def assess_model(model: Model, thresholds: Thresholds) -> Assessment:
    diagnosis = diagnose_model(model, thresholds)
    verdicts = {check.name: check.evaluate(diagnosis, thresholds) for check in CHECKS}
    return Assessment(diagnosis, verdicts)
