"""Schemathesis against our own OpenAPI. `SCHEMATHESIS_EXAMPLES` makes the run longer."""

import asyncio
import os
import sys
from pathlib import Path

from tests.support.sol import row


async def test_no_request_gets_a_500(system, leaderboard, tmp_path):
    leaderboard.show(row(1, 0.03), row(2, 0.02))
    await system.scrape(leaderboard)
    # It subscribes made-up URLs, and nothing may be sent to those.
    await system.stop("notifier")
    await system.start("scheduler")
    run, headers = await system.run_of(1), await system.key(rate_limit=10**6)
    known = {"reference": run["id"], "key": run["comparisonKey"], "slug": run["operation"]}
    (tmp_path / "schemathesis.toml").write_text(
        "[parameters]\n" + "".join(f'"path.{name}" = "{value}"\n' for name, value in known.items())
    )
    child = await asyncio.create_subprocess_exec(
        Path(sys.executable).with_name("schemathesis"),
        *("run", f"{system.url}/openapi.json", "--checks", "not_a_server_error"),
        *("--header", f"Authorization: {headers['Authorization']}"),
        *("--phases", "fuzzing", "--mode", "all", "--seed", "1", "--no-color"),
        *("--max-examples", os.environ.get("SCHEMATHESIS_EXAMPLES", "10")),
        *("--exclude-path", "/api/v1/events/stream", "--request-timeout", "60"),
        *("--suppress-health-check", "all"),
        cwd=tmp_path,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
    )
    try:
        report, _ = await child.communicate()
    finally:
        if child.returncode is None:
            child.kill()
    assert child.returncode == 0, report.decode()
    assert b"passed" in report
