from pathlib import Path

import pytest
import uvloop
from hypothesis import HealthCheck, settings

from kernelfeed_cli.collector import collect_less_often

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


def pytest_collection_modifyitems(items):
    """Tests with no server and no sandbox are short, so they go last and keep each core busy."""
    items.sort(key=lambda item: {"servers", "bubblewrap"}.isdisjoint(item.fixturenames))
