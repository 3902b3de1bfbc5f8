"""The resolver's answer."""

from shlex import quote

from kernelfeed.display import finding
from kernelfeed.display.labels import precise, short
from kernelfeed.models.finding import Answer, Found
from kernelfeed.text import counted
from kernelfeed_cli.views.runs import standing
from kernelfeed_cli.views.terminal import print_table, say


def print_found(found: Found, url: str) -> None:
    understood = found.understood
    if reading := finding.reading(understood):
        say(f"Read as: {reading}", "dim")
    if understood.name:
        say(f"{understood.name} ({understood.operation})", "bold")
    say(found.summary)
    if found.answers:
        _print_answers(found, url)
    if found.choices:
        _print_choices(found)


def _print_answers(found: Found, url: str) -> None:
    heading = None
    for answer in found.answers:
        run = answer.run
        if heading != run.comparison_key:
            heading = run.comparison_key
            say()
            say(f"{finding.group_of(answer)} · group {short(run.comparison_key)}", "bold")
            if answer.differs:
                say(f"  {answer.match}: {finding.differences(answer.differs)}", "yellow")
        say(f"  {short(run.digest)}  {precise(run)}  {run.author} · {_about(answer)}")
    say()
    if found.more_groups:
        say(f"{counted(found.more_groups, 'more group')}: give sizes, or raise --limit.", "dim")
    with_code = next((each for each in found.answers if each.code.access == "here"), None)
    first = found.answers[0]
    if with_code:
        say(f"Save its code: kernelfeed get {short(with_code.run.digest)}", "dim")
    elif first.code.url:
        say(f"Its source publishes the code: {first.code.url}", "dim")
    say(f"{url}/runs/{short(first.run.digest)}", "dim")
    for credit in found.credits:
        say(finding.credited(credit), "dim")


def _about(answer: Answer) -> str:
    run = answer.run
    parts = (
        finding.roles(answer),
        f"rank {standing(run)}" if run.rank else standing(run),
        run.evidence,
        *run.flags,
        finding.code_terms(answer.code),
        "stale" if answer.stale else "",
    )
    return " · ".join(filter(None, parts))


def _print_choices(found: Found) -> None:
    choices = found.choices[: finding.CHOICES_BESIDE_AN_ANSWER if found.answers else None]
    say()
    if found.answers:
        say("It may also mean:")
    differs = any(choice.differs for choice in choices)
    print_table(
        ["operation", "gpu", ">runs", ">groups"] + ["differs"] * differs,
        (
            [each.operation, ", ".join(each.gpus), each.runs, each.groups]
            + [finding.differences(each.differs)] * differs
            for each in choices
        ),
    )
    if more := found.more_choices + len(found.choices) - len(choices):
        say(f"And {more:,} more.", "dim")
    say(f"Choose one with: kernelfeed find {quote(choices[0].question)}", "dim")
