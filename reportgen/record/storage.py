"""Constants that the writers and the readers of a stored record share."""

from typing import Final

FORMAT_VERSION: Final = 1
WITHHELD: Final = "withheld"  # replaces a predictor that `--redact` omits
RECORD_NAME: Final = "record.json"  # the file name of the PDF attachment
