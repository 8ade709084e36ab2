"""A PostgreSQL of the tests' own, and processes that hold a store."""

import asyncio
import glob
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

import adaptive_agent as a
from adaptive_agent.core.sessions import Exchange
from adaptive_agent.testing import ScriptedDriver

ROOT = Path(__file__).resolve().parents[2]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Cluster:
    def __init__(self, folder):
        self._folder, self._port = folder, free_port()
        self._user = {"user": "postgres", "group": "postgres"} if os.getuid() == 0 else {}  # it refuses root
        if self._user:
            shutil.chown(folder, "postgres")
        self._call("initdb", "--no-sync", "--auth=trust", "--username=test", "--encoding=UTF8", "--locale=C")

    def start(self):
        options = f"-p {self._port} -c listen_addresses=127.0.0.1 -c unix_socket_directories=''"
        options += " -c fsync=off"  # the tests crash the database, never the machine
        self._call("pg_ctl", "start", "--wait", "--log", f"{self._folder}/log", "-o", options)

    def stop(self):
        """As a crash would: no checkpoint, and no goodbye."""
        self._call("pg_ctl", "stop", "--wait", "--mode=immediate")

    def database(self):
        """The URL of one that holds no store."""
        sql(self.url("postgres"), "DROP SCHEMA IF EXISTS adaptive_agent CASCADE")
        return self.url("postgres")

    def url(self, name):
        return f"postgresql://test@127.0.0.1:{self._port}/{name}"

    def _call(self, program, *arguments):
        found = glob.glob(f"/usr/lib/postgresql/*/bin/{program}")
        assert found, "Run .ci/setup-stores"
        subprocess.run(
            [max(found), *arguments],
            env={"PGDATA": f"{self._folder}/data"},
            cwd=self._folder,
            stdout=subprocess.DEVNULL,
            check=True,
            **self._user,
        )


@contextmanager
def running_cluster():
    with tempfile.TemporaryDirectory(prefix="adaptive-agent-pg-") as folder:
        cluster = Cluster(folder)
        cluster.start()
        try:
            yield cluster
        finally:
            cluster.stop()


def sql(place, statement):
    """Straight to the database, not through the store."""
    if str(place).startswith("postgresql://"):
        import psycopg

        with psycopg.connect(place, autocommit=True, options="-c search_path=adaptive_agent") as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else []
    import sqlite3

    connection = sqlite3.connect(place, timeout=30, isolation_level=None)
    try:
        return connection.execute(statement).fetchall()
    finally:
        connection.close()


def store_at(place, **options):
    if str(place).startswith("postgresql://"):
        return a.PostgresStore(place, **options)
    options.pop("lease_seconds", None)
    return a.SqliteStore(place, **options)


async def count(turn):
    number = (turn.state or 0) + 1
    return a.Outcome(text=f"turn {number}", state=number)


def counter(store, *cues):
    return a.Agent(ScriptedDriver([*cues, count]), store=store)


async def save(store, key, state=None, prompt="Go", result=None):
    async with store.claim(key, "run-" + os.urandom(4).hex()) as lease:
        await lease.save("scripted", state, Exchange("run", prompt, result or a.Result()))


async def until(check):
    """For what no event announces. The test's own timeout bounds it."""
    while not (value := await check()):
        await asyncio.sleep(0.02)
    return value


@asynccontextmanager
async def child(*arguments, cwd=ROOT, **env):
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", *map(str, arguments)), cwd=cwd, env=env, stdout=subprocess.PIPE
    )
    try:
        yield process
    finally:
        if process.returncode is None:
            process.kill()
        await process.communicate()
