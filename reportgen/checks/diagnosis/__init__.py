"""Joint detection of assumption violations, shared by all checks."""
