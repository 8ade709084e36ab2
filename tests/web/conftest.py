import shutil

import pytest
from playwright.async_api import async_playwright, expect

_QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@pytest.fixture
async def page():
    """A page in real Chromium. `page.problems` gathers script errors and requests to other sites."""
    executable = shutil.which("chromium")
    assert executable, "chromium is missing. Run .ci/setup-web."
    expect.set_options(timeout=20_000)
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=executable, args=_QUIET)
        tabs = await browser.new_context(viewport={"width": 1280, "height": 800}, reduced_motion="reduce")
        page = await tabs.new_page()
        page.problems = []
        tabs.on("weberror", lambda failed: page.problems.append(failed.error.stack))
        tabs.on("console", lambda line: "Security Policy" in line.text and page.problems.append(line.text))
        tabs.on("request", lambda sent: _is_local(sent.url) or page.problems.append(sent.url))
        yield page
        await browser.close()
    assert page.problems == []


def _is_local(url):
    return url.startswith(("http://127.0.0.1:", "blob:", "data:"))
