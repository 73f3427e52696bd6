"""The formula language. A formula is parsed to a tree of known nodes and never run as code."""
