"""Where the templates and fonts are."""

from pathlib import Path

TEMPLATES = Path(__file__).parents[1] / "templates"
if not TEMPLATES.is_dir():  # a checkout keeps them at the top level
    TEMPLATES = Path(__file__).parents[2] / "templates"
