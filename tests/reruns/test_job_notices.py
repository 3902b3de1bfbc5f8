from kernelfeed_scheduler.dispatch import Read, changes

STREAM = {b"1": b"a", b"2": b"b", b"3": b"c"}


def test_a_stream_that_equals_the_queue_is_left_alone():
    assert changes(STREAM, [], {}, [b"a", b"b", b"c"]) == ([], [])


def test_an_urgent_rerun_goes_ahead_of_those_that_wait():
    wanted = [b"a", b"urgent", b"b", b"c"]
    assert changes(STREAM, [], {}, wanted) == ([b"2", b"3"], [b"urgent", b"b", b"c"])


def test_a_notice_stays_while_its_job_runs_and_is_not_made_twice_while_it_is_asked_for():
    reads = [Read(b"1", b"busy", recent=False), Read(b"2", b"asking", recent=True)]
    assert changes(STREAM, reads, {b"busy": b"a"}, [b"b", b"c"]) == ([], [])


def test_a_notice_whose_worker_has_gone_is_made_again_in_its_place():
    reads, wanted = [Read(b"1", b"gone", recent=False)], [b"a", b"b", b"c"]
    assert changes(STREAM, reads, {}, wanted) == ([b"1", b"2", b"3"], wanted)
