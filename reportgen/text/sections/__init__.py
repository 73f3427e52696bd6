"""The sentences, captions and cell texts of the report sections."""
