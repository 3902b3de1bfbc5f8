"""docker-compose.yml, run without Docker.

Each of our containers is a process with the command, environment and health check that the file and
its image give it. Only names are translated: a container's paths lead to the volumes that it mounts
and to no others, and hosts and ports lead to loopback. Redis runs with the file's own arguments.
Postgres is the tests' server, with an ordinary role that has the generated password.
"""

import asyncio
import json
import os
import re
import socket
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import urlsplit

import asyncpg
import httpx
import yaml

from kernelfeed_cli.embedded import postgres, redis
from kernelfeed_cli.embedded.processes import Process, free_port
from tests.support.programs import ROOT
from tests.support.waiting import pause_after

_PROGRAMS = {"kernelfeed": [sys.executable, "-m", "kernelfeed_cli"], "python": [sys.executable]}
_INHERITED = ("PATH", "PYTHONPATH", "TMPDIR")


def read_compose(**variables):
    """The file's services, as if `.env` held `variables`."""

    def value(match):
        given = variables.get(match[1])
        return match[3] if given is None or (match[2] and not given) else given

    services = json.dumps(yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"])
    return json.loads(re.sub(r"\${(\w+)(:?)-([^}]*)}", value, services))


def read_image(service):
    """What the last stage of the service's Dockerfile sets."""
    stage = (ROOT / service["build"]["dockerfile"]).read_text().rpartition("\nFROM ")[2]
    pairs = " ".join(re.findall(r"^ENV (.*)", stage, re.MULTILINE)).split()
    return {
        "environment": dict(pair.split("=") for pair in pairs if not pair.startswith("PATH=")),
        "entrypoint": json.loads(re.search(r"^ENTRYPOINT (.*)", stage, re.MULTILINE)[1]),
        "healthcheck": json.loads(re.search(r"^HEALTHCHECK .* CMD (.*)", stage, re.MULTILINE)[1]),
    }


def wait_for(condition, patience=120):
    """As `until`, for fixtures that outlive one event loop."""
    started = time.monotonic()
    while not (value := condition()):
        waited = time.monotonic() - started
        assert waited < patience, f"{condition} did not come true in {patience} s"
        time.sleep(max(0.05, pause_after(waited)))
    return value


class Compose:
    def __init__(self, folder, servers, **variables):
        # Nothing may leave loopback, whatever a test forgets.
        variables.setdefault("OTEL_EXPORTER_OTLP_ENDPOINT", "")
        variables.setdefault("KERNELFEED_SOL_URL", "http://127.0.0.1:1")
        self._folder, self._servers, self._variables = folder, servers, variables
        self.services = read_compose(**variables)
        self.serving = [
            name
            for name, service in self.services.items()
            if service.get("command", [""])[0] == "serve" and "profiles" not in service
        ]
        self.processes, self.probe_ports = {}, {name: free_port() for name in self.services}
        self._role = f"compose_{free_port()}"
        self._postgres = urlsplit(servers.postgres_url)
        self.redis_port, api_port = free_port(), free_port()
        self.url = f"http://127.0.0.1:{api_port}"
        self._names = {
            "redis://redis:6379": f"redis://127.0.0.1:{self.redis_port}",
            "kernelfeed@postgres:5432/kernelfeed": (
                f"{self._role}@{self._postgres.hostname}:{self._postgres.port}/{self._role}"
            ),
            "http://api:8000": self.url,
            "0.0.0.0": "127.0.0.1",
        }
        self._ports = {"8000": str(api_port)}

    def up(self):
        self.start_servers()
        self.run("setup")
        self.start(*self.serving)
        for name in self.serving:
            wait_for(lambda name=name: self.is_healthy(name))

    def start_servers(self):
        self.run("secrets")
        if "redis" not in self.processes:
            self.start("redis")
        if not self._sql(f"SELECT FROM pg_roles WHERE rolname = '{self._role}'"):
            self._sql(
                f"CREATE ROLE {self._role} LOGIN CREATEROLE PASSWORD '{self._postgres_password()}'"
            )
            self._sql(f"CREATE DATABASE {self._role} OWNER {self._role} TEMPLATE template0")

    def start(self, *names):
        for name in names:
            log_file = self._folder / f"{name}.log"
            process = Process(name, self._command(name), log_file, self._environment(name))
            process.options = {"cwd": self._root(name)}
            self.processes[name] = process
            process.spawn()

    def run(self, name, *arguments, expect=0):
        """As `docker compose run`."""
        done = self._run(name, self._command(name, [*map(str, arguments)]))
        assert done.returncode == expect, done
        return done.stdout

    def is_healthy(self, name):
        assert self.processes[name].running, self.log(name)
        # The check is a process, so it is not started over and over while the service loads.
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", self.probe_ports[name])):
                return False
        program, *arguments = read_image(self.services[name])["healthcheck"]
        return self._run(name, [*_PROGRAMS[program], *arguments]).returncode == 0

    def stop(self, *names):
        """SIGTERM, and Docker's ten seconds. Gives each one's exit code."""
        stopping = [self.processes.pop(name) for name in names]
        for process in stopping:
            process.child.terminate()
        try:
            wait_for(lambda: not any(process.running for process in stopping), patience=10)
        finally:
            for process in stopping:
                process.child.kill()
        return {process.name: process.child.wait() for process in stopping}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in reversed(self.processes.values()):
            process.child.kill()
            process.child.wait()
            print(f"--- {process.name}\n{process.log_tail()}")
        self._sql(f"DROP DATABASE IF EXISTS {self._role} WITH (FORCE)")
        self._sql(f"DROP ROLE IF EXISTS {self._role}_services, {self._role}")

    def read(self, name, path):
        """A file, as that container sees it."""
        return (self._root(name) / path.lstrip("/")).read_text()

    def visible_files(self, name):
        root = self._root(name)
        return [file for mount in root.glob("secrets/*") for file in mount.iterdir()]

    def log(self, name):
        return (self._folder / f"{name}.log").read_text()

    def http(self):
        key = self.read("cli", "/secrets/operator/api-key")
        headers = {"Authorization": f"Bearer {key}"}
        return httpx.Client(base_url=f"{self.url}/api/v1", headers=headers, timeout=60)

    def follow(self, manual):
        """Carry out a manual's `docker compose` lines."""
        for line in manual.strip().splitlines():
            match line.removeprefix("docker compose ").split():
                case ["up", "--detach", "--wait"]:
                    self.up()
                case ["up", "--detach", "--wait", "postgres"]:
                    self.start_servers()
                case ["exec", "-T", "api", "cat", path, ">", file]:
                    Path(file).write_text(self.read("api", path))
                case ["run", "--rm", "-T", "--entrypoint", "dd", "secrets", path, "<", file]:
                    (self._root("secrets") / path[4:]).write_text(Path(file).read_text())
                case ["run", "--rm", name, *arguments]:
                    self.run(name, *arguments)
                case ["exec", "-T", "postgres", *words]:
                    self._in_postgres(" ".join(words))
                case _:
                    raise NotImplementedError(line)

    def _in_postgres(self, line):
        ((version,),) = self._sql("SHOW server_version_num")
        environment = {
            "PATH": str(postgres.binaries_for(int(version) // 10_000)),
            "PGHOST": self._postgres.hostname,
            "PGPORT": str(self._postgres.port),
            "PGPASSWORD": self._postgres_password(),
        }
        line = re.sub(r"kernelfeed(?!\.)", self._role, line)
        subprocess.run(line, shell=True, env=environment, check=True)

    def _postgres_password(self):
        file = self.services["postgres"]["environment"]["POSTGRES_PASSWORD_FILE"]
        return self.read("postgres", file)

    def _run(self, name, command):
        environment = self._environment(name)
        return subprocess.run(command, env=environment, capture_output=True, text=True)

    def _command(self, name, arguments=()):
        service = self.services[name]
        words = [self._translate(name, word) for word in arguments or service["command"]]
        if name == "redis":
            where = ["--bind", "127.0.0.1", "--port", str(self.redis_port), "--dir", "data"]
            return [redis.server_program(), *words[1:], *where]
        (program,) = read_image(service)["entrypoint"]
        return [*_PROGRAMS[program], *words]

    def _environment(self, name):
        service = self.services[name]
        given = read_image(service)["environment"] if "build" in service else {}
        given |= self._variables if "env_file" in service else {}
        given |= service.get("environment", {})
        inherited = {key: os.environ[key] for key in _INHERITED if key in os.environ}
        translated = {key: self._translate(name, value) for key, value in given.items()}
        return inherited | {"HOME": str(self._root(name))} | translated

    def _translate(self, name, text):
        for theirs, ours in self._names.items():
            text = text.replace(theirs, ours)
        text = re.sub(r"(^|=)/secrets\b", rf"\1{self._root(name)}/secrets", text)
        return (self._ports | {"9464": str(self.probe_ports[name])}).get(text, text)

    def _root(self, name):
        root = self._folder / "containers" / name
        if not root.exists():
            root.mkdir(parents=True)
            for mount in self.services[name].get("volumes", ()):
                source, target, *_ = mount.split(":")
                volume, link = self._folder / "volumes" / source, root / target.lstrip("/")
                volume.mkdir(parents=True, exist_ok=True)
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(volume)
        return root

    def _sql(self, statement):
        async def ask():
            connection = await asyncpg.connect(self._servers.postgres_url)
            try:
                return await connection.fetch(statement)
            finally:
                await connection.close()

        return asyncio.run(ask())
