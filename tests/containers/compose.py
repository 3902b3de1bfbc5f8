"""The real docker-compose.yml under a name of its own, with the images that `run.sh` built."""

import os
import secrets
import shutil
import subprocess
from contextlib import closing

import docker
import httpx

from kernelfeed.sources.registry import SOURCES
from kernelfeed_cli.serving import SERVICES
from tests.support.programs import ROOT

_SHELL = """
set -euo pipefail
# Compose is a plugin of Docker's client, or else a program of its own.
docker compose version > /dev/null 2>&1 || docker() { docker-compose "${@:2}"; }
"""
_WITH_THE_SERVICES_IMAGE = ("secrets", "setup", "cli", *(n for n in SERVICES if n != "worker"))


def engine():
    return closing(docker.from_env(timeout=300))


class Compose:
    def __init__(self, folder):
        self.name, self.folder = f"kernelfeed-test-{secrets.token_hex(4)}", folder
        self._engine = docker.from_env(timeout=300)
        self.files = [ROOT / "docker-compose.yml"]
        if "Podman" in str(self._engine.version()["Components"]):
            self.files.append(ROOT / "deploy/podman.yml")
        self._env_file = folder / f"{self.name}.env"
        self.configure()

    def __enter__(self):
        self.use_image("service")
        self._engine.images.get("kernelfeed-test-worker").tag(f"{self.name}-worker")
        return self

    def __exit__(self, *_):
        with closing(self._engine):
            (self.folder / f"{self.name}.log").write_text(self.do("logs"))
            self.do("--profile cli down --volumes --timeout 0")
            for service in (*_WITH_THE_SERVICES_IMAGE, "worker"):
                self._engine.images.remove(f"{self.name}-{service}")

    def use_image(self, built):
        """In place of `docker compose build`, under the names that it would give."""
        for service in _WITH_THE_SERVICES_IMAGE:
            self._engine.images.get(f"kernelfeed-test-{built}").tag(f"{self.name}-{service}")

    def configure(self, **variables):
        """Write its `.env`. Nothing may leave this machine, whatever a test forgets."""
        defaults = {
            "API_ADDRESS": "127.0.0.1:",
            "OTEL_EXPORTER_OTLP_ENDPOINT": "",
            **{source.settings.variable("url"): "http://127.0.0.1:1" for source in SOURCES},
        }
        lines = (f"{name}={value}\n" for name, value in (defaults | variables).items())
        self._env_file.write_text("".join(lines))

    def follow(self, script):
        """Carry out a manual's lines, and give what they printed."""
        environment = {n: v for n, v in os.environ.items() if not n.startswith("KERNELFEED_")}
        environment |= {
            "COMPOSE_PROJECT_NAME": self.name,
            "COMPOSE_FILE": ":".join(map(str, self.files)),
            "COMPOSE_ENV_FILES": str(self._env_file),
            "ENV_FILE": str(self._env_file),
        }
        options = {"cwd": self.folder, "env": environment, "stdin": subprocess.DEVNULL}
        command = [shutil.which("bash"), "-c", _SHELL + script]
        done = subprocess.run(command, capture_output=True, text=True, **options)
        assert done.returncode == 0, f"{script}\n{done.stdout}\n{done.stderr}"
        return done.stdout

    def do(self, arguments):
        return self.follow(f"docker compose {arguments}")

    def container(self, service):
        labels = [f"com.docker.compose.{label}" for label in self._labels(service)]
        (found,) = self._engine.containers.list(all=True, filters={"label": labels})
        return found

    def log(self, service):
        return self.container(service).logs().decode()

    def address(self, service):
        return self._on_the_bus(service)["IPAddress"]

    def host_address(self):
        """Where the containers reach this machine, once Redis runs."""
        return self._on_the_bus("redis")["Gateway"]

    def read_secret(self, name):
        return self.do(f"run --rm -T --entrypoint cat secrets /secrets/{name}")

    def api(self, key):
        url, headers = self.do("port api 8000").strip(), {"Authorization": f"Bearer {key}"}
        return httpx.Client(base_url=f"http://{url}/api/v1", headers=headers, timeout=60)

    def _on_the_bus(self, service):
        return self.container(service).attrs["NetworkSettings"]["Networks"][f"{self.name}_bus"]

    def _labels(self, service):
        return f"project={self.name}", f"service={service}", "oneoff=False"
