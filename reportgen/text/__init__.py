"""Every sentence that a reader sees, built from typed findings."""
