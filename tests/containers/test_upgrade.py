"""A deployment of the last release, upgraded as the changelog says."""

import os
from contextlib import ExitStack, closing

import pytest
from standardwebhooks import Webhook

from tests.containers.compose import Compose
from tests.containers.stack import Stack, manual
from tests.support.programs import run_program
from tests.support.reruns import bundle_json
from tests.support.telemetry import taking_posts
from tests.support.waiting import wait_for


def released_file(folder):
    """But for two options that Podman refuses."""
    text = run_program("git", "show", f"{os.environ['RELEASED_COMMIT']}:docker-compose.yml")
    text = text.replace("driver: local", "driver: json-file").replace("uid=10001", "mode=1777")
    (file := folder / "docker-compose.yml").write_text(text)
    return file


@pytest.mark.timeout(900)
def test_it_keeps_its_catalog_its_keys_and_its_webhooks_secrets(tmp_path):
    with ExitStack() as held:
        compose = held.enter_context(Compose(tmp_path))
        current, compose.files[0] = compose.files[0], released_file(tmp_path)
        compose.use_image("released")
        compose.do("up --detach redis")
        receiver, delivered = held.enter_context(taking_posts(host := compose.host_address()))
        compose.configure(KERNELFEED_WEBHOOK_ALLOW=host)
        compose.do("up --detach --wait --scale worker=0")
        key = compose.read_secret("operator/api-key")
        stack = held.enter_context(closing(Stack(compose, key, delivered=delivered)))
        stack.connect()
        wait_for(lambda: stack.items("/runs") and stack.idle())
        hook = stack.post(
            "/subscriptions", url=f"{receiver}/a-token", filter={"type": "rerun.finished"}
        )
        secrets = [
            hook["secret"],
            stack.post(f"/subscriptions/{hook['id']}/rotate-secret")["secret"],
        ]
        waiting = stack.post("/reruns", bundle=bundle_json())["id"]
        ranks = {(run["digest"], run["rank"]) for run in stack.items("/runs")}

        def in_clear():
            dump = compose.do("exec -T postgres pg_dump --username=kernelfeed kernelfeed")
            texts = (*secrets, hook["url"])
            return [text for text in texts if text in dump or text.encode().hex() in dump]

        assert len(in_clear()) == 3

        pull, build, *restart = manual("Upgrading").splitlines()
        assert (pull, build) == ("git pull", "docker compose --profile cli build")
        compose.files[0] = current
        compose.use_image("service")
        compose.follow("\n".join(restart))

        stack.connect()
        headers, body = stack.delivery(waiting)
        for secret in secrets:
            announced = Webhook(secret).verify(body, dict(headers))
            assert announced["data"]["rerun"]["verdict"] == "measured"
        assert in_clear() == []
        assert ranks < {(run["digest"], run["rank"]) for run in stack.items("/runs")}
        compose.do("run --rm cli check")
