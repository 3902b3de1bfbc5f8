import os

import pytest


def lacking(what):
    """Skips the test. CI installs every program, so there a missing one is a failure."""
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"needs {what}")
