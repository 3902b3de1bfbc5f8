import pytest

from kernelfeed.events.restores import restored_event
from kernelfeed.events.sentences import MAX_SENTENCE, tell
from kernelfeed.models.events import EventType
from tests.support.events import happened, leader_changed, published, run

WHERE = "rmsnorm (NVIDIA B200)"
RERUN = {"id": "7", "operation": "rope", "author": "bo", "hardware": None, "state": "queued"}
TOLD = [
    (published(rank=None, primary=None), f"ada published a run on {WHERE}: unranked."),
    (
        happened("run.retracted", run=run(), reason="It\nvanished."),
        f"ada's run of {WHERE} was retracted: It vanished.",
    ),
    (happened("run.superseded", run=run(), reason=None), f"ada's run of {WHERE} was superseded."),
    (happened("run.reinstated", run=run()), f"ada's run of {WHERE} was reinstated."),
    (
        happened("run.verified", run=run(evidence="replicated"), rerun=RERUN),
        f"ada's run of {WHERE} is now replicated, at 25.8 µs.",
    ),
    (
        happened("run.audit_failed", run=run(), rerun=RERUN, reason="It failed the audit: Row 9."),
        f"ada's run of {WHERE} fails the audit: Row 9.",
    ),
    (leader_changed(run(), None), f"ada is the first to lead {WHERE} with 25.8 µs."),
    (
        leader_changed(run(value=500), run(value=1000), 0.5),
        f"ada still leads {WHERE} with 500 ns, 50.0% better than 1.00 µs.",
    ),
    (
        leader_changed(run("bo"), run(value=1), -9.0, "retraction"),
        f"bo took first place from ada on {WHERE} with 25.8 µs after a retraction.",
    ),
    (
        leader_changed(None, run(), cause="supersession"),
        f"ada lost first place on {WHERE} after a correction.",
    ),
    (
        happened("run.retracted", run=run(rank=None, ineligible=["DISPUTED"]), reason="Wrong."),
        f"ada's run of {WHERE} was disputed: Wrong.",
    ),
    (
        leader_changed(None, run(rank=None, ineligible=["DISPUTED"]), cause="retraction"),
        f"ada lost first place on {WHERE} after the leader was disputed.",
    ),
    (happened("rerun.queued", rerun=RERUN), "A rerun of rope by bo was queued."),
    (
        happened("rerun.started", rerun=RERUN | {"hardware": "NVIDIA H100"}),
        "A rerun of rope by bo on NVIDIA H100 started.",
    ),
    (
        happened("rerun.finished", rerun=RERUN | {"verdict": "confirmed", "measuredNs": 2320}),
        "A rerun of rope by bo finished: confirmed at 2.32 µs.",
    ),
    (
        happened("rerun.finished", rerun=RERUN | {"state": "cancelled"}),
        "A rerun of rope by bo was cancelled.",
    ),
    (
        happened(
            "rerun.rejected", rerun={"id": "7", "state": "rejected", "reason": "No such run."}
        ),
        "A rerun was rejected: No such run.",
    ),
    (
        happened("source.failing", source="s", reason="HTTP 500"),
        "The source s is failing: HTTP 500.",
    ),
    (
        happened("source.backfilled", source="s", runs=3530),
        "The catalog took in 3,530 earlier runs from s.",
    ),
    (happened("source.recovered", source="s", reason="HTTP 500"), "The source s has recovered."),
    (restored_event(318), "The catalog was restored from a backup that ends at event 318."),
]


@pytest.mark.parametrize(("event", "sentence"), TOLD, ids=[event["type"] for event, _ in TOLD])
def test_an_event_reads_as_a_sentence(event, sentence):
    assert tell(event, "http://feed.example/").sentence == sentence


def test_every_type_is_told():
    assert {event["type"] for event, _ in TOLD} == set(EventType)


def test_long_names_are_cut_and_cannot_drive_a_terminal():
    long = run("\x1b" * 9999, operation="o" * 9999, gpu="g" * 9999)
    sentence = tell(leader_changed(long, long | {"author": "b" * 9999}, 0.5), "").sentence
    assert len(sentence) < MAX_SENTENCE
    assert sentence.isprintable()
