"""Every service, at the most talkative log level, through success and failure."""

import asyncio
import json
import os
import sys
from urllib.parse import urlsplit

import pytest

from kernelfeed.infra.encryption import Encryption, new_key
from kernelfeed.infra.settings import Settings
from kernelfeed_cli.embedded.processes import Process, stop
from kernelfeed_worker.key import ensure_key
from tests.secrecy.planting import leaks, new_secret
from tests.support.commands import kernelfeed
from tests.support.imports import manifests
from tests.support.leaderboard import Reply
from tests.support.receiver import HANG_UP
from tests.support.reruns import bundle_json, register
from tests.support.sol import row
from tests.support.telemetry import taking_posts
from tests.support.waiting import until

# One process for all, which spares six start-ups. Each is set up as `kernelfeed serve` does it.
ALL_SERVICES = """
import asyncio, importlib
from kernelfeed.infra.settings import Settings
from kernelfeed.infra.telemetry.logs import configure_logs
from kernelfeed.infra.telemetry.tracing import configure_tracing
from kernelfeed_cli.serving import SERVICES, until_signal
configure_logs("all", Settings.load())
configure_tracing("all")
async def run():
    apps = [importlib.import_module(f"kernelfeed_{name}.app") for name in SERVICES]
    await asyncio.gather(*(app.run() for app in apps))
asyncio.run(until_signal(run()))
"""


def as_planted(url, password):
    parts = urlsplit(url)
    return parts._replace(netloc=f"planted:{password}@{parts.netloc.rpartition('@')[2]}").geturl()


@pytest.fixture
async def planted(stopped_system, settings, monkeypatch, tmp_path, leaderboard):
    """The secrets by name. The servers know a user by each password, as whom all connect."""
    names = ("Postgres", "Redis", "source's token", "webhook's URL", "imported URL", "wrong")
    made = {name: new_secret() for name in names}
    pool, redis = stopped_system.database.pool, stopped_system.bus.redis
    await pool.execute(f"CREATE ROLE planted LOGIN SUPERUSER PASSWORD '{made['Postgres']}'")
    await redis.execute_command("ACL SETUSER planted on ~* &* +@all", f">{made['Redis']}")
    await register(stopped_system.database, "r", "o", ensure_key(tmp_path / "key"))
    # The PEM's first 22 characters are the same in every key.
    made["runner's key"] = (tmp_path / "key").read_text().splitlines()[1][22:]
    made["API key"] = (await stopped_system.key())["Authorization"].split()[1]
    made["encryption key"] = new_key()
    leaderboard.list_token = made["source's token"]
    for name, value in {
        "DATABASE_URL": as_planted(settings.require_database_url(), made["Postgres"]),
        "REDIS_URL": as_planted(settings.require_redis_url(), made["Redis"]),
        "API_KEY": made["API key"],
        "ENCRYPTION_KEY": made["encryption key"],
        "RUNNER_KEY_FILE": tmp_path / "key",
        "SOURCES": "sol-execbench",
        "SOL_URL": leaderboard.url,
        "SOL_TOKEN": leaderboard.list_token,
        "WEBHOOK_ALLOW": "127.0.0.1",
        "LOG_LEVEL": "debug",
        "DEVICE": "cpu",
    }.items():
        monkeypatch.setenv(f"KERNELFEED_{name}", str(value))
    yield made
    await pool.execute("DROP OWNED BY planted; DROP ROLE planted")
    await redis.execute_command("ACL DELUSER planted")


@pytest.fixture
def spans(monkeypatch):
    with taking_posts() as (url, posts):
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", url)
        monkeypatch.setenv("OTEL_BSP_SCHEDULE_DELAY", "100")
        yield posts


@pytest.fixture
async def services(planted, spans, stopped_system, bubblewrap, tmp_path):
    process = Process("all", [sys.executable, "-c", ALL_SERVICES], tmp_path / "log", os.environ)
    process.spawn()
    try:
        await until(stopped_system.answers)
        yield process
    finally:
        await stop([process])


async def use_the_api(system, planted, webhook_urls):
    """Gives every answer but those that show a key's owner its own webhooks."""
    http, key = system.http, {"Authorization": f"Bearer {planted['API key']}"}
    for url in webhook_urls:
        made = (
            await http.post("/subscriptions", json={"url": url, "after": 0}, headers=key)
        ).json()
        path = f"/subscriptions/{made['id']}"
        rotated = (await http.post(f"{path}/rotate-secret", headers=key)).json()
        planted |= {f"old secret {path}": made["secret"], f"secret {path}": rotated["secret"]}
    wrong, sign_in = f"kf_{planted['wrong']}", f"{system.url}/sign-in"
    form = {"Sec-Fetch-Site": "same-origin"}
    answers = [
        await http.post("/reruns", json={"bundle": bundle_json()}, headers=key),
        await http.post("/reruns", json={}, headers={"Authorization": f"Bearer {wrong}"}),
        await http.post("/reruns", json={"run": planted["API key"]}, headers=key),
        await http.post("/subscriptions", json={"url": f"x{url}"}, headers=key),
        await http.post("/subscriptions", json={"url": url, "format": url}, headers=key),
        await http.post("/subscriptions", json=[url], headers=key),
        await http.post(sign_in, data={"key": wrong}, headers=form),
        await http.post(sign_in, data={"key": planted["API key"]}, headers=form),
    ]
    assert [a.status_code for a in answers] == [202, 401, 404, 422, 422, 422, 403, 303]
    return [answer.text for answer in answers]


async def use_the_command(planted, leaderboard, tmp_path):
    secret, address = planted["imported URL"], leaderboard.url.split("/")[2]
    lines = [*map(json.dumps, manifests(100)), '{"definition": broken']
    leaderboard.override("/results", Reply("\n".join(lines).encode()))
    urls = [f"http://me:{secret}@{address}/{name}?token={secret}" for name in ("results", "gone")]
    wrong = {
        name: as_planted(os.environ[name], planted["wrong"])
        for name in ("KERNELFEED_DATABASE_URL", "KERNELFEED_REDIS_URL")
    }
    done = await asyncio.gather(
        kernelfeed("import", *urls, "--wait", expect=1),
        kernelfeed("keys", "list", env=wrong, expect=1),
        kernelfeed("serve", "scraper", env=wrong, expect=2),
        kernelfeed("runners", "keygen", tmp_path / "key"),
    )
    return [each.out + each.err for each in done]


async def all_rows(pool):
    """Events, dead letters, deliveries, reruns and the rest. Bytes are searched as they are."""
    names = await pool.fetch("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    found = {n: await pool.fetch(f"SELECT * FROM {n}") for (n,) in names}
    return {f"the table {n}": str([*map(tuple, rows)]) for n, rows in found.items() if rows}


async def test_no_secret_reaches_a_log_a_trace_an_error_or_an_export(
    leaderboard, receiver, refusing_port, planted, spans, services, stopped_system, tmp_path
):
    system, token = stopped_system, planted["webhook's URL"]
    pool, log = system.database.pool, services.log_file
    receiver.answer(f"failing/{token}", 500, HANG_UP, (302, {"Location": f"/{token}"}), 410)
    hooks = [f"{receiver.url}/{name}/{token}?token={token}" for name in ("working", "failing")]
    hooks.append(f"http://me:{token}@127.0.0.1:{refusing_port}/{token}")
    answers = await use_the_api(system, planted, hooks)
    leaderboard.show(row(1, 0.1), row(2, "malformed"))
    leaderboard.show(kernel=2)
    leaderboard.override("kernel_id=2", Reply(b"{}", cut_off=True))
    await system.bus.redis.delete("kernelfeed:scraper:resting:sol-execbench")
    printed = await use_the_command(planted, leaderboard, tmp_path)
    await until(lambda: system.events("run.published"))
    await until(lambda: system.items("/reruns", state="finished"))
    await until(lambda: system.runs(source="sol-execbench"))
    await receiver.got(4, f"failing/{token}")
    await system.idle()
    await kernelfeed("export", tmp_path / "export.jsonl")
    for path in ("/metrics", "/status", "/api/v1/status", "/api/v1/events.atom"):
        answers.append((await system.http.get(system.url + path)).raise_for_status().text)

    # The password is changed under the running services.
    await pool.execute("ALTER ROLE planted PASSWORD NULL")
    await pool.execute(
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'planted'"
    )
    answers.append((await system.http.get("/runs")).text)
    await until(lambda: "password authentication failed" in log.read_text())
    await stop([services])

    tables = await all_rows(pool)
    assert {f"the table {n}" for n in ("events", "dead_letters", "signed_results")} <= {*tables}
    assert "the table subscriptions" in tables
    places = tables | {
        "the log": log.read_bytes(),
        "spans": b"".join(body for _, body in spans),
        "the api's answers": "".join(answers),
        "the command's output": "".join(printed),
        "the export": (tmp_path / "export.jsonl").read_bytes(),
    }
    assert not leaks(planted, places)

    # The same search finds the secrets once they are decrypted.
    rows = await pool.fetch("SELECT url, secret, old_secret FROM subscriptions")
    kept = str([Encryption(Settings()).decrypt(token) for row in rows for token in row])
    assert {name for name, _ in leaks(planted, {"kept": kept})} == {
        name for name in planted if "secret" in name or name == "webhook's URL"
    }
