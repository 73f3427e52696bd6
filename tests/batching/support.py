"""Helpers for the batch tests."""

import time
from pathlib import Path

import pandas as pd
import psutil

from tests.support import simulate_line


def make_sites(*names, rows=30):
    frames = (
        simulate_line(rows, seed)[["x", "y"]].assign(site=name) for seed, name in enumerate(names)
    )
    return pd.concat(frames, ignore_index=True).round(3)


def write_job_file(frame, **recipients):
    frame.to_csv("sites.csv", index=False)
    Path("jobs.toml").write_text(
        'data = "sites.csv"\nformula = "y ~ x"\nby = "site"\nemail_to = "all@example.com"\n'
        + "[recipients]\n"
        + "".join(f'{site} = "{address}"\n' for site, address in recipients.items())
    )
    return "jobs.toml"


def read_files(directory):
    return {path.name: path.read_bytes() for path in Path(directory).iterdir() if path.is_file()}


def wait_until(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
