"""File formats and DataFrames to raw cells or typed columns."""
