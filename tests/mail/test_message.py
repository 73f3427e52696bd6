import io
from email import message_from_bytes, policy
from pathlib import Path

import pytest
from pyhanko.pdf_utils.reader import PdfFileReader

import reportgen
from reportgen.cli.main import main
from tests.audit.test_signatures import make_pkcs12
from tests.mail.support import A, B, get_attachment
from tests.support import EXAMPLES, extract_visible_text, simulate_line

pytestmark = pytest.mark.usefixtures("skip_standard_candidates")

REPORT = ["report", str(EXAMPLES / "salaries.csv"), "-f", "salary ~ years"]


def read_message(path):
    return message_from_bytes(Path(path).read_bytes(), policy=policy.default)


def test_message_contains_summary_chart_and_pdf(start_smtp_server, capsys):
    inbox = start_smtp_server("starttls", user="reports")
    assert main([*REPORT, "--email-to", A, "-o", "r.eml", "-o", "r.html"]) == 0
    (message,) = inbox.get_messages(A)
    assert sorted(message.as_bytes().splitlines()) == sorted(
        read_message("r.eml").as_bytes().splitlines()
    )
    assert "rises with years" in message["Subject"]

    text, page = (message.get_body([kind]).get_content() for kind in ("plain", "html"))
    answer = next(line for line in text.splitlines() if "95% interval" in line)
    assert answer in extract_visible_text(page) and answer in extract_visible_text(
        Path("r.html").read_text()
    )
    (chart,) = (part for part in message.walk() if part.get_content_type() == "image/png")
    assert f'src="cid:{chart["Content-ID"][1:-1]}"' in page
    assert "<style" not in page and len(page) < 100_000
    assert get_attachment(message).get_content().startswith(b"%PDF")

    printed = "".join(capsys.readouterr())
    assert f"Mailed {A}" in printed
    assert inbox.password not in printed + Path("r.html").read_text() + message.as_string()


@pytest.mark.usefixtures("skip_pdf_rendering")
def test_title_cannot_inject_headers_or_markup():
    title = f"<i>Pay</i>\r\nBcc: {B}\u2028=?utf-8?q?=0D=0AX-Spy:_1?="
    assert main([*REPORT, "--title", title, "-o", "r.eml"]) == 0  # with no server set
    message = read_message("r.eml")
    assert not {"Bcc", "X-Spy", "To"} & set(message)
    assert message["Subject"].isprintable()
    assert "&lt;i&gt;Pay" in message.get_body(["html"]).get_content()


@pytest.mark.usefixtures("skip_pdf_rendering")
def test_failed_delivery_keeps_the_report(start_smtp_server, capsys):
    inbox = start_smtp_server()
    inbox.rejections[B] = ["550 No such user"]
    assert main([*REPORT, "--email-to", A, "--email-to", B]) == 1
    assert f"not delivered to {B}" in capsys.readouterr().err
    assert Path("salaries-report.html").exists() and inbox.get_messages(A)


@pytest.mark.parametrize("command", [["report"], ["batch", "-o", "out"]])
@pytest.mark.parametrize(
    ("address", "expected_message"), [(A, "REPORTGEN_SMTP_URL"), ("a", "not one e-mail")]
)
def test_mail_settings_are_validated_before_the_data(command, address, expected_message, capsys):
    assert main([*command, "absent.csv", "-f", "y ~ x", "--email-to", address]) == 2
    assert expected_message in capsys.readouterr().err
    assert not list(Path().iterdir())


@pytest.mark.usefixtures("skip_pdf_rendering")
def test_send_is_explicit_and_raises_on_failure(start_smtp_server):
    inbox = start_smtp_server()
    inbox.rejections[B] = ["550 No such user"]
    frame = simulate_line(40)
    frame.loc[0, ["x", "y"]] = 60, 0
    analysis = reportgen.analyze(frame, "y ~ x", keep_form=True, email_to=[A, B])
    assert not inbox.rcpt_addresses
    with pytest.raises(reportgen.DeliveryError, match=B):
        analysis.send()
    assert inbox.get_messages(A)[0]["Subject"].strip().startswith("[Unreliable]")
    with pytest.raises(reportgen.InputError, match="email_to is empty"):
        reportgen.analyze(frame, "y ~ x").send()


@pytest.mark.parametrize(
    ("options", "subject_prefix", "expected_texts"),
    [
        ({"thresholds": {"vif_caution": 6}}, "Average y", ["vif_caution"]),
        (
            {"criteria": {"min_rows": 99}, "test": simulate_line(40, seed=1).eval("y = 2 * y")},
            "[Fails a gate]",
            ["99", "test rows"],
        ),
    ],
)
@pytest.mark.usefixtures("skip_pdf_rendering")
def test_gates_and_changed_thresholds_reach_the_message(options, subject_prefix, expected_texts):
    reportgen.analyze(simulate_line(40), "y ~ x", **options).save("r.eml")
    message = read_message("r.eml")
    assert message["Subject"].strip().startswith(subject_prefix)
    for kind in ("plain", "html"):
        body = extract_visible_text(message.get_body([kind]).get_content()).partition("As asked")[0]
        assert all(text in body for text in expected_texts)


def test_attached_pdf_is_signed(start_smtp_server, monkeypatch):
    inbox = start_smtp_server()
    Path("key.p12").write_bytes(make_pkcs12("Analyst"))
    monkeypatch.setenv("REPORTGEN_SIGN_PASSWORD", "secret")
    assert main([*REPORT, "--sign", "key.p12", "--email-to", A, "-o", "r.json"]) == 0
    pdf = get_attachment(inbox.get_messages(A)[0]).get_content()
    (signature,) = PdfFileReader(io.BytesIO(pdf)).embedded_signatures
    assert signature.signer_cert.subject.native["common_name"] == "Analyst"
