"""Candidate transformations, the search over them, and the selection of a model."""
