"""The comparison of an analysis with an earlier report."""
