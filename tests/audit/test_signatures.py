"""A signature leaves a report verified; a change to the content, before or after it, does not."""

import asyncio
import io
import json
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import pkcs12
from pyhanko.pdf_utils import generic
from pyhanko.pdf_utils.incremental_writer import IncrementalPdfFileWriter
from pyhanko.sign import fields, signers

import reportgen
from reportgen.audit.signatures import PASSWORD_VARIABLE, read_signatures, sign_pdf
from reportgen.cli.main import main

BOTTOM_MARGIN_BOX = (60, 5, 260, 40)


def make_pkcs12(common_name):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, common_name)])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now, now + timedelta(1))
    certificate = builder.sign(key, hashes.SHA256())
    encryption = serialization.BestAvailableEncryption(b"secret")
    return pkcs12.serialize_key_and_certificates(None, key, certificate, None, encryption)


def add_signature(content, common_name, box=None, certify=False):
    signer = signers.SimpleSigner.load_pkcs12_data(make_pkcs12(common_name), (), b"secret")
    return signers.sign_pdf(
        IncrementalPdfFileWriter(io.BytesIO(content)),
        signers.PdfSignatureMetadata(common_name, certify=certify),
        signer,
        new_field_spec=fields.SigFieldSpec(common_name, box=box),
    ).getvalue()


def append_update(content, modify):
    writer, output = IncrementalPdfFileWriter(io.BytesIO(content)), io.BytesIO()
    modify(writer)
    writer.write(output)
    return output.getvalue()


def add_white_box(writer):
    stream = writer.add_object(generic.StreamObject(stream_data=b"1 g 50 600 400 40 re f"))
    writer.add_stream_to_page(0, stream)


def set_page_rotation(degrees):
    def modify(writer):
        reference, _ = writer.find_page_for_modification(0)
        reference.get_object()["/Rotate"] = generic.NumberObject(degrees)
        if not degrees:
            del reference.get_object()["/Rotate"]
        writer.mark_update(reference)

    return modify


@pytest.fixture
def unsigned_pdf(report_directory):
    return (report_directory / "report.pdf").read_bytes()


@pytest.fixture
def verify_pdf(report_directory, reuse_rendered_pdf):
    def verify_content(content):
        Path("signed.pdf").write_bytes(content)
        return reportgen.verify("signed.pdf", report_directory / "data.csv")

    return verify_content


@pytest.fixture
def key_path(monkeypatch):
    Path("key.p12").write_bytes(make_pkcs12("Author"))
    monkeypatch.setenv(PASSWORD_VARIABLE, "secret")
    return "key.p12"


def test_invisible_and_visible_signatures_verify(unsigned_pdf, verify_pdf):
    certified = add_signature(unsigned_pdf, "Author", certify=True)
    verification = verify_pdf(add_signature(certified, "Reviewer", BOTTOM_MARGIN_BOX))
    assert verification.verified, verification
    author, reviewer = (str(f) for f in verification.confirmed if f.subject == "signature")
    assert "Author" in author
    assert "Reviewer" in reviewer
    assert "certificate was not checked" in reviewer


@pytest.mark.parametrize("box", [(50, 740, 300, 800), (250, 440, 270, 460), (530, 15, 545, 35)])
def test_signature_over_title_chart_or_page_number_fails(unsigned_pdf, verify_pdf, box):
    (finding,) = verify_pdf(add_signature(unsigned_pdf, "Reviewer", box)).differences
    assert finding.statement == "A signature covers a part of the report on page 1."


def test_change_before_signing_fails(unsigned_pdf, verify_pdf):
    verification = verify_pdf(add_signature(append_update(unsigned_pdf, add_white_box), "Reviewer"))
    assert [finding.subject for finding in verification.differences] == ["drawing"]


def test_change_after_signing_fails_in_any_version(
    unsigned_pdf, verify_pdf, simulate_later_version
):
    verification = verify_pdf(append_update(add_signature(unsigned_pdf, "Reviewer"), add_white_box))
    (finding,) = verification.differences
    assert "changed after" in finding.statement


def test_signature_of_other_content_fails(unsigned_pdf, verify_pdf):
    signed = add_signature(append_update(unsigned_pdf, set_page_rotation(90)), "Reviewer")
    (finding,) = verify_pdf(append_update(signed, set_page_rotation(0))).differences
    assert "changed after" in finding.statement


def test_digest_mismatch_fails(unsigned_pdf, verify_pdf):
    signed = add_signature(unsigned_pdf, "Reviewer")
    (finding,) = verify_pdf(signed.replace(b"%PDF-1.7", b"%PDF-1.6", 1)).differences
    assert "does not match the file" in finding.statement


def test_xfa_form_is_not_a_signature(unsigned_pdf, verify_pdf):
    def add_xfa(writer):
        form = writer.root["/AcroForm"]
        form["/XFA"] = generic.ArrayObject()
        writer.update_container(form)

    assert verify_pdf(append_update(add_signature(unsigned_pdf, "Reviewer"), add_xfa)).differences


def test_sign_pdf_in_a_running_event_loop(unsigned_pdf, verify_pdf, key_path):
    async def sign_report():
        return sign_pdf(unsigned_pdf, key_path)

    signed = asyncio.run(sign_report())
    assert [signature.signer for signature in read_signatures(signed)] == ["Common Name: Author"]
    assert verify_pdf(signed).verified


def test_invalid_password_or_key_path_is_an_input_error(unsigned_pdf, key_path, monkeypatch):
    monkeypatch.setenv(PASSWORD_VARIABLE, "incorrect")
    with pytest.raises(reportgen.InputError, match=PASSWORD_VARIABLE):
        sign_pdf(unsigned_pdf, key_path)
    with pytest.raises(reportgen.InputError, match=r"cannot read --sign absent\.p12"):
        sign_pdf(unsigned_pdf, "absent.p12")


def test_missing_extra_is_named(unsigned_pdf, verify_pdf, key_path, monkeypatch):
    signed = sign_pdf(unsigned_pdf, key_path)
    monkeypatch.setitem(sys.modules, "pyhanko.sign", None)
    monkeypatch.setitem(sys.modules, "pyhanko.sign.validation", None)
    with pytest.raises(reportgen.InputError, match="extra `sign`"):
        sign_pdf(unsigned_pdf, key_path)
    verification = verify_pdf(signed)
    assert (verification.differences, [f.subject for f in verification.unchecked]) == (
        [],
        ["signature"],
    )


def test_sign_option_signs_the_pdf_and_is_not_recorded(report_directory, verify_pdf, key_path):
    arguments = ["report", str(report_directory / "data.csv"), "-f", "y ~ x", "--sign", key_path]
    assert main([*arguments, "-o", "r.pdf", "-o", "r.json"]) == 0
    assert "sign" not in json.loads(Path("r.json").read_bytes())["settings"]
    assert "Author" in str(verify_pdf(Path("r.pdf").read_bytes()))
