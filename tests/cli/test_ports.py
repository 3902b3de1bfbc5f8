import itertools
import secrets

from kernelfeed_cli.embedded.processes import free_port, is_free


def test_a_port_is_not_given_out_again_before_its_server_has_started(monkeypatch):
    start, ports = secrets.randbelow(20_000), []
    for _ in range(2):
        draws = itertools.count(start)
        monkeypatch.setattr(secrets, "randbelow", lambda _, draws=draws: next(draws))
        ports.append(free_port())
    assert ports[0] != ports[1]
    assert all(map(is_free, ports))
