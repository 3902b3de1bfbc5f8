from kernelfeed.display.labels import minute
from kernelfeed.models.status import SourceStatus, Status, WorkerStatus
from kernelfeed.text import counted
from kernelfeed_cli.views.terminal import print_facts, print_table, say


def summary(status: Status) -> str:
    counts = status.counts
    return (
        f"{counted(counts.runs, 'run')} ({counts.ranked_runs:,} ranked) in "
        f"{counted(counts.groups, 'group')}, {counted(counts.operations, 'operation')}, "
        f"{counted(counts.events, 'event')}"
    )


def print_status(status: Status) -> None:
    counts = status.counts
    skipped = ", ".join(f"{count:,} {reason}" for reason, count in counts.skipped.items())
    alive = ", ".join(f"{name} {count or 'DOWN'}" for name, count in status.services.items())
    print_facts(
        [
            *(("fault", fault) for fault in status.faults),
            ("state", _state(status)),
            ("catalog", summary(status)),
            ("skipped", skipped or None),
            ("dead letters", _with_hint(counts.dead_letters, "dead-letters")),
            ("to review", _with_hint(counts.awaiting_review, "review")),
            ("services", alive),
            ("workers", None if status.workers else "none, so reruns wait"),
            *(("worker", _worker(worker)) for worker in status.workers),
            *((source.name, _freshness(source)) for source in status.sources),
        ]
    )
    if busy := [queue for queue in status.queues if queue.lag]:
        say()
        print_table(
            ("queue", ">waiting", ">oldest"),
            (
                (q.name, f"{q.lag:,}", q.oldest_seconds and f"{q.oldest_seconds:.0f} s")
                for q in busy
            ),
        )
    if status.reruns:
        say()
        print_table(
            ("reruns for", ">queued", ">running", ">workers", ">oldest"),
            (
                (q.hardware, q.queued, q.running, q.workers, f"{q.oldest_seconds:.0f} s")
                for q in status.reruns
            ),
        )


def _state(status: Status) -> str:
    if status.idle:
        return "idle"
    down = [name for name, copies in status.services.items() if not copies]
    return f"work is waiting, and no {' or '.join(down)} is running" if down else "working"


def _worker(worker: WorkerStatus) -> str:
    doing = f"running {worker.rerun}" if worker.rerun else "idle"
    parts = [
        f"{worker.runner or worker.name} on {worker.hardware} ({worker.device})",
        doing if worker.runner else "NOT REGISTERED (see `kernelfeed runners add`)",
        "NO SANDBOX" if worker.sandbox == "none" else None,
    ]
    return "; ".join(filter(None, parts))


def _with_hint(count: int, command: str) -> str:
    return f"{count:,} (see `kernelfeed {command}`)" if count else "0"


def _freshness(source: SourceStatus) -> str:
    success = source.last_success_at
    parts = [
        f"FAILING: {source.reason}" if source.failing else None,
        f"last read in full {minute(success)}" if success else "never read in full",
        source.notice,
    ]
    return "; ".join(filter(None, parts))
