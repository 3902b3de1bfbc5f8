"""Generated secrets, and what each Redis user may do. `containers/` shows the services at work."""

import stat
from contextlib import suppress
from urllib.parse import urlsplit

import pytest
import redis

from kernelfeed.errors import KernelfeedError
from kernelfeed_cli.deployment.redis_users import USERS
from kernelfeed_cli.deployment.secret_files import write_secrets
from kernelfeed_cli.embedded.processes import Process, free_port
from kernelfeed_cli.embedded.redis import server_program
from tests.support.waiting import wait_for

SERVERS = ("rediss://cache:6380/2", "postgresql://owner@sql/catalog?sslmode=require")
EVERYONE = set(USERS)
# A command, and all who may send it.
RIGHTS = [
    ("PING", EVERYONE),
    ("XADD kernelfeed:raw * json {}", {"services", "scraper"}),
    ("XLEN kernelfeed:raw", {"services", "scraper", "autoscaler"}),
    ("XRANGE kernelfeed:raw - +", {"services"}),
    ("XREADGROUP GROUP g c STREAMS kernelfeed:scrape-requests >", {"services", "scraper"}),
    ("HSET kernelfeed:scraper:seen:x a b", {"services", "scraper"}),
    ("HVALS kernelfeed:scraper:seen:x", {"services", "scraper"}),
    ("EVAL return(redis.call('XLEN','kernelfeed:events')) 0", {"services"}),
    ("XADD kernelfeed:jobs:b200 * json {}", {"services"}),
    ("XREADGROUP GROUP workers w STREAMS kernelfeed:jobs:b200 >", {"services", "worker"}),
    ("XLEN kernelfeed:jobs:b200", {"services", "autoscaler"}),
    ("XADD kernelfeed:results * json {}", {"services", "worker"}),
    ("XREADGROUP GROUP scheduler s STREAMS kernelfeed:results >", {"services"}),
    ("XTRIM kernelfeed:results MAXLEN 0", {"services"}),
    ("XADD kernelfeed:restored-results * json {}", {"services"}),
    ("SET kernelfeed:worker:state:w {}", {"services", "worker"}),
    ("RPUSH kernelfeed:worker:orders:l {}", {"services"}),
    ("ZADD kernelfeed:alive:worker 1 w", {"services", "worker"}),
    ("ZADD kernelfeed:alive:ranker 1 r", {"services"}),
    ("XADD kernelfeed:rerun-requests * json {}", {"services", "requester"}),
    ("XRANGE kernelfeed:rerun-requests - +", {"services"}),
    ("XREAD STREAMS kernelfeed:events 0", {"services", "subscriber", "requester"}),
    ("XGROUP CREATE kernelfeed:events mine 0 MKSTREAM", {"services", "subscriber"}),
    ("XADD kernelfeed:events * json {}", {"services"}),
    ("XTRIM kernelfeed:events MAXLEN 0", {"services"}),
    ("DEL kernelfeed:events", {"services"}),
    ("DEL kernelfeed:rate:key:1", {"services"}),
    ("GET another-program", set()),
    ("KEYS *", set()),
    ("FLUSHALL", set()),
    ("CONFIG GET dir", set()),
    ("ACL LIST", set()),
    ("CLIENT LIST", set()),
    ("PUBLISH channel text", set()),
]


def contents(folder):
    files = (file for file in folder.rglob("*") if file.is_file())
    return {str(file.relative_to(folder)): file.read_text() for file in files}


def test_secrets_are_random_private_and_kept(tmp_path):
    for name in "ab":
        write_secrets(tmp_path / name, *SERVERS)
    first, other = contents(tmp_path / "a"), contents(tmp_path / "b")
    assert [name for name in first if first[name] == other[name]] == ["autoscaler/username"]
    password = first["postgres/password"]
    assert first["setup/owner-database-url"] == SERVERS[1].replace("@", f":{password}@")
    assert urlsplit(first["services/database-url"]).username == "owner_services"
    assert urlsplit(first["worker/redis-url"]).password not in first["redis/users.acl"]
    for private in ("", "services/database-url", "worker/runner-key", "encryption/encryption-key"):
        assert stat.S_IMODE((tmp_path / "a" / private).stat().st_mode) & 0o077 == 0

    (tmp_path / "a/worker/redis-url").unlink()
    write_secrets(tmp_path / "a", *SERVERS)
    changed = {name for name, text in contents(tmp_path / "a").items() if text != first[name]}
    assert changed == {"worker/redis-url", "redis/users.acl"}


def test_services_that_held_the_owners_password_get_one_of_their_own(tmp_path):
    (tmp_path / "services").mkdir()
    (tmp_path / "postgres").mkdir()
    (tmp_path / "postgres/password").write_text("p@ss/word\n")
    (tmp_path / "services/database-url").write_text("postgresql://owner:p%40ss%2Fword@sql/catalog")
    write_secrets(tmp_path, *SERVERS)
    holders = {name for name, text in contents(tmp_path).items() if ":p%40ss%2Fword@" in text}
    assert holders == {"setup/owner-database-url"}


@pytest.mark.parametrize(
    "url", ["cache:6379", "redis://", "redis://u:word@cache", "redis://c:port"]
)
def test_a_wrong_url_is_refused_before_anything_is_written(tmp_path, url):
    with pytest.raises(KernelfeedError, match="--redis: expected"):
        write_secrets(tmp_path / "secrets", url, None)
    assert not (tmp_path / "secrets").exists()


class Server:
    """Redis, with the users that `kernelfeed secrets` makes."""

    def __init__(self, folder):
        self._folder, self.port = folder, free_port()
        write_secrets(folder, f"redis://127.0.0.1:{self.port}", None)
        command = [server_program(), "--bind", "127.0.0.1", "--port", str(self.port)]
        command += ["--dir", folder, "--aclfile", folder / "redis/users.acl", "--appendonly", "yes"]
        self._process = Process("redis", command, folder / "log")

    def start(self):
        self._process.spawn()
        wait_for(self._answers)

    def stop(self):
        self._process.child.terminate()
        self._process.child.wait()

    def client_of(self, user):
        if user == "autoscaler":
            password = (self._folder / "autoscaler/password").read_text()
            return redis.Redis("127.0.0.1", self.port, username=user, password=password)
        file = f"operator/{user}-" if user in ("subscriber", "requester") else f"{user}/"
        return redis.Redis.from_url((self._folder / f"{file}redis-url").read_text())

    def _answers(self):
        with suppress(redis.ConnectionError), self.client_of("services") as client:
            return client.ping()


@pytest.fixture
def server(tmp_path):
    made = Server(tmp_path)
    made.start()
    yield made
    made.stop()


def is_allowed(client, command):
    try:
        client.execute_command(*command.split())
    except redis.exceptions.NoPermissionError:
        return False
    except redis.ResponseError as error:
        # Any other complaint, such as of a group that is missing, comes after the check.
        return "script" not in str(error)
    return True


@pytest.mark.slow
def test_each_user_may_do_its_job_and_nothing_else(server):
    clients = {user: server.client_of(user) for user in USERS}
    for command, allowed in RIGHTS:
        assert {user for user in USERS if is_allowed(clients[user], command)} == allowed, command
    for stranger in ("", ":guess@", "worker:guess@"):
        with pytest.raises(redis.AuthenticationError):
            redis.Redis.from_url(f"redis://{stranger}127.0.0.1:{server.port}").ping()


@pytest.mark.slow
def test_a_transaction_survives_a_restart_though_the_default_user_is_off(server):
    with server.client_of("services") as client:
        client.pipeline().set("kernelfeed:a", 1).set("kernelfeed:b", 2).execute()
        server.stop()
        server.start()
        assert client.mget("kernelfeed:a", "kernelfeed:b") == [b"1", b"2"]
