"""A source's history, which is announced as such."""
