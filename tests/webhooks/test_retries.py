from kernelfeed_notifier.settings import NotifierSettings
from kernelfeed_notifier.webhooks.retries import Answer, endpoint_pause, retry_wait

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


def test_an_overloaded_endpoint_gets_a_rest_at_once():
    pauses = [endpoint_pause(1, Answer(status, "It failed.")) for status in (429, 500, 502, 504)]
    assert pauses == [1, 0, 1, 1]
