import json
import socket
import subprocess
import sys

import pytest

from kernelfeed.errors import UsageError
from kernelfeed.infra.telemetry.tracing import configure_tracing
from tests.support.telemetry import spans_in, taking_posts

START = """
import logging
from kernelfeed.infra.settings import Settings
from kernelfeed.infra.telemetry.logs import configure_logs
from kernelfeed.infra.telemetry.tracing import *
configure_logs("test", Settings.load())
configure_tracing("test")
"""


def run_service(code):
    """The lines of its log."""
    done = subprocess.run([sys.executable, "-c", START + code], capture_output=True, check=True)
    return [json.loads(line) for line in done.stderr.splitlines()]


def test_a_batch_continues_one_trace_and_links_to_the_others(monkeypatch):
    with taking_posts() as (url, posts):
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", url)
        run_service("""
causes = []
for name in "abc":
    with span(name):
        causes.append(current_traceparent())
with span("batch", [None, *causes, causes[0]]):
    pass
""")
    a, b, c, batch = spans_in(posts).values()
    assert (batch.trace, batch.parent, batch.links) == (a.trace, a.id, (b.id, c.id))


def test_an_error_that_quotes_secrets_leaks_none(monkeypatch):
    secret = "s3cret" * 5
    with taking_posts() as (url, posts):
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", url)
        monkeypatch.setenv(
            "SAID", f"redis://:{secret}@host kf_{secret} whsec_{secret}= Bearer {secret}"
        )
        first, second = run_service("""
import os
try:
    with span("failing"):
        logging.warning("inside", extra={"cause": os.environ["SAID"]})
        raise OSError(os.environ["SAID"])
except OSError:
    logging.exception("outside")
""")
    (failing,) = spans_in(posts).values()
    assert (first["trace_id"], first["span_id"]) == (failing.trace, failing.id)
    assert first["cause"] == "redis://:***@host kf_*** whsec_*** Bearer ***"
    assert first["cause"] in second["exception"]
    assert b"OSError" in posts[0][1]
    assert secret.encode() not in posts[0][1]


def test_a_collector_that_hangs_holds_up_neither_work_nor_a_stop(monkeypatch):
    """If either waited for it, this would outlast the tests' time limit."""
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        monkeypatch.setenv(
            "OTEL_EXPORTER_OTLP_ENDPOINT", f"http://127.0.0.1:{deaf.getsockname()[1]}"
        )
        for name in ("OTEL_EXPORTER_OTLP_TIMEOUT", "OTEL_BSP_EXPORT_TIMEOUT"):
            monkeypatch.setenv(name, "3600000")
        log = run_service("for _ in range(5000):\n    with span('work'): pass")
    assert len(log) < 5


@pytest.mark.parametrize(
    ("name", "value"), [("ENDPOINT", "collector:4318"), ("TRACES_PROTOCOL", "grpc")]
)
def test_a_collector_setting_that_cannot_work_is_named(monkeypatch, name, value):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "http://127.0.0.1:1")
    monkeypatch.setenv(f"OTEL_EXPORTER_OTLP_{name}", value)
    with pytest.raises(UsageError, match=f"OTEL_EXPORTER_OTLP_{name}: expected"):
        configure_tracing("test")


def test_a_command_loads_no_exporter():
    code = "import sys, kernelfeed_cli.main, kernelfeed_cli.scraping; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    heavy = ("opentelemetry.exporter", "opentelemetry.sdk.trace", "prometheus_client")
    assert not [name for name in loaded if name.startswith(heavy)]
