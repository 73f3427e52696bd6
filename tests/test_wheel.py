import os
import shutil
import subprocess
import sys
import zipfile

from tests.support import EXAMPLES, ROOT


def test_wheel_contains_every_file_and_runs_outside_the_checkout(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    for directory in ("reportgen", "templates"):
        shutil.copytree(
            ROOT / directory, source / directory, ignore=shutil.ignore_patterns("__pycache__")
        )
    files = {path.relative_to(source).as_posix() for path in source.rglob("*") if path.is_file()}
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    build = [
        sys.executable,
        "-m",
        "build",
        "--wheel",
        "--no-isolation",
        "--outdir",
        tmp_path,
        source,
    ]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site)
        assert {f"reportgen/{name.removeprefix('reportgen/')}" for name in files} <= set(
            wheel.namelist()
        )

    code = "from reportgen.cli import main; print(main.__file__); main.run()"
    arguments = ["report", EXAMPLES / "salaries.csv", "-y", "salary", "-o", "r.html", "-o", "r.pdf"]
    temporary_directory = tmp_path / "scratch"
    temporary_directory.mkdir()
    environment = os.environ | {"PYTHONPATH": str(site), "TMPDIR": str(temporary_directory)}
    completed = subprocess.run(
        [sys.executable, "-c", code, *arguments],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
        check=True,
    )
    assert completed.stdout.startswith(str(site))
    assert (tmp_path / "r.pdf").read_bytes().startswith(b"%PDF")
    assert not completed.stderr.count("Traceback") and not list(temporary_directory.iterdir())
