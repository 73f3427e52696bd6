"""Builders that arrange the text of `text.sections` and the charts into blocks."""
