"""Chart specifications as plain values, and the renderer that rasterizes them."""
