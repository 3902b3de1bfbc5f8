from tests.support.events import announce, published
from tests.support.receiver import HANG_UP
from tests.support.telemetry import spans_in, taking_posts
from tests.support.waiting import until


async def test_neither_url_nor_secret_is_exported(stopped_system, receiver, spawn):
    system, url = stopped_system, f"{receiver.url}/t0ken"
    receiver.answer("t0ken", HANG_UP)
    with taking_posts() as (collector, exported):
        env = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": collector,
            "OTEL_BSP_SCHEDULE_DELAY": "50",
            "KERNELFEED_WEBHOOK_ALLOW": "127.0.0.1",
        }
        services = [spawn("serve", name, env=env) for name in ("api", "notifier")]
        await until(system.answers)
        key = await system.key("subscribe")
        for asked in ({"uri": url}, {"url": f"{url} "}, {"url": url}):
            made = await system.http.post("/subscriptions", json=asked, headers=key)
        await announce(system, published())

        def all_arrived():
            names = [span.name for span in spans_in(exported).values()]
            return "webhook" in names and names.count("POST /api/v1/subscriptions") == 3

        await until(all_arrived)
    told = b"".join([body for _, body in exported] + [s.log_file.read_bytes() for s in services])
    assert b"t0ken" not in told
    assert made.json()["secret"].encode() not in told
