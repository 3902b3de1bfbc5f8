"""The system's Chromium, which is let through to nothing but loopback."""

import os
import shutil
from contextlib import asynccontextmanager

import pytest
from platformdirs import user_cache_path

from tests.support.lacking import lacking

_FLAGS = [
    "--disable-gpu",
    "--disable-software-rasterizer",
    "--disable-site-isolation-trials",
    # Without these, Chromium calls its makers at every start.
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
_AXE = user_cache_path("kernelfeed") / "page-tools/node_modules/axe-core/axe.min.js"
_HOW = ", which .ci/setup/pages.sh installs"
_PATIENCE_MS = 90_000


@asynccontextmanager
async def open_chromium(home):
    names = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
    program = next(filter(None, map(shutil.which, names)), None) or lacking(f"Chromium{_HOW}")
    from playwright.async_api import async_playwright, expect

    expect.set_options(timeout=_PATIENCE_MS)
    # It would leave its crash reports' settings in the user's own folders.
    env = os.environ | {"XDG_CONFIG_HOME": str(home), "XDG_RUNTIME_DIR": str(home)}
    async with (
        async_playwright() as playwright,
        await playwright.chromium.launch(executable_path=program, args=_FLAGS, env=env) as browser,
    ):
        yield browser


@pytest.fixture
async def chromium(tmp_path):
    async with open_chromium(tmp_path) as browser:
        yield browser


@pytest.fixture
async def tab(stopped_system, chromium):
    """A page whose console must stay free of errors, which a breach of the CSP is too."""
    page = await chromium.new_page(base_url=stopped_system.url)
    page.set_default_timeout(_PATIENCE_MS)
    errors = []
    page.on("console", lambda said: errors.append(said.text) if said.type == "error" else None)
    page.on("pageerror", lambda error: errors.append(error.message))
    yield page
    await page.close()
    assert errors == []


@pytest.fixture
async def refused_tab(stopped_system, chromium):
    """For a page that meets a refusal, which the console reports as an error."""
    page = await chromium.new_page(base_url=stopped_system.url)
    page.set_default_timeout(_PATIENCE_MS)
    errors = []
    page.on("pageerror", lambda error: errors.append(error.message))
    yield page
    await page.close()
    assert errors == []


@pytest.fixture
def serious_faults():
    """What axe-core finds on a page that is serious or worse."""
    script = _AXE.read_text() if _AXE.exists() else lacking(f"axe-core{_HOW}")

    async def check(page):
        if not await page.evaluate("'axe' in window"):
            await page.evaluate(script)
        found = await page.evaluate("axe.run({preload: false, resultTypes: ['violations']})")
        return [
            (fault["id"], node["html"])
            for fault in found["violations"]
            for node in fault["nodes"]
            if fault["impact"] in ("serious", "critical")
        ]

    return check
