from hypothesis import given
from hypothesis import strategies as st

from kernelfeed.models.events import EventType
from kernelfeed.reruns.lifecycle import (
    Cancelled,
    HandedBack,
    Lost,
    Measured,
    Published,
    Started,
    Status,
    after,
    announcement,
)

attempts = st.integers(0, 5)
happenings = st.one_of(
    st.sampled_from([Started(), Started(), Started(), Published(), Cancelled()]),
    *(st.builds(kind, attempts) for kind in (HandedBack, Lost, Measured)),
)
histories = st.lists(happenings, max_size=40)


def live(history, status=None):
    status, events = status or Status(), []
    for transition in history:
        before, status = status, after(status, transition)
        events.append(announcement(before, status))
    return status, [event for event in events if event]


@given(histories)
def test_whatever_has_happened_it_can_still_end_and_ends_once(history):
    status, events = live(history)
    closing = [Started(), Measured(status.attempts), Measured(status.attempts + 1), Published()]
    status, more = live([*closing, *history], status)
    events += more
    assert status.state in ("finished", "failed", "cancelled")
    assert events == [EventType.RERUN_STARTED] * status.attempts + [EventType.RERUN_FINISHED]


@given(histories, happenings)
def test_a_repeated_message_changes_nothing(history, transition):
    once = after(live(history)[0], transition)
    assert after(once, transition) == once


@given(histories, st.sampled_from([HandedBack, Lost, Measured]), attempts)
def test_only_the_present_attempt_is_heard(history, kind, attempt):
    status = live(history)[0]
    assert attempt == status.attempts or after(status, kind(attempt)) == status


def test_three_losses_fail_it_but_handing_back_never_does():
    def tried(kind, times):
        return live([step for n in range(1, times + 1) for step in (Started(), kind(n))])[0].state

    assert [tried(Lost, 2), tried(Lost, 3), tried(HandedBack, 9)] == ["queued", "failed", "queued"]


def test_once_measured_it_can_only_finish():
    status, _ = live([Started(), Measured(1), Cancelled(), Lost(1), HandedBack(1), Published()])
    assert status == Status("finished", attempts=1, measured=True)
