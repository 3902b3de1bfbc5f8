"""A machine without bubblewrap. A script stands in for conda-forge."""

import sys

import pytest

import kernelfeed
from kernelfeed import programs
from kernelfeed.errors import KernelfeedError
from tests.support import commands

LINKS_IT = """
import pathlib, sys
real, prefix, spec, marker = sys.argv[1:]
pathlib.Path(prefix, "bin").mkdir(parents=True)
pathlib.Path(prefix, "bin/bwrap").symlink_to(real)
pathlib.Path(prefix, marker).touch()
"""


@pytest.fixture
def installer(problem, bubblewrap, tmp_path, monkeypatch):
    problem("v1.py")
    monkeypatch.delenv("KERNELFEED_BWRAP")
    monkeypatch.setenv("KERNELFEED_EMBEDDED", "conda")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))

    def stand_in(script):
        monkeypatch.setattr(programs, "_INSTALLER", (sys.executable, "-c", script, bubblewrap))

    return stand_in


async def test_python_fetches_it_as_the_command_does_and_only_once(installer, capsys):
    installer(LINKS_IT)
    report = kernelfeed.bench("affine", check_only=True, cases="n=64")
    assert (report.passed, report.sandbox) == (True, "bubblewrap")
    assert "Installing bubblewrap" in capsys.readouterr().err
    doctor = await commands.kernelfeed("doctor", "--device", "cpu", "--json")
    assert doctor.json()["ready"]
    assert "Installing" not in doctor.err


def test_nothing_runs_unconfined_where_it_cannot_be_fetched(installer):
    installer("raise SystemExit('no route to host')")
    with pytest.raises(KernelfeedError, match=r"no route to host.*apt install.*--sandbox none"):
        kernelfeed.bench("affine", check_only=True)
