import pandas as pd
import pytest

from reportgen import analyze
from reportgen.batching.content_hash import compute_content_hash

FRAME = pd.DataFrame(
    {"x": [1.0, 2, 3, 4, 5, 6, 7, 8], "g": list("abababab"), "y": [3.0, 6, 6, 9, 12, 12, 16, 17]}
)


def hash_analysis(frame=FRAME, **options):
    return compute_content_hash(analyze(frame, "y ~ x + g", **options).result)


def test_the_stored_encoding_is_stable():
    """A new value here mails every recipient again, unless batch directories are migrated."""
    assert hash_analysis(title="T", criteria={"min_r2": 0.5}, predict=FRAME).startswith(
        "1fb2ec56e899"
    )


def test_unused_data_defaults_and_recipients_do_not_change_the_hash():
    incomplete_row = pd.DataFrame({"x": [9.0], "g": "a"})
    frame = pd.concat([incomplete_row, FRAME], ignore_index=True).assign(unused=1.5)
    assert hash_analysis(frame, paper="a4", email_to="a@example.com") == hash_analysis()


@pytest.mark.parametrize(
    "options",
    [
        {"frame": FRAME.assign(y=FRAME.y + 1e-6)},
        {"frame": FRAME.assign(g=list("cdcdcdcd"))},
        {"thresholds": {"vif_caution": 6}},
        {"predict": FRAME},
        {"test": FRAME},
    ],
)
def test_used_values_and_options_change_the_hash(options):
    assert hash_analysis(**options) != hash_analysis()
