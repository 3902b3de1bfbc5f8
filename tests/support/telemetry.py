"""Stand-ins on loopback for a collector and a webhook, and what we ask of Prometheus."""

import json
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import yaml
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.support.programs import ROOT

OBSERVABILITY = ROOT / "deploy/observability"


@contextmanager
def taking_posts(host="127.0.0.1"):
    """Gives a URL, and a list that gains the headers and body of each POST to it."""
    posts = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            posts.append((self.headers, self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.send_header("Content-Length", "0")
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer((host, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://{host}:{server.server_port}", posts
        finally:
            server.shutdown()


@dataclass(frozen=True)
class Span:
    service: str
    name: str
    trace: str
    id: str
    parent: str
    links: tuple[str, ...]


def spans_in(posts):
    """By id."""
    spans = {}
    for _, body in list(posts):
        for group in ExportTraceServiceRequest.FromString(body).resource_spans:
            resource = {pair.key: pair.value.string_value for pair in group.resource.attributes}
            for span in (span for scope in group.scope_spans for span in scope.spans):
                spans[span.span_id.hex()] = Span(
                    resource["service.name"].removeprefix("kernelfeed-"),
                    span.name,
                    span.trace_id.hex(),
                    span.span_id.hex(),
                    span.parent_span_id.hex(),
                    tuple(link.span_id.hex() for link in span.links),
                )
    return spans


def ancestry(span, spans):
    """From the trace's root down to the span; empty while one of them has not arrived."""
    if not span.parent:
        return [span]
    above = ancestry(spans[span.parent], spans) if span.parent in spans else []
    return [*above, span] if above else []


def alert_rules():
    (group,) = yaml.safe_load((OBSERVABILITY / "alerts.yml").read_text())["groups"]
    return group["rules"]


def queries():
    """Those of the alerts and of the dashboard."""
    panels = json.loads((OBSERVABILITY / "grafana/kernelfeed.json").read_text())["panels"]
    asked = [*alert_rules(), *(target for panel in panels for target in panel["targets"])]
    return [each["expr"].replace("$__rate_interval", "1m") for each in asked]
