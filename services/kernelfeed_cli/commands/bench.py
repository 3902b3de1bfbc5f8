from typing import Annotated

import typer

from kernelfeed_cli.commands import AsJson

app = typer.Typer()


@app.command()
def bench(
    problem: Annotated[
        str, typer.Argument(help="A problem's folder or file, or rerun:ID for what a rerun ran.")
    ],
    solutions: Annotated[
        list[str] | None,
        typer.Option(
            "--solution",
            "-s",
            metavar="S",
            help="A name in the folder, a solution file, or a .py or .cu file. Default: all.",
        ),
    ] = None,
    baseline: Annotated[
        str | None,
        typer.Option("--baseline", "-b", metavar="S", help="Time each solution against this one."),
    ] = None,
    fail_if_slower: Annotated[
        str | None,
        typer.Option(metavar="PERCENT", help="Exit 1 if one is shown to be that much slower."),
    ] = None,
    cases: Annotated[
        list[str] | None,
        typer.Option("--case", metavar="NAME", help="Only this case, such as rows=32."),
    ] = None,
    overrides: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="Run the problem at another size."),
    ] = None,
    check_only: Annotated[bool, typer.Option("--check-only", help="Time nothing.")] = False,
    replay: Annotated[
        str | None, typer.Option(metavar="TOKEN", help="Try a counterexample's input again.")
    ] = None,
    watch: Annotated[bool, typer.Option("--watch", help="Run again at each save.")] = False,
    device: Annotated[str | None, typer.Option(help="auto, cpu, cuda or cuda:N.")] = None,
    sandbox: Annotated[str | None, typer.Option(help="bubblewrap or none.")] = None,
    markdown: Annotated[
        bool, typer.Option("--markdown", help="Print Markdown, as for a pull request.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Check and time kernels here, with no server and nothing published.

    Exits 0 only if every case passed, and --fail-if-slower holds.
    """
    from kernelfeed.benchmarking.selection import Request
    from kernelfeed.problems.overrides import parse
    from kernelfeed_cli import benching

    if markdown and as_json:
        raise typer.BadParameter("give --markdown or --json, not both.")
    try:
        percent = None if fail_if_slower is None else float(fail_if_slower.removesuffix("%"))
    except ValueError:
        raise typer.BadParameter("--fail-if-slower takes a percentage, such as 5.") from None
    request = Request(
        problem=problem,
        solutions=solutions or (),
        baseline=baseline,
        cases=cases or (),
        overrides=parse(overrides or ()),
        check_only=check_only,
        replay=replay,
        fail_if_slower=percent,
    )
    form: benching.Form = "json" if as_json else "markdown" if markdown else "text"
    raise typer.Exit((benching.watch if watch else benching.once)(request, device, sandbox, form))
