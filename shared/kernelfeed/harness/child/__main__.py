"""`python -m kernelfeed.harness.child ROLE DEVICE SOCKET`."""

import gc
import sys


def _main() -> None:
    # Most of a small job is loading torch, in which the collector would find nothing.
    gc.disable()
    from kernelfeed.harness.child.server import serve

    gc.freeze()
    gc.enable()
    serve(*sys.argv[1:])


_main()
