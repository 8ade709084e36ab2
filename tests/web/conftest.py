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
        page = await browser.new_page(viewport={"width": 1200, "height": 800})
        page.problems = []
        page.on("pageerror", lambda error: page.problems.append(str(error)))
        page.on("console", lambda line: "Security Policy" in line.text and page.problems.append(line.text))
        page.on("request", lambda sent: _is_local(sent.url) or page.problems.append(sent.url))
        yield page
        await browser.close()
    assert page.problems == []


def _is_local(url):
    return url.startswith(("http://127.0.0.1:", "blob:", "data:"))
