"""Files and DataFrames to a typed table, with a ledger of every row and interpretation."""
