"""The page in Chromium: opening a long chat beside a short one, and paging a large table beside a small.

    python -m benchmarks.page [ROUNDS] [ROWS]

A chat is open when its last answer is drawn as Markdown, timed from the start of navigation in a new tab.
Every turn has code, a question, a table of values and a Markdown answer, in the SQLite store. Table pages
are timed over HTTP: the first of a file that was never opened, and the last once its rows are counted.
It needs the dev extra and `.ci/setup-web`.
"""

import asyncio
import shutil
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import httpx2
from playwright.async_api import async_playwright

import adaptive_agent as a
from adaptive_agent.core.result import Value
from adaptive_agent.server import create_app, serving
from adaptive_agent.testing import ScriptedDriver
from benchmarks.report import compare, figure, take_turns

_DRAWN = """(last) => [...document.querySelectorAll(".answer strong")].at(-1)?.textContent === last
  && performance.now()"""


async def answer(turn):
    await turn.emit(a.ToolEnded("c", name="runPython", arguments={"code": "total += 1\n" * 30}, output="1"))
    await turn.ask(a.Question("Which region?"))
    rows = [{"region": f"r{number}", "total": number} for number in range(20)]
    return a.Outcome(text=f"It is **{turn.prompt}**.", values=(Value("totals", rows, "confirmed"),))


async def open_chat(browser, url, turns):
    page = await browser.new_page()
    await page.goto(f"{url}/#chat={turns}", wait_until="commit")
    taken = await (await page.wait_for_function(_DRAWN, arg=str(turns))).json_value()
    await page.close()
    return taken


async def read_page(client, name, offset, limit=100):
    began = time.perf_counter()
    page = (await client.get(f"/v1/files/{name}?preview&offset={offset}&limit={limit}")).json()
    return page, 1000 * (time.perf_counter() - began)


async def first_page(client, folder, rows):
    (folder / f"{rows}.csv").touch()  # so that nothing of it is known
    return (await read_page(client, f"{rows}.csv", 0))[1]


async def last_page(client, rows):
    page, taken = await read_page(client, f"{rows}.csv", rows - 99)
    assert page["rows"][-1][0] == str(rows - 1)
    return taken


async def in_turns(jobs, rounds):
    loop = asyncio.get_running_loop()
    blocking = {
        name: lambda job=job: asyncio.run_coroutine_threadsafe(job(), loop).result()
        for name, job in jobs.items()
    }
    return await asyncio.to_thread(take_turns, blocking, rounds)


async def chats(agent, url, rounds):
    for turns in (2, 200):
        for number in range(1, turns + 1):
            await agent.run(str(number), session=str(turns), on_decision=lambda _: "North")
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=shutil.which("chromium"))
        taken = await in_turns({n: partial(open_chat, browser, url, n) for n in (2, 200)}, rounds)
        await browser.close()
    compare("Open a chat of 200 turns", taken[200], taken[2], unit="ms", peer="2 turns", target=3)


async def tables(client, folder, rounds, large):
    sizes = (1000, large)
    for rows in sizes:
        lines = (f"{n},2026-01-{n % 28 + 1:02},store {n % 60},{n % 997}.50\n" for n in range(rows))
        (folder / f"{rows}.csv").write_text("id,day,store,amount\n" + "".join(lines))
    taken = await in_turns({rows: partial(first_page, client, folder, rows) for rows in sizes}, rounds)
    compare(f"First page of {large:,} rows", taken[large], taken[1000], unit="ms", peer="1,000 rows")
    began = time.perf_counter()
    while not (await read_page(client, f"{large}.csv", 10**12, 0))[0]["complete"]:
        pass
    figure("Counting them, once", time.perf_counter() - began, unit="s")
    taken = await in_turns({rows: partial(last_page, client, rows) for rows in sizes}, rounds)
    compare("Then the last page", taken[large], taken[1000], unit="ms", peer="1,000 rows", target=2)


async def main(rounds=7, rows=1_000_000):
    with tempfile.TemporaryDirectory() as name:
        async with a.SqliteStore(Path(name, "store.db")) as store:
            agent = a.Agent(ScriptedDriver([answer]), workspace=name, store=store)
            async with serving(create_app(agent, files=True)) as url:
                await chats(agent, url, rounds)
                async with httpx2.AsyncClient(base_url=url, trust_env=False, timeout=60) as client:
                    await tables(client, Path(name), rounds, rows)


if __name__ == "__main__":
    asyncio.run(main(*map(int, sys.argv[1:])))
