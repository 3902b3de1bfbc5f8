"""A running deployment as its users see it, and the stand-ins that it talks to."""

import re
from dataclasses import dataclass, field
from itertools import groupby

import httpx
from standardwebhooks import Webhook

from tests.containers.compose import Compose
from tests.support.leaderboard import Leaderboard
from tests.support.programs import ROOT
from tests.support.sol import row
from tests.support.telemetry import ancestry, spans_in
from tests.support.waiting import wait_for


def manual(title):
    """The first commands under a heading of the operator's manual."""
    text = (ROOT / "docs/operations.md").read_text()
    return re.search(rf"^## {title}\n.*?```sh\n(.*?)```", text, re.DOTALL | re.MULTILINE)[1]


def services_of(path):
    return [service for service, _ in groupby(span.service for span in path)]


@dataclass
class Stack:
    compose: Compose
    key: str
    leaderboard: Leaderboard | None = None
    exported: list = field(default_factory=list)
    delivered: list = field(default_factory=list)
    webhook_secret: str = ""
    http: httpx.Client | None = None

    def connect(self):
        """Again after each start, since the api's port is whichever is free."""
        self.close()
        self.http = self.compose.api(self.key)

    def close(self):
        if self.http:
            self.http.close()

    def items(self, path, **query):
        page = self.http.get(path, params={"limit": 500} | query).raise_for_status().json()
        more = page["nextCursor"] and self.items(path, **query | {"cursor": page["nextCursor"]})
        return page["items"] + (more or [])

    def idle(self):
        return self.http.get("/status").json()["idle"]

    def post(self, path, **body):
        return self.http.post(path, json=body).raise_for_status().json()

    def rerun_when(self, rerun_id, **wanted):
        path = f"/reruns/{rerun_id}"
        wait_for(lambda: wanted.items() <= self.http.get(path).json().items())

    def delivery(self, mark):
        """The headers and body of the first webhook that holds the text."""
        return wait_for(lambda: [each for each in self.delivered if mark.encode() in each[1]])[0]

    def new_leader(self, kernel):
        """Have the scraper find one, and give the headers of the webhook that announces it."""
        self.leaderboard.show(row(kernel, 0.1, f"leader-{kernel}"), kernel=kernel)
        headers, body = self.delivery(f'"leader-{kernel}"')
        Webhook(self.webhook_secret).verify(body, dict(headers))
        return headers

    def trace(self, traceparent, *awaited):
        """For each span that is connected to the trace's root, by name, the spans that lead to it.

        A span that links to the trace counts too: it worked on a batch.
        """

        def paths():
            spans, found = spans_in(self.exported), {}
            for span in spans.values():
                for start in (span, *(spans[link] for link in span.links if link in spans)):
                    if start.trace == traceparent.split("-")[1] and (
                        path := ancestry(start, spans)
                    ):
                        found[span.name] = path if start is span else [*path, span]
            return found if found.keys() >= set(awaited) else None

        return wait_for(paths)
