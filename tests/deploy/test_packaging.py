"""Kernelfeed, installed away from this checkout."""

import os
import re
import shutil
import site
import sys
import sysconfig
import tomllib
import venv
import zipfile
from pathlib import Path

import pytest

from kernelfeed_cli.embedded.processes import Process, stop
from tests.support.programs import ROOT, run_program
from tests.support.servers import scratch_folder
from tests.support.waiting import until

OFFLINE = ("--quiet", "--no-deps", "--no-index", "--no-build-isolation")
NO_SOLUTION = shutil.ignore_patterns("solution.json", "kernel.py")


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run_program(sys.executable, "-m", "pip", "wheel", *OFFLINE, "--wheel-dir", folder, ROOT)
    (built,) = folder.iterdir()
    return built


def test_the_wheel_holds_every_file_of_the_packages(wheel):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    sources = {
        str(file.relative_to((ROOT / package).parent))
        for package in project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
        for file in (ROOT / package).rglob("*")
        if file.is_file() and "__pycache__" not in file.parts
    }
    assert {".html", ".sql", ".toml", ".jsonl"} <= {Path(name).suffix for name in sources}
    with zipfile.ZipFile(wheel) as archive:
        assert sources - set(archive.namelist()) == set()


async def found_by(command, folder, env):
    env = env | {"KERNELFEED_DATA_DIR": str(folder / "data")}
    start = [command, "up", "--no-worker", "--port", "0"]
    up = Process("up", start, folder / "up.log", env, options={"cwd": folder})
    up.spawn()
    try:
        await until(lambda: "In another terminal" in up.log_file.read_text() or not up.running)
        return run_program(command, "find", "rmsnorm on cpu", cwd=folder, env=env)
    finally:
        await stop([up])


@pytest.mark.skipif(os.environ.get("CI") != "true", reason="it is slow: set CI=true")
@pytest.mark.parametrize("origin", ["wheel", "git"])
async def test_an_installed_copy_does_the_main_job(wheel, origin, bubblewrap):
    with scratch_folder() as folder:
        folder.chmod(0o711)
        venv.create(folder / "venv")
        packages = Path(sysconfig.get_path("purelib", "venv", {"base": folder / "venv"}))
        # It borrows the dependencies. A folder that a .pth file names has its own .pth files
        # ignored, so this checkout, which is installed by one, stays out of reach.
        (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
        python = folder / "venv/bin/python"
        away = {"cwd": folder, "env": {k: v for k, v in os.environ.items() if k != "PYTHONPATH"}}
        source = wheel if origin == "wheel" else f"git+{ROOT.as_uri()}"
        run_program(python, "-m", "pip", "install", "--ignore-installed", *OFFLINE, source, **away)
        where = run_program(python, "-c", "import kernelfeed; print(kernelfeed.__file__)", **away)
        assert where.startswith(str(packages))
        command = python.with_name("kernelfeed")
        said = run_program(
            command, "up", "--once", "--port", 0, "--data-dir", folder / "data", **away
        )
        shutil.copytree(ROOT / "docs/examples/softcap", folder / "softcap", ignore=NO_SOLUTION)
        for name in ("v1.py", "v2.py"):
            shutil.copy(ROOT / "docs/examples/softcap/kernel.py", folder / name)
        compared = run_program(command, "bench", "softcap", "-s", "v2.py", "-b", "v1.py", **away)
        found = await found_by(command, folder, away["env"])
    assert "fastest verified" in found
    assert "2.20 µs  Geometric" in said
    assert re.search(r" v2 +\d\.\d\d +\d\.\d\d to \d\.\d\d ", compared)
