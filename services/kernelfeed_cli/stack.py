"""`kernelfeed up`: the servers, the services and the sample, from start to stop."""

import asyncio
import os
import sys
from contextlib import AsyncExitStack
from pathlib import Path

from dotenv import dotenv_values
from pydantic import SecretStr

from kernelfeed import Client
from kernelfeed.errors import ConflictError, KernelfeedError
from kernelfeed.events.restores import change_folder
from kernelfeed.infra.database import Database
from kernelfeed.infra.settings import CONNECTION_FILE, PREFIX, Settings, Variables, data_dir
from kernelfeed.models.reruns import Rerun
from kernelfeed.sources.registry import SOURCES
from kernelfeed.sources.scrapes import live_scrape, sample_scrapes
from kernelfeed.sources.settings import ScraperSettings
from kernelfeed_api.settings import ApiSettings
from kernelfeed_cli import first_start, local_worker, scraping
from kernelfeed_cli.connections import open_bus, open_database
from kernelfeed_cli.deployment.database import as_owner, bring_up_to_date
from kernelfeed_cli.deployment.secret_files import ensure_encryption_key
from kernelfeed_cli.embedded import folder, postgres, redis
from kernelfeed_cli.embedded.processes import Process, Supervisor, free_port, is_free
from kernelfeed_cli.serving import SERVICES
from kernelfeed_cli.views import welcome
from kernelfeed_cli.views.scrapes import report
from kernelfeed_cli.views.terminal import note

_START_TIMEOUT = 120
_POLL = 0.1
_ALWAYS = [service for service in SERVICES if service != "worker"]


class UpSettings(ScraperSettings, ApiSettings):
    pass


class Stack:
    def __init__(
        self, *, port: int | None, sources: list[str], sample: bool, worker: bool, once: bool
    ) -> None:
        self._settings = UpSettings.load(connection_file=False)
        self._sources = list(dict.fromkeys([*sources, *self._settings.sources]))
        for source in self._sources:
            live_scrape(source, self._settings)
        self._port, self._sample, self._worker, self._once = port, sample, worker, once
        self._folder = data_dir()
        # Interrupted, `--once` has not done its job.
        self.exit_code = 1 if once else 0

    async def run(self) -> None:
        async with AsyncExitStack() as stack:
            stack.enter_context(folder.claim(self._folder))
            port = self._choose_port()
            servers = await stack.enter_async_context(Supervisor())
            note(f"Opening the catalog in {self._folder}.")
            await self._start_servers(servers, port)
            async with open_database(as_owner(self._settings), migrated=False) as database:
                await bring_up_to_date(database, self._settings)
                if (self._folder / postgres.NAME).is_dir():
                    await change_folder(database.pool, *folder.restamp(self._folder))
                connection = await self._write_connection_file(database)
                empty = await first_start.has_no_runs(database)
            worker = local_worker.LocalWorker(self._folder, self._log_file("worker"))
            stack.push_async_callback(worker.stop)
            services = await stack.enter_async_context(Supervisor())
            note(f"Starting the services. Their logs are in {self._folder / 'logs'}.")
            for service in _ALWAYS:
                services.start(self._service(service, port))
            if self._worker:
                async with open_database(self._settings) as database:
                    await worker.start(database, self._environment("worker", port))
            client = stack.enter_context(
                Client(self._local_url(port), connection["KERNELFEED_API_KEY"])
            )
            await self._until_ready(client, services)
            for sample in sample_scrapes() if empty and self._sample else ():
                await scraping.ingest(self._settings, sample, wait=True, full=True)
            examples = []
            if await worker.until_ready(client, services) and empty and self._sample:
                examples = await asyncio.to_thread(local_worker.enqueue_examples, client)
            if self._once:
                return await self._drain(client, examples)
            welcome.print_standings(client)
            welcome.print_next_steps(client, self._settings.url, self._folder)
            await local_worker.print_results(client, examples)
            await asyncio.Event().wait()

    def _choose_port(self) -> int:
        host, port = self._settings.host, self._settings.port if self._port is None else self._port
        if port and is_free(port, host):
            return port
        if not port or (self._once and self._port is None):
            return free_port()
        raise ConflictError(
            "PORT_IN_USE", f"Port {port} cannot be used. Choose another with --port."
        )

    def _local_url(self, port: int) -> str:
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self._settings.host, self._settings.host)
        return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"

    async def _start_servers(self, supervisor: Supervisor, port: int) -> None:
        settings = self._settings
        urls: dict[str, str] = {}
        for name, server in (("database_url", postgres), ("redis_url", redis)):
            given, home = getattr(settings, name), self._folder / server.NAME
            # A shell that has sourced connection.env still means the embedded server.
            if given is None or folder.is_own_url(home, given.get_secret_value()):
                urls[name] = await server.start(supervisor, home)
        if owner := urls.get("database_url"):
            urls["owner_database_url"] = owner
            urls["database_url"] = folder.url_as(postgres.SERVICES_ROLE, owner)
        update: dict[str, object] = {name: SecretStr(url) for name, url in urls.items()}
        if not settings.encryption_key:
            key = ensure_encryption_key(self._folder / "encryption.key")
            update["encryption_key"] = SecretStr(key)
        if "url" not in settings.model_fields_set:
            update["url"] = self._local_url(port)
        self._settings = settings.model_copy(update=update)
        async with open_bus(self._settings):
            pass

    async def _write_connection_file(self, database: Database) -> dict[str, str]:
        file = self._folder / CONNECTION_FILE
        saved = dotenv_values(file).get("KERNELFEED_API_KEY")
        secret = await first_start.working_admin_key(database.pool, "up", saved)
        connection = {
            "KERNELFEED_URL": self._settings.url,
            "KERNELFEED_API_KEY": secret,
            "KERNELFEED_DATABASE_URL": self._settings.require_database_url(),
            "KERNELFEED_REDIS_URL": self._settings.require_redis_url(),
            "KERNELFEED_ENCRYPTION_KEY": self._settings.require_encryption_key(),
        }
        if owner := self._settings.owner_database_url:
            connection["KERNELFEED_OWNER_DATABASE_URL"] = owner.get_secret_value()
        folder.write_secret(
            file, "".join(f"{name}={value}\n" for name, value in connection.items())
        )
        return connection

    def _environment(self, service: str, port: int) -> dict[str, str]:
        """This process's variables, with only those credentials that the service needs."""
        settings, has_database = self._settings, service not in ("scraper", "worker")
        owners: list[type[Variables]] = [
            Settings,
            *(source.settings for source in SOURCES if service != "scraper"),
        ]
        withheld = [owner.variable(name) for owner in owners for name in owner.secrets()]
        if not has_database:
            # libpq's variables, which asyncpg reads too.
            withheld.append("PG")
        redis_url = settings.require_redis_url()
        if folder.is_own_url(self._folder / redis.NAME, redis_url):
            redis_url = folder.url_as("services" if has_database else service, redis_url)
        own = {
            "URL": settings.url,
            "PORT": str(port),
            "REDIS_URL": redis_url,
            "SOURCES": "" if self._once else ",".join(self._sources),
            # Where it finds no connection.env, which holds every credential.
            "DATA_DIR": str(self._folder / service),
        }
        if has_database:
            own["DATABASE_URL"] = settings.require_database_url()
        if service in ("api", "notifier"):
            own["ENCRYPTION_KEY"] = settings.require_encryption_key()
        inherited = {
            n: v for n, v in os.environ.items() if not n.upper().startswith(tuple(withheld))
        }
        return inherited | {PREFIX + name: value for name, value in own.items()}

    def _service(self, name: str, port: int) -> Process:
        command = [sys.executable, "-P", "-m", "kernelfeed_cli", "serve", name]
        return Process(name, command, self._log_file(name), self._environment(name, port))

    def _log_file(self, name: str) -> Path:
        return self._folder / "logs" / f"{name}.log"

    async def _until_ready(self, client: Client, services: Supervisor) -> None:
        deadline = asyncio.get_running_loop().time() + _START_TIMEOUT
        waiting_for = "api"
        while asyncio.get_running_loop().time() < deadline:
            services.raise_if_failing()
            try:
                alive = (await asyncio.to_thread(client.status)).services
            except KernelfeedError:
                alive = {"api": 0}
            waiting_for = next((n for n in _ALWAYS if alive.get(n) == 0), "")
            if not waiting_for:
                return
            await asyncio.sleep(_POLL)
        raise KernelfeedError(
            "NOT_READY", f"The {waiting_for} did not start. See {self._log_file(waiting_for)}."
        )

    async def _drain(self, client: Client, examples: list[Rerun]) -> None:
        codes = [0]
        for source in self._sources:
            note(f"Scraping {source}.")
            scrape = live_scrape(source, self._settings)
            outcome = await scraping.ingest(self._settings, scrape, wait=True, exclusive=True)
            codes.append(report(outcome, as_json=False))
        codes.append(0 if await local_worker.print_results(client, examples) else 1)
        while not (await asyncio.to_thread(client.status)).idle:  # noqa: ASYNC110
            await asyncio.sleep(_POLL)
        await asyncio.to_thread(welcome.print_standings, client)
        self.exit_code = max(codes)
