"""Run the named benchmarks, or all: each is a `bench_*` module with an async `main`."""

import importlib
import sys
from pathlib import Path

import uvloop

found = {path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py")}
if unknown := set(sys.argv[1:]) - found:
    sys.exit(f"There is no benchmark {min(unknown)}. There are: {', '.join(sorted(found))}.")
for name in sys.argv[1:] or sorted(found):
    print(f"== {name}", flush=True)
    uvloop.run(importlib.import_module(f"benchmarks.bench_{name}").main())
