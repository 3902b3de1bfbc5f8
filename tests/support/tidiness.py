"""A run that passes leaves no file and no process behind."""

import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

import psutil
import pytest

_FOLDER = pytest.StashKey[Path]()
_STARTED_BY = "STARTED_BY_TESTS"


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config):
    """One temporary folder for pytest, its workers, and all that they start and kill."""
    if not hasattr(config, "workerinput"):
        folder = config.stash[_FOLDER] = Path(tempfile.mkdtemp(prefix="kernelfeed-tests-"))
        # Postgres and the sandbox may run as other users.
        folder.chmod(0o1777)
        os.environ["TMPDIR"] = tempfile.tempdir = str(folder)
        os.environ["HYPOTHESIS_STORAGE_DIRECTORY"] = str(folder / "hypothesis")


@pytest.hookimpl(trylast=True)
def pytest_sessionfinish(session, exitstatus):
    if exitstatus == pytest.ExitCode.TESTS_FAILED and _FOLDER in session.config.stash:
        print(f"\nThe tests' files are kept in {session.config.stash[_FOLDER]}.")
        del session.config.stash[_FOLDER]


def pytest_unconfigure(config):
    if _FOLDER in config.stash:
        shutil.rmtree(config.stash[_FOLDER])


@pytest.fixture(scope="session", autouse=True)
def _no_process_is_left():
    # An orphan is nobody's child, but keeps the variables that it was started with.
    mark = os.environ[_STARTED_BY] = uuid4().hex
    yield
    started = set(psutil.Process().children(recursive=True))
    for process in psutil.process_iter(["environ"]):
        if (process.info["environ"] or {}).get(_STARTED_BY) == mark:
            started.add(process)
    _, running = psutil.wait_procs(started, timeout=10)
    left = []
    for process in running:
        with suppress(psutil.NoSuchProcess):
            left.append(process.cmdline())
            process.kill()
    assert left == []
