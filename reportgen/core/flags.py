"""The command-line flag of each setting."""

# Settings that are mappings, given as repeated NAME=VALUE arguments.
MAPPING_FLAGS = {
    "labels": "--label",
    "units": "--unit",
    "criteria": "--criterion",
    "thresholds": "--threshold",
}
_SHORT_FLAGS = {"formula": "-f", "y": "-y", "x": "-x"}


def get_flag(setting: str) -> str:
    return (_SHORT_FLAGS | MAPPING_FLAGS).get(setting) or f"--{setting.replace('_', '-')}"
