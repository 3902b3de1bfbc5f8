"""The catalog of runs. `write.py` is the only way to add one, or to change one's state."""
