"""The document model of a report, and the writers that render it."""
