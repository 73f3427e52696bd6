"""Stores records of release 0.1.0 on simulated data. Run it with that release's interpreter.

Each directory holds data.csv, record.json and, unless redacted, the predictions for the first rows.
"""

import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import reportgen

ROOT = Path(__file__).parent / "release-0.1.0"
ROW_COUNT = 48


def simulate_table(seed=0):
    rng = np.random.default_rng(seed)
    x, z = rng.uniform(10, 50, (2, ROW_COUNT)).round(1)
    y = (100 + 3 * x + rng.normal(0, 8, ROW_COUNT)).round(1)
    return pd.DataFrame({"x": x, "z": z, "y": y})


def cycle_values(*values):
    return np.resize(values, ROW_COUNT)


def store_case(name, table, formula, by=None, extension="csv", **options):
    directory = ROOT / name
    if directory.exists():  # stored records are never regenerated
        return
    directory.mkdir(parents=True)
    data_path, record_path = directory / f"data.{extension}", directory / "record.json"
    if extension == "csv":
        table.to_csv(data_path, index=False)
    else:
        table.to_parquet(data_path)
    for setting in options.keys() & {"test", "predict"}:
        options[setting].to_csv(directory / f"{setting}.csv", index=False)
        options[setting] = directory / f"{setting}.csv"
    if by:
        with tempfile.TemporaryDirectory() as output_directory:
            reportgen.batch(data_path, formula, by=by, output=output_directory, format="json")
            records = map(Path.read_text, sorted(Path(output_directory).glob("north*.json")))
            record = max(map(json.loads, records), key=lambda r: r["data"]["rows_used"])
    else:
        record = reportgen.analyze(data_path, formula, **options).to_dict()
    record_path.write_text(json.dumps(record, separators=(",", ":")))
    if name.startswith("unchanged") or name in ("comparison", "repeated-knots", "subtracted-one"):
        predictions = reportgen.predict(record_path, table[:4])
        predictions.select_dtypes("float").to_csv(directory / "predictions.csv", index=False)


def store_cases():
    table = simulate_table()
    x, y = table.x, table.y
    days = pd.date_range("2023-01-02", periods=ROW_COUNT)
    noise = y - 100 - 3 * x

    exponential = table.assign(y=np.exp(x / 12 + noise / 50).round(2))
    store_case("unchanged-transformed", exponential, "y ~ x")
    store_case("unchanged-weights", table, "y ~ x", weights="z")
    sites = table.assign(site=cycle_values(*"abcdefgh"))
    store_case("unchanged-cluster", sites, "y ~ x + z", cluster="site")
    series = table.assign(day=days.strftime("%Y-%m-%d"), y=(y + noise.cumsum()).round(1))
    store_case("unchanged-time-series", series, "y ~ x", time="day")
    store_case("unchanged-spline", table, "y ~ ns(x, 3) + I(z > 30)")
    store_case("unchanged-redacted", table, "y ~ x", redact=True)
    groups = table.assign(site=cycle_values("north", "south"))
    store_case("unchanged-group", groups, "y ~ x", by="site")
    gates = {"criteria": {"min_rows": 50, "max_cv_rmse": 20}, "units": {"absent": "kg"}}
    new_rows = {"test": simulate_table(1)[:12], "predict": simulate_table(2)[:3]}
    store_case("unchanged-test-predict", table, "y ~ x", **new_rows, **gates)

    events = np.repeat(["Closed", "Imported", "Merged", "Updated by admin"], ROW_COUNT // 4)
    store_case("footnotes", table.assign(event=events)[["event", "x", "y"]], "y ~ x")
    with_total = pd.concat([table, table.sum().to_frame().T], ignore_index=True)
    store_case("total-in-parquet", with_total, "y ~ x", extension="parquet")
    districts = (table * 12345).astype(int).set_axis([f"District {i}" for i in table.index])
    regions = districts.groupby(cycle_values("North", "East", "South", "West")).sum()
    areas = pd.concat([districts.sum().to_frame("Country").T, regions, districts])
    store_case("totals-above", areas.reset_index(names="area"), "y ~ x")
    variants = table.assign(site=cycle_values("north", "north", "north", "north ", "south"))
    store_case("group-labels", variants, "y ~ x", by="site")
    for name, levels in {
        "suffixes": ("800m", "5k", "10k", "1500m"),
        "case-variants": ("CO", "Co", "Ni"),
        "leading-zeros": ("007", "012", "045", "101"),
    }.items():
        store_case(name, table.assign(kind=cycle_values(*levels)), "y ~ x + kind")
    store_case("missing-code", table.assign(x=x.mask(x.index % 16 == 5, -999)), "y ~ x")
    store_case("censored", table.assign(y=y.astype(str).where(y >= 140, "<140")), "y ~ x")
    periods = [f"{2020 + i // 12}.{i % 12 + 1}" for i in range(ROW_COUNT)]
    store_case("year-month", table.assign(period=periods), "y ~ x + period", time="period")
    store_case("local-time", table.assign(day=days.tz_localize("Europe/Berlin")), "y ~ x + day")
    births = days.to_series().sample(frac=1, random_state=0).to_numpy()
    store_case("birth-date", table.assign(date_of_birth=births), "y ~ x")
    store_case("comparison", table, "y ~ I(x > 30):z")
    store_case("subtracted-one", table, "y ~ x - (1)")
    store_case("repeated-knots", table, "y ~ bs(x, knots = c(30, 30))")
    store_case("no-intercept", table, "y ~ 0 + x + z")
    store_case("constant-sum", table.assign(rest=100 - x), "y ~ 0 + x + rest + z")
    plots = np.repeat(np.arange(6), ROW_COUNT // 6)
    nested = table.assign(plot=[f"p{i}" for i in plots], block=[f"b{i // 3}" for i in plots])
    store_case("zero-products", nested, "y ~ block + plot")
    offset = (table * 10).round().astype("int64").eval("y = y + 1700000000000000")
    store_case("large-offset", offset, "y ~ x")
    chained = "y ~ 0 + x + I(20 < z < 40)"
    store_case("rejected-formula", table, chained)
    ragged = ROOT / "ragged-row"
    if not ragged.exists():
        ragged.mkdir()
        (ragged / "data.csv").write_text(table.to_csv(index=False) + "1,2,3,4\n5,6,115\n")
        reportgen.analyze(ragged / "data.csv", "y ~ x").save(ragged / "record.json")


if __name__ == "__main__":
    assert reportgen.__version__ == "0.1.0"
    store_cases()
