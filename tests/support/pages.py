"""Pages as their readers see them."""

from dataclasses import dataclass, field
from html.parser import HTMLParser

import httpx
import pytest

from kernelfeed.infra.api_keys import create_key


@dataclass
class Page:
    response: httpx.Response
    text: str = ""
    tags: list = field(default_factory=list)

    @property
    def status(self):
        return self.response.status_code

    @property
    def links(self):
        return [attributes["href"] for tag, attributes in self.tags if tag == "a"]

    @property
    def next(self):
        return next((a["href"] for tag, a in self.tags if a.get("rel") == "next"), None)


class _Reader(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self._page = page

    def handle_starttag(self, tag, attributes):
        self._page.tags.append((tag, dict(attributes)))
        if tag in ("dd", "dt", "td", "th", "p", "li", "small"):
            self._page.text += " "

    def handle_data(self, data):
        self._page.text += data


def read(response):
    assert response.headers["Content-Type"] == "text/html; charset=utf-8", response.text
    page = Page(response)
    _Reader(page).feed(response.text)
    page.text = " ".join(page.text.split())
    return page


class Site:
    def __init__(self, http):
        self.http = http

    async def page(self, path, status=200):
        page = read(await self.http.get(path))
        assert page.status == status, (path, page.text)
        return page

    async def send(self, path, headers=None, **fields):
        """Post a form as a browser does from one of the site's own pages."""
        own = {"Sec-Fetch-Site": "same-origin", "Origin": str(self.http.base_url).rstrip("/")}
        headers = own if headers is None else headers
        return read(await self.http.post(path, data=fields, headers=headers))


@pytest.fixture
async def site(stopped_system):
    options = {"follow_redirects": True, "timeout": 60, "verify": False}
    async with httpx.AsyncClient(base_url=stopped_system.url, **options) as http:
        yield Site(http)


async def sign_in(tab, system, *scopes):
    """With a new key, which it gives."""
    key, secret = await create_key(system.database.pool, "visitor", scopes)
    await tab.goto("/sign-in")
    await tab.get_by_label("API key").fill(secret)
    async with tab.expect_navigation():
        await tab.keyboard.press("Enter")
    return key
