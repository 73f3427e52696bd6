"""Detection of the header, the body and aggregate rows in a grid of cells."""
