"""The inputs of one analysis: loaded from files, or split by group."""
