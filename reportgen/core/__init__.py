"""Errors, settings, limits, array types, number formatting and atomic writes."""
