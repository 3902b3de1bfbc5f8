"""Finding runs by filters and words."""
