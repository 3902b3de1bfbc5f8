"""Coverage-guided fuzzing of one parser: `python -m tests.fuzz NAME SECONDS`. It needs atheris."""

import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["kernelfeed", "yaml"]):
    from tests.fuzz.targets import TARGETS

by_name = {target.__name__: target for target in TARGETS}
if len(sys.argv) != 3 or sys.argv[1] not in by_name:
    sys.exit(f"Give a number of seconds after one of: {', '.join(by_name)}.")
target, corpus = by_name[sys.argv[1]], Path(tempfile.mkdtemp(prefix="kernelfeed-fuzz-"))
for number, seed in enumerate(TARGETS[target]):
    (corpus / str(number)).write_bytes(seed)
limits = [f"-max_total_time={sys.argv[2]}", "-timeout=10", "-rss_limit_mb=1024"]
atheris.Setup([sys.argv[0], *limits, f"-artifact_prefix={corpus}/", str(corpus)], target)
atheris.Fuzz()
