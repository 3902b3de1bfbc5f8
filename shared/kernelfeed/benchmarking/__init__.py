"""`kernelfeed bench`: the worker's harness on this machine, with nothing published."""
