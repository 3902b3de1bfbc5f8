"""`make chaos`. The same seed gives the same rows and faults, though not the same interleaving."""

import argparse
import logging
import shutil
import sys
import tempfile
from pathlib import Path

import uvloop

from kernelfeed_cli.garbage import collect_less_often
from tests.chaos.driver import Plan, run

RECOVERY_TARGET = 60

parser = argparse.ArgumentParser(description=__doc__)
for name, default in {"seed": 1, "faults": 500, "records": 100_000, "reruns": 50}.items():
    parser.add_argument(f"--{name}", type=int, default=default)
parser.add_argument("--pause", type=float, default=1, help="seconds between faults")
plan = Plan(**vars(parser.parse_args()))

logging.disable(logging.WARNING)
# All traffic passes through this process, as proxy, source and receiver, so its pauses would be
# charged to the system: those of the collector, and of its threads waiting for one another.
collect_less_often()
sys.setswitchinterval(0.0005)
folder = Path(tempfile.mkdtemp(prefix="kernelfeed-chaos-"))
verdict = uvloop.run(run(plan, folder, lambda line: print(line, flush=True)))
if verdict.recovery_seconds > RECOVERY_TARGET:
    verdict.items.append(f"it took more than {RECOVERY_TARGET} s to become whole")
print(f"{plan}: {dict(verdict.faults)}")
print(f"{verdict.runs:,} runs, {verdict.events:,} events, reruns {dict(verdict.rerun_states)}")
print(f"judged {verdict.recovery_seconds:.0f} s after the last fault")
for item in verdict.items[:50]:
    print(f"FOUND: {item}")
if verdict.items:
    sys.exit(f"{len(verdict.items)} findings. The data and the logs are kept in {folder}.")
shutil.rmtree(folder)
print("The judge has nothing to report.")
