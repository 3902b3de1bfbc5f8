from urllib.parse import urlsplit

from tests.containers.compose import engine


def test_the_suites_servers_are_containers_where_an_engine_answers(servers):
    with engine() as client:
        bindings = [bound for each in client.containers.list() for bound in each.ports.values()]
    published = {int(each["HostPort"]) for bound in bindings for each in bound or ()}
    assert {urlsplit(url).port for url in (servers.postgres_url, servers.redis_url)} <= published
