"""The result of verifying a report, and its terminal format."""

from dataclasses import dataclass, field

from msgspec import Struct

_MAX_LISTED_DETAILS = 8


class Finding(Struct, frozen=True):
    # An input's setting, or data, record, text, drawing, signature, correction, thresholds, gates.
    subject: str
    statement: str
    details: tuple[str, ...] = ()

    def __str__(self) -> str:
        lines = [f"  {self.statement}", *(f"    - {d}" for d in self.details[:_MAX_LISTED_DETAILS])]
        if (omitted_count := len(self.details) - _MAX_LISTED_DETAILS) > 0:
            lines.append(f"    - and {omitted_count:,} more")
        # These lines quote the report, whose control characters could inject terminal escapes.
        return "\n".join("".join(c if c.isprintable() else " " for c in line) for line in lines)


@dataclass(frozen=True, repr=False)
class Verification:
    report: str
    differences: list[Finding] = field(default_factory=list)
    unchecked: list[Finding] = field(default_factory=list)
    confirmed: list[Finding] = field(default_factory=list)
    # Changed thresholds and failed gates, as the record states them. They do not affect `verified`.
    disclosures: list[Finding] = field(default_factory=list)

    @property
    def verified(self) -> bool:
        """Requires `unchecked` to be empty: a forged record could name an unavailable input."""
        return not self.differences and not self.unchecked

    def __bool__(self) -> bool:
        return self.verified

    def __repr__(self) -> str:
        if self.differences:
            lines = [f"NOT VERIFIED: {self.report} does not match its inputs."]
        elif self.unchecked:
            lines = [f"INCOMPLETE: only a part of {self.report} could be checked."]
        else:
            lines = [f"Verified: {self.report} follows from its inputs."]
        for title, findings in (
            ("The report states", self.disclosures),
            ("Differs", self.differences),
            ("Unchecked", self.unchecked),
            ("Confirmed", self.confirmed),
        ):
            if findings:
                lines += ["", f"{title}:", *map(str, findings)]
        return "\n".join(lines)
