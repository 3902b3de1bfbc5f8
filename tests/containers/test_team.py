"""A deployment for a team, set up and used by the commands of docs/deploying.md."""

import json
import re
from contextlib import ExitStack, closing

import httpx
import pytest

from tests.containers.compose import Compose
from tests.containers.stack import Stack
from tests.support.imports import manifests
from tests.support.programs import ROOT
from tests.support.reruns import bundle_json
from tests.support.waiting import wait_for

pytestmark = pytest.mark.timeout(900)

MANUAL = (ROOT / "docs/deploying.md").read_text()
SETTINGS, NEW_KEY, *_ = re.findall(r"```sh\n(.*?)```", MANUAL.split("## For a team")[1], re.DOTALL)


def how_to(task):
    return re.search(rf"^\| {task} \| `(.*?)`", MANUAL, re.MULTILINE)[1]


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with ExitStack() as held:
        compose = held.enter_context(Compose(tmp_path_factory.mktemp("team")))
        settings = dict(line.split("=", 1) for line in SETTINGS.splitlines())
        # There is no proxy on another machine, so the api stays on loopback.
        del settings["API_ADDRESS"]
        compose.configure(**settings, KERNELFEED_SAMPLE="false")
        compose.do("up --detach --wait")
        made = held.enter_context(closing(Stack(compose, compose.follow(NEW_KEY).strip())))
        made.connect()
        yield made


def test_a_members_key_reads_and_reruns_and_a_stranger_reads_nothing(stack):
    assert httpx.get(stack.http.base_url.join("runs")).status_code == 401
    rerun_id = stack.post("/reruns", bundle=bundle_json())["id"]
    stack.rerun_when(rerun_id, verdict="measured")
    assert 'href="https://kernels.example.com/' in stack.http.get("/events.atom").text


def test_the_admin_key_can_be_read(stack):
    with stack.compose.api(stack.compose.follow(how_to("read the admin key")).strip()) as admin:
        assert admin.get("/reports").status_code == 200
    assert stack.http.get("/reports").status_code == 403


def test_a_folder_is_imported_exported_and_undone(stack):
    compose = stack.compose
    (results := compose.folder / "results").mkdir()
    (results / "a.jsonl").write_text("".join(f"{json.dumps(m)}\n" for m in manifests(123_456)))
    compose.follow(how_to("import a folder"))
    (run,) = (run for run in stack.items("/runs") if run["source"] != "kernelfeed")
    assert run["rank"] == 1

    compose.follow(how_to("export the catalog"))
    exported = (compose.folder / "catalog.jsonl").read_text()
    assert run["digest"] in exported
    assert all(isinstance(json.loads(line), dict) for line in exported.splitlines())

    (imported,) = json.loads(compose.do("run --rm -T cli imports --json"))
    compose.follow(how_to("undo an import").replace("ID", str(imported["id"])))
    wait_for(lambda: stack.http.get(f"/runs/{run['id']}").json()["rank"] is None)
