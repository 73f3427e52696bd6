"""How much input is accepted. Past a limit comes a quick refusal."""

FILE_BYTES = 2 * 1024**3
UNPACKED_BYTES = 2 * 1024**3  # of a workbook, an archive or a Parquet file
PACKING_RATIO = 200  # unpacked over packed size, for archives that unpack to over 100 MB
ROWS = 10_000_000
COLUMNS = 5_000
CELLS = 250_000_000  # rows times columns
SHEET_CELLS = 30_000_000  # from A1 to a sheet's last filled row and column
FACTOR_LEVELS = 1_000
COEFFICIENTS = 1_500
DESIGN_CELLS = 200_000_000  # rows times coefficients
FORMULA_LENGTH = 20_000
FORMULA_NESTING = 30
