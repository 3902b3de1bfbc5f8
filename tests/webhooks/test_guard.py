"""The guard as a pure function, and against servers on loopback. Nothing else is connected to."""

from ipaddress import ip_network

import pytest

from kernelfeed.errors import InvalidError
from kernelfeed.events.addresses import check_url, format_for, may_connect
from kernelfeed_notifier.settings import NotifierSettings
from kernelfeed_notifier.webhooks.sender import Sender
from tests.support.certificates import self_signed
from tests.support.receiver import receiving

PRIVATE = """
    127.0.0.1 127.8.9.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.0.7 100.64.0.1 192.0.0.9
    198.18.0.1 224.0.0.1 240.0.0.1 255.255.255.255 :: ::1 fe80::1 fe80::1%eth0 fc00::1 fec0::1
    ff02::1 ::ffff:127.0.0.1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::a00:1 64:ff9b:1::1 2002:a00:1::
    2001::1 2130706433 name.example
"""


@pytest.mark.parametrize("address", PRIVATE.split())
def test_what_is_not_a_public_address_is_refused(address):
    assert not may_connect(address, [])


@pytest.mark.parametrize(
    "address", ["8.8.8.8", "2606:4700::1", "::ffff:8.8.8.8", "64:ff9b::808:808"]
)
def test_a_public_address_is_accepted(address):
    assert may_connect(address, [])


def test_the_allowlist_opens_only_what_it_names():
    allowed = [ip_network("10.1.0.0/16")]
    assert may_connect("10.1.2.3", allowed)
    assert may_connect("::ffff:10.1.2.3", allowed)
    assert not may_connect("10.2.0.1", allowed)
    assert not may_connect("::1", allowed)


@pytest.mark.parametrize(
    ("url", "code"),
    [
        *((url, "BAD_URL") for url in ("", "example.com/t0ken", "ftp://example.com/t0ken")),
        *(
            (f"http://{host}/t0ken", "BAD_URL")
            for host in ("", "a:0", "a:99999", "a:b", "[::1", "a..b", "a b", "a\\@b", "a\r\nX: y")
        ),
        *((f"http://{host}/", "BAD_URL") for host in ("2130706433", "0x7f.1", "127.1", "\ud800")),
        *(
            (f"https://{host}/t0ken", "FORBIDDEN_ADDRESS")
            for host in ("127.0.0.1", "[::1]", "LocalHost.", "a.localhost", "b.example@10.0.0.1")
        ),
    ],
)
def test_a_url_that_cannot_work_is_refused_without_being_repeated(url, code):
    with pytest.raises(InvalidError, match=r"^url: ") as refusal:
        check_url(url, [])
    assert refusal.value.code == code
    assert "t0ken" not in str(refusal.value)


@pytest.mark.parametrize(
    ("url", "implied"),
    [
        ("https://hooks.slack.com/services/a/b", "slack"),
        ("https://discord.com/api/webhooks/1/a", "discord"),
        ("https://discord.com.example:8443/?a=b", "cloudevents"),
        ("https://user:password@bücher.example/é", "cloudevents"),
    ],
)
def test_an_ordinary_url_is_accepted_and_implies_a_format(url, implied):
    check_url(url, [])
    assert format_for(url) == implied


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
async def test_the_address_that_is_connected_to_is_checked(receiver, host):
    url = f"{receiver.url}/hook".replace("127.0.0.1", host)
    for allow, status, requests in (([], None, 0), (["127.0.0.1"], 204, 1)):
        async with Sender.open(NotifierSettings(webhook_allow=allow)) as sender:
            answer = await sender.post(url, {}, b"{}", {})
        assert (answer.status, len(receiver.received["hook"])) == (status, requests)
        assert status or "KERNELFEED_WEBHOOK_ALLOW" in answer.error


async def test_a_proxy_variable_is_ignored(receiver, monkeypatch):
    async with receiving() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "")
        async with Sender.open(NotifierSettings(webhook_allow=["127.0.0.1"])) as sender:
            await sender.post(f"{receiver.url}/hook", {}, b"{}", {})
    assert (len(receiver.received), len(proxy.received)) == (1, 0)


async def test_a_certificate_that_nobody_vouches_for_is_refused(tmp_path):
    context = self_signed(tmp_path / "server.pem")
    settings = NotifierSettings(webhook_allow=["127.0.0.1"])
    async with receiving(context) as receiver, Sender.open(settings) as sender:
        answer = await sender.post(f"{receiver.url}/hook", {}, b"{}", {})
    assert "TLS" in answer.error
    assert not receiver.received
