"""Python's garbage collector, set for work that makes many objects."""

import gc


def collect_less_often() -> None:
    """By default, it rescans all young objects for each 700 that an import or a batch makes."""
    gc.set_threshold(50_000)
