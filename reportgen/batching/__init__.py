"""Batch jobs, their executors and the output directory."""
