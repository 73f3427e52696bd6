"""Adds the findings on a PDF's signatures to a verification."""

from reportgen.audit.compare_pdf import compare_pdf
from reportgen.audit.saved import SavedReport, open_pdf
from reportgen.audit.signature_fields import find_covered_pages, has_signature_form
from reportgen.audit.signatures import MissingExtraError, read_signatures
from reportgen.audit.verification import Finding, Verification


def check_signatures(verification: Verification, report: SavedReport) -> None:
    """Uses the file alone, so a version mismatch or a missing input excuses no difference."""
    with open_pdf(report.content, report.name) as pdf:
        if not has_signature_form(pdf):
            return
        verification.differences.extend(
            Finding("signature", f"A signature covers a part of the report on page {number}.")
            for number in find_covered_pages(pdf)
        )
        try:
            signatures = read_signatures(report.content)
        except MissingExtraError as error:
            verification.unchecked.append(Finding("signature", f"The signatures: {error}"))
            return
    for signature in signatures:
        signer = f'"{signature.signer}"'
        if not signature.is_valid:
            statement = f"The signature in the name of {signer} does not match the file."
            verification.differences.append(Finding("signature", statement))
            continue
        diff = compare_pdf(report, signature.revision)
        if details := (*diff.text, *diff.drawing):
            statement = f"The report was changed after {signer} signed it."
            verification.differences.append(Finding("signature", statement, details))
        else:
            statement = f"Signed by {signer}; the content has not changed since."
            details = (
                "the certificate was not checked: confirm with the signer that its SHA-256 is "
                + signature.certificate_sha256,
            )
            verification.confirmed.append(Finding("signature", statement, details))
