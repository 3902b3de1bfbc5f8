"""A rerun from its request to its verdict, and the runners whose results count."""
