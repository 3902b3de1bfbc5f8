"""The files in deploy/, checked by the programs that read them, and against each other."""

import json
import os
import re
from functools import cache
from pathlib import Path

import pytest
import yaml

from deploy import settings_page
from kernelfeed_cli.serving import SERVICES
from tests.support.programs import ROOT, run_program
from tests.support.telemetry import OBSERVABILITY, alert_rules, queries


@cache
def read_compose():
    options = ("--env-file=/dev/null", "--profile=*", "config", "--format=json")
    environment = {"PATH": os.environ["PATH"], "ENV_FILE": os.devnull}
    return json.loads(run_program("docker-compose", *options, env=environment))["services"]


def test_every_file_that_compose_mounts_exists():
    mounts = [mount for service in read_compose().values() for mount in service.get("volumes", ())]
    files = [Path(mount["source"]) for mount in mounts if mount["type"] != "volume"]
    assert files
    assert all(file.is_file() for file in files)


def test_compose_runs_every_service_and_publishes_only_the_api():
    services = read_compose()
    default = {name: service for name, service in services.items() if "profiles" not in service}
    served = {s["command"][1] for s in default.values() if s["command"][0] == "serve"}
    assert served == {*SERVICES, "worker"}
    assert [name for name, service in default.items() if "ports" in service] == ["api"]
    for service in services.values():
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", ()))
        # A name of its own would rule out `--scale`.
        assert "container_name" not in service
    scraped = yaml.safe_load((OBSERVABILITY / "prometheus.yml").read_text())["scrape_configs"][0]
    assert set(scraped["dns_sd_configs"][0]["names"]) == {*served, "gpu-worker"}


@pytest.mark.parametrize("name", ["scraper", "worker", "gpu-worker"])
def test_the_scraper_and_workers_have_no_way_to_postgres_whatever_the_env_file_says(name):
    services = read_compose()
    service = services[name]
    assert set(service["networks"]).isdisjoint(services["postgres"]["networks"])
    assert [mount["source"] for mount in service["volumes"]] == [
        f"secrets-{name.removeprefix('gpu-')}"
    ]
    written = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"][name]
    for secret in ("DATABASE_URL", "OWNER_DATABASE_URL", "ENCRYPTION_KEY"):
        assert "env_file" not in written or written["environment"][f"KERNELFEED_{secret}"] == ""


def test_images_are_pinned_and_ours_are_not_root():
    for service in read_compose().values():
        images = [service["image"]] if "image" in service else []
        if build := service.get("build"):
            dockerfile = (ROOT / build["dockerfile"]).read_text()
            images.append(re.search(r"^ARG BASE=(.*)", dockerfile, re.MULTILINE)[1])
            assert "\nUSER 10001:10001\n" in dockerfile
            assert "\nHEALTHCHECK " in dockerfile
        assert all(re.search(r":v?\d+\.\d+", image) for image in images)


def test_the_workflows_and_scripts_lint():
    run_program("actionlint", *(ROOT / ".github/workflows").iterdir())
    scripts = [*ROOT.glob(".ci/setup/*.sh"), ROOT / ".ci/containers"]
    scripts += ROOT.glob("tests/containers/*.sh")
    run_program("shellcheck", "--shell=bash", *scripts, "tests/containers/bases/start-postgres")


def test_each_alert_fires_on_its_fault_and_not_before():
    run_program("promtool", "check", "config", OBSERVABILITY / "prometheus.yml")
    run_program("promtool", "test", "rules", "tests/deploy/alerts_test.yml")


def test_the_dashboards_queries_are_promql(tmp_path):
    rules = [{"record": f"query_{n}", "expr": query} for n, query in enumerate(queries())]
    (tmp_path / "rules.yml").write_text(json.dumps({"groups": [{"name": "all", "rules": rules}]}))
    run_program("promtool", "check", "rules", tmp_path / "rules.yml")


def test_the_manual_says_what_to_do_about_each_alert():
    manual = (ROOT / "docs/operations.md").read_text()
    explained = re.findall(r"^\| `(Kernelfeed\w+)`", manual, re.MULTILINE)
    assert explained == [rule["alert"] for rule in alert_rules()]


def test_the_settings_page_is_current():
    current = settings_page.PAGE.read_text() == settings_page.page()
    assert current, "run `python -m deploy.settings_page`"


def test_every_setting_that_a_deployment_names_exists():
    page = settings_page.page()
    files = [ROOT / "docker-compose.yml", ROOT / "docs/deploying.md", ROOT / "docs/operations.md"]
    files += [*(ROOT / "deploy/images").iterdir(), *(ROOT / "deploy/helm").rglob("*.yaml")]
    for file in files:
        for name in re.findall(r"KERNELFEED_[A-Z_]+", file.read_text()):
            assert f"`{name}`" in page or f"`{name.removesuffix('_FILE')}`" in page, (file, name)
