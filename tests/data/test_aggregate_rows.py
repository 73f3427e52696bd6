import numpy as np
import pandas as pd
import pytest

from reportgen.core.errors import InputError
from reportgen.data.read import read_table

# x sums to 31 (mean 5.17, sd 3.31) and y to 225 (mean 37.5, sd 21.85).
BODY = "a,1,10\nb,2,30\nc,4,20\nd,7,50\ne,8,45\nf,9,70\n"
TABLE = "g,x,y\n" + BODY


def get_dropped_rows(table):
    return [row for dropped in table.dropped_rows for row in dropped.rows]


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        (TABLE + "Total,31,225\n", [8]),
        (TABLE + "\nGRAND TOTAL:,,225\n", [9]),
        (TABLE + "Total (all shops),31,225\n", [8]),
        (TABLE + "Total,36,260\n", [8]),
        (TABLE + "Yhteensä,31,225\n", [8]),
        (TABLE + ",31,225\n", [8]),
        (TABLE + ",,225\n", [8]),
        (TABLE + "Average,5.17,37.5\n", [8]),
        (TABLE + "Mean,5.2,37.5\nSD,3.31,21.85\nMax,9,70\nn,6,6\n", [8, 9, 10, 11]),
        (TABLE + "Total,31,225\nSource: a survey\n", [8]),
        ("g,x,y\nWorld,31,225\n" + BODY, [2]),
        (
            "g,x,y\na,1,10\nb,2,30\nc,4,20\nEast total,7,60\n"
            "d,7,50\ne,8,45\nf,9,70\nWest total,24,165\nTotal,31,225\n",
            [5, 9, 10],
        ),
        (
            "g,x,y\nTotal,7,60\na,1,10\nb,2,30\nc,4,20\nTotal,24,165\nd,7,50\ne,8,45\nf,9,70\n",
            [2, 6],
        ),
    ],
)
def test_aggregate_rows_are_dropped(read, content, rows):
    table = read(content)
    assert table.frame["y"].tolist() == [10, 30, 20, 50, 45, 70]
    assert list(table.frame["g"].cat.categories) == list("abcdef")
    assert get_dropped_rows(table) == rows
    assert table.rows_read == 6 + len(rows)


def test_total_label_in_numeric_column(read, format_notes):
    table = read("x,y\n1,10\n2,30\n4,20\nTotal,60\n")
    assert table.frame.to_dict("list") == {"x": [1, 2, 4], "y": [10, 30, 20]}
    assert not format_notes(table, warnings_only=True)


@pytest.mark.parametrize(
    "content",
    [
        TABLE + "SD,3,41\n",
        TABLE + "SD,,41\n",
        TABLE + "Total,5.4,41\n",
        TABLE + "Average,2,61\n",
        "g,year,y\nBP,2020,5\nEni,2020,7\nShell,2020,12\nTotal,2020,4\n",
        "g,year,y\n"
        + "".join(
            f"{g},2020,{i * 7 % 11}\n" for i, g in enumerate(["Good", "Poor", "Average"] * 4)
        ),
        TABLE + "Max,9,41\n",
        TABLE + "N,,41\n",
        TABLE + "Total Recall,3,41\n",
        "g,x,y\nGood,1,5\nAverage,2,7\nPoor,3,4\nAverage,4,9\nGood,5,3\nAverage,6,2\n",
        "g,x,y\nPartial,1,5\nTotal,2,7\nPartial,3,4\nTotal,4,9\nPartial,5,3\nTotal,6,2\n",
        "x,y\n" + "".join(f"{2**i},{3 * 2**i}\n" for i in range(16)),
    ],
)
def test_observations_with_aggregate_labels_are_kept(read, content):
    assert get_dropped_rows(read(content)) == []


def test_unconfirmed_total_gets_a_warning(read, format_notes):
    table = read(TABLE + "Total,3,41\nz,2,12\n")
    assert get_dropped_rows(table) == []
    assert "Row 8." in format_notes(table, warnings_only=True)


def test_typed_sources_keep_every_row(tmp_path):
    frame = pd.DataFrame({"g": [*"abcd", "Total"], "x": [1, 2, 4, 5, 12], "y": [10, 30, 20, 9, 69]})
    frame.to_parquet(tmp_path / "t.parquet")
    frame.to_stata(tmp_path / "t.dta")
    for source in (frame, tmp_path / "t.parquet", tmp_path / "t.dta"):
        assert len(read_table(source).frame) == 5


def test_state_code_above_a_total_is_kept(read):
    assert get_dropped_rows(read(TABLE + "SD,1,12\nTotal,32,237\n")) == [9]


@pytest.fixture
def find_dropped_indices(read):
    """Write a DataFrame as CSV, and return the 0-based indices of the rows that are removed."""

    def write_and_read(frame):
        table = read(frame.rename(columns=lambda name: f"v{name}").to_csv(index=False))
        return [row - 2 for row in get_dropped_rows(table)]

    return write_and_read


SHOPS = np.random.default_rng(1).uniform([5, 900], [60, 2500], (24, 2)).round(2)


def build_grouped_lines(sizes, label="Q", above=False, x=np.sum, decimal_count=2):
    """Return CSV lines for `SHOPS` in groups of `sizes`, each with its subtotal."""
    lines = []
    for group in np.split(SHOPS, np.cumsum(sizes)[:-1]):
        members = [f"shop,{a:.{decimal_count}f},{b:.{decimal_count}f}" for a, b in group]
        subtotal = [
            f"{label},{x(group[:, 0]):.{decimal_count}f},{group[:, 1].sum():.{decimal_count}f}"
        ]
        lines += subtotal + members if above else members + subtotal
    return lines


def build_total_line(rows, x=np.sum, y=np.sum):
    return [f"England,{x(rows[:, 0]):.1f},{y(rows[:, 1]):.2f}"]


QUARTERS = build_grouped_lines([3] * 8)


@pytest.mark.parametrize(
    "lines",
    [
        QUARTERS,
        QUARTERS[:-1],
        QUARTERS[:16] + build_total_line(SHOPS[:12]) + QUARTERS[16:] + build_total_line(SHOPS[12:]),
        build_grouped_lines([10, 14], label=""),
        build_grouped_lines([1, 5, 1, 8, 9], label="North Ergebnis"),
        build_grouped_lines([6] * 4, x=np.mean),
        build_grouped_lines([6] * 4, decimal_count=0),
        build_grouped_lines([6] * 4) + build_total_line(SHOPS),
        build_grouped_lines([6] * 4, above=True) + build_total_line(SHOPS),
        build_total_line(SHOPS) + build_grouped_lines([6] * 4, above=True),
        build_grouped_lines([24])[:-1] + build_total_line(SHOPS, x=np.mean),
        build_grouped_lines([24])[:-1] + build_total_line(SHOPS, x=np.median),
        build_grouped_lines([24])[:-1] + build_total_line(SHOPS, x=np.mean, y=np.mean),
    ],
)
def test_unlabelled_aggregates_are_detected_from_sums(read, lines):
    table = read("\n".join(["g,x,y", *lines]))
    np.testing.assert_allclose(table.frame[["x", "y"]], SHOPS, atol=0.5)


def test_inconsistent_subtotal_raises(read):
    with pytest.raises(InputError, match=r"row 16 .* delete the subtotal rows"):
        read("\n".join(["g,x,y", *QUARTERS[:12], *QUARTERS[13:]]))


@pytest.mark.parametrize("order", ["top", "bottom", "middle", "sorted", "shuffled"])
@pytest.mark.parametrize("group_counts", [(1,), (4,), (1, 4), (1, 2, 6)])
def test_totals_are_found_in_any_row_order(find_dropped_indices, order, group_counts):
    random = np.random.default_rng(1)
    x = random.uniform(5e4, 9e5, 48)
    members = pd.DataFrame({"x": x, "y": x * random.normal(1.06, 0.04, 48)})
    codes = random.permutation(48)
    totals = pd.concat(members.groupby(codes % count).sum() for count in group_counts)
    split = {"bottom": 48, "middle": 20}.get(order, 0)
    frame = pd.concat([members[:split], totals, members[split:]], keys=[0, 1, 0]).round()
    if order in ("sorted", "shuffled"):
        frame = (
            frame.sort_values("x") if order == "sorted" else frame.sample(frac=1, random_state=1)
        )
    assert find_dropped_indices(frame) == np.flatnonzero(frame.index.get_level_values(0)).tolist()


def test_unidentifiable_subtotals_raise(find_dropped_indices):
    random = np.random.default_rng(1)
    members = pd.DataFrame(random.lognormal(12, 1.5, (120, 2)).round())
    totals = [members.groupby(np.arange(120) % count).sum() for count in (1, 30)]
    with pytest.raises(InputError, match="delete the total and subtotal rows"):
        find_dropped_indices(pd.concat([members, *totals]).sample(frac=1, random_state=1))


def test_totals_are_found_despite_a_suppressed_cell(find_dropped_indices):
    members = pd.DataFrame(np.random.default_rng(1).integers(1e4, 9e5, (36, 2)), dtype=float)
    totals = [members.groupby(np.arange(36) % count).sum() for count in (1, 4)]
    members.iloc[5, 1] = np.nan
    assert find_dropped_indices(pd.concat([*totals, members])) == [0, 1, 2, 3, 4]


def test_total_level_of_a_factor_is_found(find_dropped_indices):
    counts = np.random.default_rng(1).integers(1000, 90000, (30, 2))
    frame = pd.DataFrame(counts, columns=["Men", "Women"]).assign(Persons=counts.sum(axis=1))
    frame = frame.melt().sample(frac=1, random_state=1)
    assert find_dropped_indices(frame) == np.flatnonzero(frame["variable"] == "Persons").tolist()


def test_skewed_correlated_columns_keep_every_row(find_dropped_indices):
    random = np.random.default_rng(0)
    for _ in range(60):
        x = random.lognormal(8, random.uniform(0.5, 2.5), random.integers(6, 80))
        frame = pd.DataFrame({"x": x, "y": x * random.normal(1, 0.05, len(x)), "copy": x})
        assert find_dropped_indices(frame.round().sort_values("x")) == []


def generate_fibonacci(count):
    series = [1, 2]
    while len(series) < count:
        series.append(series[-1] + series[-2])
    return series


@pytest.mark.parametrize(
    "columns",
    [
        {"x": [1, 2, 3] * 8, "y": SHOPS[:, 1]},
        {"x": [125, 250, 375] * 8, "y": [10, 20, 30] * 8},
        {"x": np.outer(SHOPS[:8, 0], [1, 2, 3]).ravel(), "y": np.sort(SHOPS[:, 1])},
        {"x": generate_fibonacci(30), "y": generate_fibonacci(30)},
        {"x": np.repeat(SHOPS[:, 0], 2), "y": np.repeat(SHOPS[:, 1], 2)},
        {"x": np.arange(24), "y": np.arange(24) % 2},
        {"x": np.outer(5937.5 * 2 ** np.arange(8), [1, 1, 2]).ravel(), "y": np.ones(24)},
    ],
)
def test_regular_sequences_are_not_subtotals(find_dropped_indices, columns):
    assert find_dropped_indices(pd.DataFrame(columns)) == []


def test_mixed_sign_columns_have_no_false_positives(find_dropped_indices):
    random = np.random.default_rng(0)
    for decimal_count in (0, 1, 2, 3) * 4:
        changes = random.normal(0, 2, (1000, 5)).round(decimal_count)
        assert find_dropped_indices(pd.DataFrame(changes)) == []


def test_subtotals_in_long_table(find_dropped_indices):
    members = np.random.default_rng(0).integers(5, 900, (1000, 7, 2))
    rows = np.concatenate([members, members.sum(axis=1, keepdims=True)], axis=1).reshape(-1, 2)
    assert find_dropped_indices(pd.DataFrame(rows)) == list(range(7, 8000, 8))


def test_small_counts_have_no_false_positives(find_dropped_indices):
    random = np.random.default_rng(0)
    for _ in range(80):
        counts = random.poisson(random.uniform(0.5, 15), (random.integers(6, 40), 2))
        assert find_dropped_indices(pd.DataFrame(counts)) == []


@pytest.mark.parametrize("order", ["top", "middle", "sorted"])
def test_pruned_search_detects_totals_in_long_table(find_dropped_indices, order):
    random = np.random.default_rng(2)
    members = pd.DataFrame(random.lognormal(8, 0.5, (20_000, 2)).round(2))
    totals = members.groupby(random.integers(0, 500, len(members))).sum().round(2)
    split = 7000 if order == "middle" else 0
    frame = pd.concat([members[:split], totals, members[split:]], keys=[0, 1, 0])
    frame = frame.sort_values(0) if order == "sorted" else frame
    assert find_dropped_indices(frame) == np.flatnonzero(frame.index.get_level_values(0)).tolist()
    assert find_dropped_indices(members) == []
