"""Seconds and peak memory of whole processes, beside the scripted reports in peers/.

    python benchmarks/speed.py [peers] [wide] [features] [batches] [--runs 3] [--only TEXT]

Each job runs through the command line and through Python. Runs on Linux. The R peer is left out
where Rscript is missing.
"""

import argparse
import os
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import speed_cases
from aiosmtpd.controller import Controller
from aiosmtpd.handlers import Sink
from distributed import LocalCluster

PEERS = Path(__file__).with_name("peers")
PEER_COMMANDS = {"Python": ["python", PEERS / "report.py"], "R": ["Rscript", PEERS / "report.R"]}
ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1"}  # the peers' quickest setting for batches
SUITES = {  # the cases, and whether each is also timed at ten times its size
    "peers": (speed_cases.PEER_CASES, False),
    "wide": (speed_cases.WIDE_CASES, False),
    "features": (speed_cases.FEATURE_CASES, True),
    "batches": (speed_cases.BATCH_CASES, True),
}


def build_commands(case, formula):
    """The job's command for each interface."""
    flags = [
        f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")
        for name, value in case.options.items()
    ]
    model = f"{case.file!r}, {formula!r}, **{case.options!r}"
    fit = [case.command, case.file, "-f", formula, "-o", case.output, *flags]
    export = f"a.save({case.output!r})" + "; a.send()" * ("email_to" in case.options)
    arguments, code = {
        "report": (fit, f"a = analyze({model}); {export}"),
        "analyze": (None, f"analyze({model})"),
        "batch": (fit, f"assert not batch({model}, output={case.output!r}).failures"),
        "predict": (
            ["predict", case.output, case.file],
            f"predict({case.output!r}, {case.file!r})",
        ),
        "verify": (
            ["verify", case.output, "--data", case.file],
            f"assert verify({case.output!r}, {case.file!r})",
        ),
    }[case.command]
    function = "analyze" if case.command == "report" else case.command
    commands = {"CLI": ["reportgen", *arguments]} if arguments else {}
    return commands | {"library": ["python", "-c", f"from reportgen import {function}; {code}"]}


def time_command(command, directory, **variables):
    """Seconds, and the MiB of the largest process."""
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    with tempfile.NamedTemporaryFile("r") as peak:
        start = time.perf_counter()
        process = subprocess.run(
            ["time", "-f", "%M", "-o", peak.name, *command],
            cwd=directory,
            env=os.environ | variables | {"PATH": path},
            capture_output=True,
            text=True,
        )
        if process.returncode:
            sys.exit(f"{command} failed:\n{process.stderr[-2000:]}")
        return time.perf_counter() - start, int(peak.read()) / 1024


def prepare_directory(case, directory):
    """Write the table and whatever the job reads from an earlier run. Return the formula."""
    path = Path(directory, case.file)
    if earlier := case.options.get("previous"):
        formula = speed_cases.write_table(case, path, seed=1)
        first_run = replace(case, options={}, output=earlier)
        time_command(build_commands(first_run, formula)["CLI"], directory)
    formula = speed_cases.write_table(case, path)
    if case.command in ("predict", "verify"):
        first_run = replace(case, command="report")
        time_command(build_commands(first_run, formula)["CLI"], directory)
    return formula


def measure_case(case, runs):
    """Return the median seconds and the peak MiB of each interface and peer."""
    with tempfile.TemporaryDirectory() as directory, ExitStack() as stack:
        formula = prepare_directory(case, directory)
        if "scheduler" in case.options:
            cluster = LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None)
            address = stack.enter_context(cluster).scheduler_address
            case = replace(case, options=case.options | {"scheduler": address})
        commands = build_commands(case, formula)
        suffix = case.options.get("format") or ("pdf" if case.output == "r.pdf" else "html")
        for name in case.peers:
            if name != "R" or shutil.which("Rscript"):
                arguments = [case.file, formula, f"peer.{suffix}", *["site"] * (case.groups > 1)]
                commands[f"{name} peer"] = PEER_COMMANDS[name] + arguments
        measurements = defaultdict(list)
        for _ in range(runs):
            for name, command in commands.items():  # in turn, so that a busy spell slows every side
                shutil.rmtree(Path(directory, "out"), ignore_errors=True)
                variables = ONE_THREAD if "peer" in name else {}
                measurements[name].append(time_command(command, directory, **variables))
                if case.has_reruns:
                    measurements[f"{name}, unchanged"].append(time_command(command, directory))
                    speed_cases.repeat_last_row(Path(directory, case.file))
                    measurements[f"{name}, one changed"].append(time_command(command, directory))
    return {
        name: (statistics.median(seconds for seconds, _ in values), max(m for _, m in values))
        for name, values in measurements.items()
    }


def start_mail_server():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    Controller(Sink(), "127.0.0.1", port).start()
    os.environ["REPORTGEN_SMTP_URL"] = f"smtp://127.0.0.1:{port}"
    os.environ["REPORTGEN_MAIL_FROM"] = "reports@example.com"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", choices=list(SUITES))
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", default="")
    arguments = parser.parse_args()
    start_mail_server()
    for suite in arguments.suites or SUITES:
        cases, is_enlarged = SUITES[suite]
        for case in (case for case in cases if arguments.only in case.name):
            for sized in [case, *[case.enlarge()] * is_enlarged]:
                results = measure_case(sized, arguments.runs).items()
                figures = "".join(f"  {n} {s:6.2f} s {mib:5.0f} MiB" for n, (s, mib) in results)
                print(f"{case.name:32}{sized.rows:10,} rows{figures}", flush=True)


if __name__ == "__main__":
    main()
