"""Every source is followed on a schedule, by Compose's scraper and by the chart's."""

import json
from contextlib import ExitStack, closing

import pytest

from kernelfeed.sources.registry import SOURCES
from tests.containers.compose import Compose, engine
from tests.containers.stack import Stack
from tests.support import sites, sol
from tests.support.chart import LEAST, TOKENS, pods, render
from tests.support.leaderboard import Leaderboard
from tests.support.mirror import FLASHINFER, KERNELBENCH, LIGER, LIGER_CSV, Mirror
from tests.support.waiting import wait_for

pytestmark = pytest.mark.timeout(900)


class Sites:
    def __init__(self, leaderboard, mirror):
        self.leaderboard, self.mirror = leaderboard, mirror
        self.results = {}
        self.add_result()

    def settings(self):
        urls = {source.settings.variable("url"): self.mirror.url for source in SOURCES}
        return urls | {
            "KERNELFEED_SOL_URL": self.leaderboard.url,
            "KERNELFEED_GPU_MODE_HUB_URL": self.mirror.url,
            "KERNELFEED_SOURCES": ",".join(source.name for source in SOURCES),
            "KERNELFEED_SCRAPE_EVERY": 2,
            "KERNELFEED_REQUEST_INTERVAL": 0,
        }

    def add_result(self):
        """One more at each source, up to four."""
        number = len(self.results) + 1
        self.results[number] = 1 / number
        each, commit = self.results.items(), self.mirror.commit
        self.leaderboard.show(*(sol.row(n, ms) for n, ms in each))
        sites.show_gpu_mode(self.mirror, kept=[sites.dataset_row(n, ms / 1e3) for n, ms in each])
        commit(FLASHINFER, sites.flashinfer_files([sites.traced_solution(*one) for one in each]))
        rows = [sites.liger_row("liger", ms, x_value=1024 * n) for n, ms in each]
        commit(LIGER, {LIGER_CSV: sites.liger_csv(rows)})
        commit(KERNELBENCH, sites.kernelbench_files({n: sites.timing(ms) for n, ms in each}))

    def tokens_seen(self):
        requests = (*self.leaderboard.requests, *self.mirror.requests)
        return {each.headers.get("Authorization", "").removeprefix("Bearer ") for each in requests}


@pytest.fixture(scope="module")
def deployed(tmp_path_factory):
    with ExitStack() as held:
        compose = held.enter_context(Compose(tmp_path_factory.mktemp("sources")))
        compose.do("up --detach redis")
        host = compose.host_address()
        shown = Sites(*(held.enter_context(kind(host)) for kind in (Leaderboard, Mirror)))
        compose.configure(KERNELFEED_SAMPLE="false", **shown.settings())
        compose.do("up --detach --wait scraper normalizer ranker api")
        stack = held.enter_context(closing(Stack(compose, compose.read_secret("operator/api-key"))))
        stack.connect()
        yield stack, shown


def check_followed(stack, shown):
    """The second result can only come from a later scrape than the first."""

    def all_arrived():
        counts = {s.name: len(stack.items("/runs", source=s.slug)) for s in SOURCES}
        # Its stand-in has a row of its own, on another board.
        counts["gpu-mode"] -= 1
        return set(counts.values()) == {len(shown.results)}

    wait_for(all_arrived)
    shown.add_result()
    wait_for(all_arrived)
    assert stack.http.get("/status").json()["counts"]["deadLetters"] == 0


def test_composes_scraper_follows_every_source(deployed):
    check_followed(*deployed)


def test_the_charts_scraper_follows_every_source_with_its_tokens(deployed, tmp_path):
    """There is no node, so we start its container from the pod's specification."""
    stack, shown = deployed
    stack.compose.do("stop scraper")
    shown.add_result()
    pod = pods(render(*LEAST, TOKENS, f"--set-json=env={json.dumps(shown.settings())}"))["scraper"]
    (spec,) = pod["containers"]
    (secret,) = pod["volumes"][0]["projected"]["sources"]
    # Each token is its own name.
    files = {item["path"]: item["key"] for item in secret["secret"]["items"]}
    files["redis-url"] = stack.compose.read_secret("scraper/redis-url")
    (folder := tmp_path / "secrets").mkdir()
    for path, text in files.items():
        (folder / path).write_text(text)
    with engine() as client:
        container = client.containers.run(
            "kernelfeed-test-service",
            spec["args"],
            environment={variable["name"]: variable["value"] for variable in spec["env"]},
            user=str(pod["securityContext"]["runAsUser"]),
            cap_drop=spec["securityContext"]["capabilities"]["drop"],
            read_only=spec["securityContext"]["readOnlyRootFilesystem"],
            volumes=[f"{folder}:{spec['volumeMounts'][0]['mountPath']}:ro"],
            tmpfs={"/tmp": "mode=1777"},
            network=f"{stack.compose.name}_bus",
            detach=True,
        )
        try:
            check_followed(stack, shown)
        finally:
            container.remove(force=True)
    assert shown.tokens_seen() - {""} == {"sol-token", "gpu-mode-token", "flashinfer-token"}
