import asyncio
from contextlib import AsyncExitStack, closing

import pytest

from kernelfeed.catalog.reads.comparisons import MAX_RUNS
from kernelfeed.catalog.search.question import MAX_QUESTION
from kernelfeed.catalog.search.resolver import MAX_GROUPS
from kernelfeed.events.subscriptions import MAX_PER_KEY
from kernelfeed.infra.cursors import MAX_LIMIT
from kernelfeed.models.community import MAX_BODY, MAX_NAME, AttestationRequest
from kernelfeed.models.events import EventFilter
from kernelfeed.models.keys import DEFAULT_RATE_LIMIT
from kernelfeed.models.reruns import RerunRequest
from kernelfeed.models.subscriptions import RotationRequest, SubscriptionRequest
from kernelfeed.reruns.requests import MAX_REQUEST_BYTES
from kernelfeed_api.pages.visitors import MAX_FORM_BYTES
from kernelfeed_api.request_limits import (
    MAX_BODY_BYTES,
    MAX_HEAD_BYTES,
    MAX_PARAMETERS,
    MAX_URL_BYTES,
)
from tests.limits.trials import bound
from tests.support.events import restart
from tests.support.reruns import bundle_json
from tests.support.sol import row

JSON = {"Content-Type": "application/json"}


@pytest.fixture
async def api(stopped_system, monkeypatch):
    """With an admin's key. No notifier runs, so no webhook is sent anything."""
    monkeypatch.setenv("KERNELFEED_WEBHOOK_ALLOW", "127.0.0.1")
    await stopped_system.start("api")
    stopped_system.http.headers.update(await stopped_system.key(rate_limit=10_000))
    return stopped_system.http


@pytest.fixture
async def runs(api, stopped_system, leaderboard):
    await stopped_system.start("normalizer", "ranker", "notifier")
    leaderboard.show(*(row(n, 0.1) for n in range(MAX_RUNS)))
    await stopped_system.scrape(leaderboard)
    await stopped_system.stop("normalizer", "ranker", "notifier")
    return [run["id"] for run in await stopped_system.runs()]


@pytest.fixture
def hook(refusing_port):
    return {"url": f"http://127.0.0.1:{refusing_port}/"}


async def holds(send, most, status, said, far=10):
    """It takes `most`, and refuses one more and far more in words that hold `said`."""
    taken = await send(most)
    assert taken.is_success, taken.text
    for size in (most + 1, most * far):
        refused = await send(size)
        assert (refused.status_code, said in refused.text) == (status, True), refused.text


async def test_the_size_of_headers(api):
    assert (await api.get("/runs", headers={"A": "a" * (MAX_HEAD_BYTES - 1000)})).is_success
    _, writer = await asyncio.open_connection(api.base_url.host, api.base_url.port)

    async def send_a_header_of_100_mb():
        writer.write(b"GET /healthz HTTP/1.1\r\nA: ")
        for _ in range(100):
            writer.write(b"a" * 1_000_000)
            await writer.drain()

    with closing(writer), pytest.raises(ConnectionError):
        await send_a_header_of_100_mb()
    assert (await api.get("/runs")).is_success


async def test_the_size_of_a_url(api):
    def of_length(size):
        return api.get("/operations?q=" + "x" * (size - len("/api/v1/operationsq=")))

    await holds(of_length, MAX_URL_BYTES, 414, f"at most {MAX_URL_BYTES:,} bytes", far=3)
    await holds(
        lambda n: api.get("/runs", params={"q": ["x"] * n}), MAX_PARAMETERS, 414, "200 parameters"
    )


async def test_every_filter_fits_in_a_url_and_in_a_body(api, hook, database):
    await database.pool.execute("INSERT INTO sources VALUES ($1), ($2)", "x" * 100, "🙂" * 200)
    await holds(lambda n: api.get("/find", params={"q": "a" * n}), MAX_QUESTION, 422, "q")
    await holds(lambda n: api.get("/find", params={"q": "a", "limit": n}), MAX_GROUPS, 422, "limit")
    most = bound(EventFilter, "author", "maxItems")
    names = ("source", "operation", "gpu", "author", "dethroned")
    wanted = {name: ["x" * 100] * most for name in names}
    wanted |= {"type": ["run.published"] * most, "evidence": ["verified"] * most}
    assert (await api.get("/events", params=wanted)).is_success
    wanted |= {name: ["🙂" * 200] * most for name in names}
    assert (await api.post("/subscriptions", json=hook | {"filter": wanted})).is_success


async def test_the_size_of_a_body(api, hook):
    async def in_pieces(start, size):
        yield start
        for sent in range(len(start), size, 1 << 20):
            yield b" " * min(1 << 20, size - sent)

    for path, fields, most in (
        ("/subscriptions", hook, MAX_BODY_BYTES),
        ("/reruns", {"bundle": bundle_json()}, MAX_REQUEST_BYTES),
    ):
        start = api.build_request("POST", path, json=fields).content

        def send(size, path=path, start=start):
            return api.post(path, content=in_pieces(start, size), headers=JSON)

        await holds(send, most, 413, f"at most {most:,} bytes", far=5)
    for odd in (b"[" * MAX_BODY_BYTES, b'{"after": %s}' % (b"9" * 100_000)):
        assert (await api.post("/subscriptions", content=odd, headers=JSON)).is_client_error
    assert len((await api.get("/subscriptions")).json()["items"]) == 1


async def test_lists_and_filters(api, runs):
    await holds(lambda n: api.get("/runs", params={"limit": n}), MAX_LIMIT, 422, "limit")
    await holds(
        lambda n: api.get("/compare", params={"run": (runs * 10)[:n]}), MAX_RUNS, 422, "2 to 10"
    )
    most = bound(EventFilter, "author", "maxItems")
    await holds(lambda n: api.get("/events", params={"author": ["a"] * n}), most, 422, "author")
    most = bound(EventFilter, "author", "items")["maxLength"]
    await holds(lambda n: api.get("/events", params={"author": "a" * n}), most, 422, "author")


async def test_the_lengths_of_fields(api, runs, hook):
    notes, reports = f"/runs/{runs[0]}/attestations", f"/runs/{runs[0]}/reports"
    note, rerun = {"body": "x"}, {"bundle": bundle_json()}
    link = note | {"evidenceUrl": "https://example.org/"}
    for path, fields, name, most in (
        (notes, note, "body", MAX_BODY),
        (reports, note, "body", MAX_BODY),
        (notes, note, "author", MAX_NAME),
        (notes, note, "hardware", MAX_NAME),
        (reports, note, "contact", MAX_NAME),
        (notes, link, "evidenceUrl", bound(AttestationRequest, "evidence_url", "maxLength")),
        ("/subscriptions", hook, "url", bound(SubscriptionRequest, "url", "maxLength")),
        ("/subscriptions", hook, "description", 200),
        ("/reruns", rerun, "id", bound(RerunRequest, "id", "maxLength")),
        ("/reruns", rerun, "hardware", bound(RerunRequest, "hardware", "maxLength")),
    ):

        def send(size, path=path, fields=fields, name=name):
            return api.post(path, json=fields | {name: fields.get(name, "").ljust(size, "x")})

        await holds(send, most, 422, name)

    def keyed(size):
        return api.post("/reruns", json=rerun, headers={"Idempotency-Key": "k" * size})

    await holds(keyed, bound(RerunRequest, "id", "maxLength"), 422, "idempotency-key")


async def test_the_size_of_a_form(api, runs, stopped_system):
    def send(size):
        url, form = f"{stopped_system.url}/runs/{runs[0]}/report", b"body=x".ljust(size, b"&")
        headers = {"Sec-Fetch-Site": "same-origin"}
        return api.post(url, content=form, headers=headers, follow_redirects=True)

    await holds(send, MAX_FORM_BYTES, 413, "is at most", far=100)


async def test_webhooks_of_a_key(api, hook):
    def create(count):
        return asyncio.gather(*(api.post("/subscriptions", json=hook) for _ in range(count)))

    made = [await api.post("/subscriptions", json=hook) for _ in range(MAX_PER_KEY - 1)]
    codes = [answer.json().get("code") for answer in await create(20)]
    assert (codes.count(None), codes.count("TOO_MANY_SUBSCRIPTIONS")) == (1, 19)

    def rotate(seconds):
        path = f"/subscriptions/{made[0].json()['id']}/rotate-secret"
        return api.post(path, json={"overlapSeconds": seconds})

    await holds(rotate, bound(RotationRequest, "overlap_seconds", "maximum"), 422, "overlapSeconds")


async def test_writes_of_a_key(api, stopped_system):
    key = await stopped_system.key("rerun")
    answers = [
        await api.delete("/reruns/none", headers=key) for _ in range(DEFAULT_RATE_LIMIT + 30)
    ]
    statuses = [answer.status_code for answer in answers]
    assert statuses[: DEFAULT_RATE_LIMIT + 1] == [404] * DEFAULT_RATE_LIMIT + [429]
    assert 0 < int(answers[DEFAULT_RATE_LIMIT].headers["Retry-After"]) <= 60


async def test_streams_that_arrive_together_do_not_all_get_in(stopped_system, monkeypatch):
    await restart(stopped_system, monkeypatch, max_streams=5)
    async with AsyncExitStack() as stack:
        opening = (stopped_system.http.stream("GET", "/events/stream") for _ in range(40))
        answers = await asyncio.gather(*map(stack.enter_async_context, opening))
        assert sorted(answer.status_code for answer in answers) == [200] * 5 + [503] * 35
