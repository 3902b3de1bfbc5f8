import resource

import psutil
import pytest

ROOM_BYTES = 2 << 30


@pytest.fixture(autouse=True)
def _capped_memory(request):
    """A limit that fails to hold must cost this process, and not the machine."""
    if "cpu_harness" in request.fixturenames:
        # Its sandboxes would inherit the cap, and have their own.
        yield
        return
    before = resource.getrlimit(resource.RLIMIT_DATA)
    room = psutil.Process().memory_info().data + ROOM_BYTES
    resource.setrlimit(resource.RLIMIT_DATA, (room, before[1]))
    yield
    resource.setrlimit(resource.RLIMIT_DATA, before)
