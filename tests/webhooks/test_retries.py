from datetime import UTC, datetime

import pytest

from kernelfeed_notifier.settings import NotifierSettings
from kernelfeed_notifier.webhooks.retries import Answer, endpoint_pause, retry_after, retry_wait

FAILED = Answer(500, "It failed.")


def test_retries_follow_the_schedule_with_jitter_and_then_end():
    schedule, minute, hour = NotifierSettings().webhook_retries, 60, 3600
    stated = [5, 5 * minute, 30 * minute, 2 * hour, 5 * hour, 10 * hour, 10 * hour]
    for attempts, least in enumerate(stated, start=1):
        waits = {retry_wait(schedule, attempts, FAILED) for _ in range(20)}
        assert least <= min(waits) < max(waits) <= least * 1.1
    assert retry_wait(schedule, 8, FAILED) is None


def test_an_endpoint_that_keeps_failing_is_tried_twice_a_minute():
    pauses = [endpoint_pause(failures, FAILED) for failures in (1, 9, 10, 12, 15, 10**6)]
    assert pauses == [0, 0, 1, 4, 30, 30]


@pytest.mark.parametrize(
    ("header", "seconds"),
    [
        ("7", 7),
        ("0.25", 0.25),
        ("Fri, 01 May 2026 00:02:00 GMT", 120),
        ("Fri May  1 00:02:00 2026", 120),
        ("999999999", 3600),
        ("inf", 3600),
        *((nonsense, 0) for nonsense in (None, "", "-1", "nan", "soon", "1 Jan 1999 00:00 GMT")),
    ],
)
def test_retry_after_is_a_number_or_a_date(header, seconds):
    assert retry_after(header, datetime(2026, 5, 1, tzinfo=UTC)) == seconds
