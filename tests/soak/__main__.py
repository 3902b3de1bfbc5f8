"""One `kernelfeed up` under a steady, light load. Whatever it holds must level off."""

import argparse
import asyncio
import logging
import sys

from tests.soak import levels
from tests.soak.driver import soak

parser = argparse.ArgumentParser(prog="python -m tests.soak", description=__doc__)
parser.add_argument("--minutes", type=float, default=30)
minutes = parser.parse_args().minutes
if not minutes >= 1:
    parser.error("--minutes must be 1 or more")

logging.disable(logging.WARNING)
report = asyncio.run(soak(minutes * 60, lambda line: print(line, flush=True)))
medians = levels.by_period(report.samples)
print(f"\nThe median of each {minutes / levels.PERIODS:.3g} minutes:\n{levels.table(medians)}\n")
print(", ".join(f"{count:,} {what}" for what, count in report.work.items()))
items = [*report.items, *levels.still_growing(medians)]
for item in items[:50]:
    print(f"FOUND: {item}")
if items:
    sys.exit(1)
print("All the work was done, and everything levelled off.")
