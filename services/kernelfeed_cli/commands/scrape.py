from typing import Annotated

import typer

from kernelfeed_cli.commands import AsJson, Wait

app = typer.Typer()


@app.command()
def scrape(
    source: Annotated[str, typer.Argument(help="Such as sol-execbench.")],
    url: Annotated[str | None, typer.Option(help="The base of the source's API.")] = None,
    interval: Annotated[
        float | None, typer.Option(min=0, max=3600, help="Seconds between requests.")
    ] = None,
    full: Annotated[bool, typer.Option("--full", help="Publish unchanged records too.")] = False,
    accept_losses: Annotated[
        bool, typer.Option("--accept-losses", help="Believe lists that lost most of their rows.")
    ] = False,
    wait: Wait = False,
    as_json: AsJson = False,
) -> None:
    """Make one scrape of a source, and publish what is new, changed or gone."""
    from kernelfeed.sources.scrapes import live_scrape
    from kernelfeed.sources.settings import ScraperSettings
    from kernelfeed_cli import connections, scraping
    from kernelfeed_cli.views.scrapes import report

    settings = ScraperSettings.load()
    if interval is not None:
        settings = settings.model_copy(update={"request_interval": interval})
    scrape = live_scrape(source, settings, url)
    outcome = connections.run(
        scraping.ingest(
            settings, scrape, wait=wait, full=full, accept_losses=accept_losses, exclusive=True
        )
    )
    raise typer.Exit(report(outcome, as_json=as_json))
