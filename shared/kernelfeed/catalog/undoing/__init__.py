"""Taking things back: an import, or a person's name and code."""
