"""Reports and attestations."""

from collections.abc import Sequence

from kernelfeed.models.community import Attestation, Report
from kernelfeed_cli.views.terminal import print_facts, say


def print_submissions(submissions: Sequence[Attestation | Report]) -> None:
    for each in submissions:
        kind, about, writer = (
            ("report", each.reason, each.contact)
            if isinstance(each, Report)
            else ("attestation", each.type, each.author)
        )
        say(f"{kind} {each.id}", "bold")
        print_facts(
            [
                ("run", each.run_id),
                ("about", about.replace("_", " ")),
                ("from", writer),
                ("sent", each.created_at),
                ("link", each.evidence_url),
                *(("", line) for line in each.body.splitlines()),
            ]
        )
        say()
