"""Signs a PDF and validates its signatures with pyHanko, which the extra `sign` installs."""

import io
import os
import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from msgspec import Struct

from reportgen.core.errors import InputError
from reportgen.core.files import resolve_path

PASSWORD_VARIABLE = "REPORTGEN_SIGN_PASSWORD"


class MissingExtraError(InputError):
    """pyHanko is not installed."""


class Signature(Struct, frozen=True):
    signer: str  # the certificate's subject
    certificate_sha256: str
    is_valid: bool  # the digest and the signature value match; the certificate is not validated
    revision: bytes  # the PDF as it was signed


def sign_pdf(content: bytes, key_path: str | None) -> bytes:
    """Append an invisible signature made with the PKCS #12 file `key_path`, unless that is None."""
    if key_path is None:
        return content
    with _import_pyhanko():
        from pyhanko.pdf_utils.incremental_writer import IncrementalPdfFileWriter
        from pyhanko.sign import fields, signers

    password = os.fsencode(os.environ.get(PASSWORD_VARIABLE, "")) or None
    try:
        signer = signers.SimpleSigner.load_pkcs12_data(
            resolve_path(key_path).read_bytes(), (), password
        )
    except OSError as error:
        raise InputError(f"cannot read --sign {key_path}: {error.strerror}") from None
    except ValueError, AttributeError:  # the latter if the key or the certificate is absent
        raise InputError(
            f"cannot load --sign {key_path}: it must be a PKCS #12 file with a private key and "
            f"its certificate, and {PASSWORD_VARIABLE} must hold its password"
        ) from None
    metadata = signers.PdfSignatureMetadata("reportgen", subfilter=fields.SigSeedSubFilter.PADES)
    writer, output = IncrementalPdfFileWriter(io.BytesIO(content)), io.BytesIO()
    # pyHanko calls asyncio.run, which fails in a thread with a running event loop, as in Jupyter.
    with ThreadPoolExecutor(1) as executor:
        executor.submit(signers.sign_pdf, writer, metadata, signer, output=output).result()
    return output.getvalue()


def read_signatures(content: bytes) -> list[Signature]:
    """Return the signatures in signing order. Makes no network request."""
    with _import_pyhanko():
        from pyhanko.pdf_utils.reader import PdfFileReader
        from pyhanko.sign.validation import SignatureCoverageLevel
        from pyhanko.sign.validation.generic_cms import validate_sig_integrity

    signatures = []
    # Strict mode rejects the hybrid cross-reference sections that some signing programs write.
    for embedded in PdfFileReader(io.BytesIO(content), strict=False).embedded_regular_signatures:
        certificate, (*_, offset, length) = embedded.signer_cert, embedded.byte_range
        digest = embedded.compute_digest()
        is_valid = (
            all(validate_sig_integrity(embedded.signer_info, certificate, "data", digest))
            and embedded.evaluate_signature_coverage() >= SignatureCoverageLevel.ENTIRE_REVISION
        )
        subject, revision = certificate.subject.human_friendly, content[: offset + length]
        signatures.append(Signature(subject, certificate.sha256.hex(), is_valid, revision))
    return signatures


@contextmanager
def _import_pyhanko() -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "DSA is deprecated")  # raised by pyHanko's imports
            yield
    except ImportError:
        raise MissingExtraError(
            "PDF signatures require pyHanko; install reportgen with the extra `sign`, "
            "or run: pip install pyhanko"
        ) from None
