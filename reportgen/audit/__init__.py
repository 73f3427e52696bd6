"""Verification of saved reports, prediction from them, and PDF signatures."""
