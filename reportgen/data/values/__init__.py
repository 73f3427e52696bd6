"""Conversion of cells to numbers, dates and factors."""
