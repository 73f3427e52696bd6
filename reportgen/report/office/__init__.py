"""The Word and Excel writers."""
