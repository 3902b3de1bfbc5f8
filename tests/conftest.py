import gc
from pathlib import Path
from zlib import crc32

import pytest
import uvloop
from hypothesis import HealthCheck, settings

from kernelfeed_cli.garbage import collect_less_often

pytest.register_assert_rewrite("tests.support")
pytest_plugins = [
    f"tests.support.{module.stem}"
    for module in sorted(Path(__file__).with_name("support").glob("[a-z]*.py"))
]

# Services run in this process too, and `kernelfeed` itself sets this for them.
collect_less_often()

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


def pytest_asyncio_loop_factories():
    """The loop that `kernelfeed serve` uses."""
    return {"uvloop": uvloop.new_event_loop}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Keep the cores busy: mix tests that wait with tests that compute, and end on short ones."""
    for item in items:
        if {"servers", "bubblewrap", "spawn"}.intersection(item.fixturenames):
            item.add_marker(pytest.mark.slow)

    def place(item):
        return (0, crc32(item.nodeid.encode())) if item.get_closest_marker("slow") else (1, 0)

    if hasattr(config, "workerinput"):
        items.sort(key=place)


def pytest_collection_finish():
    """What is loaded by now stays to the end, so the collector need not look at it again."""
    gc.freeze()
