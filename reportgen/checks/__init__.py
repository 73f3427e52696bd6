"""One module per assumption, with its tests and typed findings; `diagnosis` is shared by all."""
