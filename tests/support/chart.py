"""The Helm chart, rendered."""

import yaml

from tests.support.programs import run_program

CHART = "deploy/helm/kernelfeed"
TOKENS = "--set=secrets.solToken=true,secrets.gpuModeToken=true,secrets.flashinferToken=true"
EVERYTHING = (
    "--values=deploy/helm/example-values.yaml",
    "--set-file=monitoring.rules=deploy/observability/alerts.yml",
    TOKENS,
)
LEAST = ("--set=image.repository=example/kernelfeed",)


def render(*options):
    text = run_program("helm", "template", "kernelfeed", CHART, "--kube-version=1.33.0", *options)
    return {
        (found["kind"], found["metadata"]["name"].removeprefix("kernelfeed-")): found
        for found in yaml.safe_load_all(text)
        if found
    }


def pods(rendered):
    kinds = ("Deployment", "Job")
    return {n: o["spec"]["template"]["spec"] for (k, n), o in rendered.items() if k in kinds}
