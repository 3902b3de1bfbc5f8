from hypothesis import given
from hypothesis import strategies as st

from kernelfeed.models.events import EventType
from kernelfeed.reruns.lifecycle import (
    Cancelled,
    HandedBack,
    Life,
    Lost,
    Measured,
    Published,
    Started,
    after,
    announcement,
)

attempts = st.integers(0, 5)
happenings = st.one_of(
    st.sampled_from([Started(), Started(), Started(), Published(), Cancelled()]),
    *(st.builds(kind, attempts) for kind in (HandedBack, Lost, Measured)),
)
histories = st.lists(happenings, max_size=40)


def live(history, life=None):
    life, events = life or Life(), []
    for happening in history:
        before, life = life, after(life, happening)
        events.append(announcement(before, life))
    return life, [event for event in events if event]


@given(histories)
def test_whatever_has_happened_it_can_still_end_and_ends_once(history):
    life, events = live(history)
    closing = [Started(), Measured(life.attempts), Measured(life.attempts + 1), Published()]
    life, more = live([*closing, *history], life)
    events += more
    assert life.state in ("finished", "failed", "cancelled")
    assert events == [EventType.RERUN_STARTED] * life.attempts + [EventType.RERUN_FINISHED]


@given(histories, happenings)
def test_a_repeated_message_changes_nothing(history, happening):
    once = after(live(history)[0], happening)
    assert after(once, happening) == once


@given(histories, st.sampled_from([HandedBack, Lost, Measured]), attempts)
def test_only_the_present_attempt_is_heard(history, kind, attempt):
    life = live(history)[0]
    assert attempt == life.attempts or after(life, kind(attempt)) == life


def test_three_losses_fail_it_but_handing_back_never_does():
    def tried(kind, times):
        return live([step for n in range(1, times + 1) for step in (Started(), kind(n))])[0].state

    assert [tried(Lost, 2), tried(Lost, 3), tried(HandedBack, 9)] == ["queued", "failed", "queued"]


def test_once_measured_it_can_only_finish():
    life, _ = live([Started(), Measured(1), Cancelled(), Lost(1), HandedBack(1), Published()])
    assert life == Life("finished", attempts=1, measured=True)
