"""Where runs come from. A live source is one folder here, and one line in `registry.py`."""
