"""Other people's programs that some tests need. `.ci/setup/` installs them."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def run_program(name, *arguments, expect=0, **options):
    """Its output. Without the program the test skips, except in CI."""
    if not shutil.which(name):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{name} is not installed")
    options = {"cwd": ROOT, "capture_output": True, "text": True} | options
    done = subprocess.run([name, *map(str, arguments)], **options)
    assert done.returncode == expect, f"{done.stdout}\n{done.stderr}"
    return done.stderr if expect else done.stdout
