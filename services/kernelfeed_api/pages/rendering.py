"""From a template to a response in which other people's text can only be text."""

from collections.abc import Mapping

from fastapi import Request
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined

from kernelfeed import text
from kernelfeed.catalog.reads import directory
from kernelfeed.display import counterexamples, facts, finding, labels, wording
from kernelfeed_api.access import KEY_COOKIE
from kernelfeed_api.backend import API_PREFIX
from kernelfeed_api.pages import links

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    # `no-referrer` would blank the Origin header by which our own forms are known.
    "Referrer-Policy": "same-origin",
    "Cache-Control": "private, no-cache",
}


def _shown(value: object) -> object:
    """Markup is ours, and what went into it has been through here already."""
    return text.printable_lines(value) if type(value) is str else value


_templates = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    finalize=_shown,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals.update(
    API=API_PREFIX,
    KEY_COOKIE=KEY_COOKIE,
    asset_url=links.asset_url,
    atom_url=links.atom_url,
    author_url=links.author_url,
    facts=facts,
    finding=finding,
    gpu_url=links.gpu_url,
    group_url=links.group_url,
    link=links.link,
    same_page=links.same_page,
    signed_in_url=links.signed_in_url,
    wording=wording,
    counterexamples=counterexamples,
)
_templates.filters.update(
    clip=text.clip,
    counted=text.counted,
    readable=directory.name_of,
    not_deployable=finding.NOT_DEPLOYABLE.get,
    short=labels.short,
    statistic=labels.statistic_of,
    ago=labels.ago,
    behind=labels.behind,
    day=labels.day,
    duration=labels.duration,
    elapsed=labels.elapsed,
    minute=labels.minute,
    number=labels.number,
    percent=labels.percent,
    result=labels.result,
    times=labels.times,
)


def compile_templates() -> None:
    """Spares each page's first reader the wait."""
    for name in _templates.list_templates(["html"]):
        _templates.get_template(name)


def render(
    request: Request,
    template: str,
    /,
    *,
    status: int = 200,
    headers: Mapping[str, str] | None = None,
    **shown: object,
) -> HTMLResponse:
    body = _templates.get_template(f"{template}.html").render(request=request, **shown)
    return HTMLResponse(body, status, {**_HEADERS, **(headers or {})})
