"""Write format-1/, a batch directory with mail state, from simulated data.

    python tests/batching/stored/make.py PATH_TO_REPORTGEN_0.1.0

Delivered: North, South and the digest. Queued: East, for the second of its two recipients.
Failed: Closed, which has no rows.
"""

import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from aiosmtpd.controller import Controller

DIRECTORY = Path(__file__).parent / "format-1"
JOB_FILE = """\
# The data is simulated.
data = "sites.csv"
formula = "y ~ x"
by = "site"
format = "json"
title = "Simulated sites"
units = { y = "kWh", x = "h" }
criteria = { min_r2 = 0.5 }
email_to = "all@example.com"

[recipients]
North = "north@example.com"
South = "south@example.com"
East = ["east@example.com", "queued@example.com"]
Closed = "closed@example.com"
"""


class Handler:
    async def handle_RCPT(self, server, session, envelope, address, options):
        if address == "queued@example.com":
            return "550 Mailbox full"
        envelope.rcpt_tos.append(address)
        return "250 OK"


def write_inputs():
    rng = np.random.default_rng(0)
    x = rng.uniform(1, 10, 60)
    sites = np.repeat(["North", "South", "East"], 20)
    frame = pd.DataFrame({"site": sites, "x": x, "y": 20 + 2 * x + rng.normal(size=60)})
    frame.round(2).to_csv(DIRECTORY / "sites.csv", index=False)
    (DIRECTORY / "jobs.toml").write_text(JOB_FILE)


def run_batch(executable):
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        port = listener.getsockname()[1]
    server = Controller(Handler(), hostname="127.0.0.1", port=port, ready_timeout=30)
    server.start()
    environment = os.environ | {
        "REPORTGEN_SMTP_URL": f"smtp://127.0.0.1:{port}",
        "REPORTGEN_MAIL_FROM": "reports@example.com",
        "SOURCE_DATE_EPOCH": "1764547200",  # 1 December 2025
    }
    command = [executable, "batch", "jobs.toml", "-o", "out", "--jobs", "1"]
    try:
        subprocess.run(command, cwd=DIRECTORY, env=environment, check=False)  # exit status 1
    finally:
        server.stop()


if __name__ == "__main__":
    shutil.rmtree(DIRECTORY, ignore_errors=True)
    DIRECTORY.mkdir()
    write_inputs()
    run_batch(sys.argv[1])
