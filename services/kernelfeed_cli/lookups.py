"""What a table needs to know beyond the rows that it was given."""

from collections import defaultdict
from collections.abc import Iterable

from kernelfeed import Client
from kernelfeed.display.labels import case_of
from kernelfeed.models.reruns import Rerun
from kernelfeed.models.runs import Run


def cases_of(client: Client, runs: Iterable[Run]) -> dict[str, str]:
    """By comparison key, such as `rows=8`, where one operation's runs would look all alike."""
    keys = defaultdict(set)
    for run in runs:
        keys[run.operation].add(run.comparison_key)
    return {
        group.key: case
        for operation in keys
        if len(keys[operation]) > 1
        for group in client.operation(operation).groups
        if (case := case_of(group.workload))
    }


def runs_of(client: Client, rerun: Rerun) -> dict[str, Run]:
    """By digest, the runs that its cases became. They can be read only once it has finished."""
    digests = [case.run for case in rerun.cases if case.run and rerun.state == "finished"]
    return {digest: client.run(digest) for digest in digests}
