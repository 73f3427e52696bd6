def test_level_order_and_merging(read_cells, format_notes):
    table = read_cells(["North", "north ", "North", "éast", "None", "Zone", "N/A"])
    assert list(table.frame["v"].cat.categories) == ["éast", "None", "North", "Zone"]
    assert table.frame["v"].cat.codes.tolist() == [2, 2, 2, 0, 1, 3, -1]
    assert "'North' = 'north'" in format_notes(table)
    assert list(read_cells(["TRUE", "false"]).frame["v"].cat.categories) == ["False", "True"]
    assert read_cells(["AA", "Aa", "aa"]).frame["v"].nunique() == 3


def test_trailing_period_and_fullwidth_variants_are_merged(read_cells):
    cells = ["North", "North", "North.", "Ｎｏｒｔｈ", "South"]
    assert list(read_cells(cells).frame["v"].cat.categories) == ["North", "South"]
