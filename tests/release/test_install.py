"""Installs the package as users do, and on the oldest and newest versions that it claims to run on."""

import json
import re
import shutil
import tarfile
import tomllib
import zipfile

import pytest
from packaging.version import Version

from adaptive_agent import __version__
from adaptive_agent.testing import ScriptedServer
from tests.cli.support import python

from . import jobs
from .installs import ROOT, UV, Release, User, tool

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = {name: needs for name, needs in PROJECT["optional-dependencies"].items() if name != "dev"}
NEWEST_PYTHON = ROOT / ".cache/python/bin/python"

pytestmark = [pytest.mark.external, pytest.mark.timeout(600)]


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    return Release(tmp_path_factory.mktemp("release"))


@pytest.fixture
def newcomer(tmp_path):
    with ScriptedServer() as model:
        yield User(tmp_path, model)


@pytest.fixture
def user(newcomer, release):
    """Has installed the wheel with no extra, and thrown the file away. No extra can lean on another."""
    wheel = newcomer.home / release.wheel.name
    shutil.copy(release.wheel, wheel)
    newcomer.install_with_uv(wheel)
    wheel.unlink()
    return newcomer


def test_the_wheel_holds_the_package_and_the_demo_files_and_no_more(release):
    with zipfile.ZipFile(release.wheel) as wheel:
        names = set(wheel.namelist())
    package = {name.removeprefix("src/") for name in release.files if name.startswith("src/")}
    demo = {f"adaptive_agent/cli/demo/{name}" for name in release.files if name.startswith("demorsc/")}
    about = ("METADATA", "WHEEL", "RECORD", "entry_points.txt", "licenses/LICENSE")
    assert names == package | demo | {f"adaptive_agent-{__version__}.dist-info/{name}" for name in about}
    assert {"adaptive_agent/py.typed", "adaptive_agent/__init__.pyi"} <= names
    assert release.wheel.name.endswith("-py3-none-any.whl")


def test_the_sdist_holds_the_source_and_the_manual_and_no_more(release):
    with tarfile.open(release.sdist) as sdist:
        names = {name.partition("/")[2] for name in sdist.getnames()}
    kept = {name for name in release.files if name.startswith(("src/", "demorsc/", "docs/"))}
    assert names == kept | {
        ".env.example",
        ".gitignore",
        "LICENSE",
        "PKG-INFO",
        "README.md",
        "pyproject.toml",
    }


def test_the_wheel_alone_does_the_main_job(user):
    jobs.assert_the_main_job_works(user)


def test_pip_installs_from_a_git_url(newcomer, release):
    newcomer.install_with_pip(f"git+{release.repository.as_uri()}")
    jobs.assert_the_main_job_works(newcomer)
    newcomer.follow_advice("server", "serve", "--port", "0")
    jobs.assert_the_page_works(newcomer)


@pytest.mark.parametrize("source", ["wheel", "git"])
@pytest.mark.parametrize("installer", ["uv tool", "pipx"])
def test_a_tool_installer_gives_a_command_that_does_the_main_job(newcomer, release, installer, source):
    origin = release.wheel if source == "wheel" else f"git+{release.repository.as_uri()}"
    assert __version__ in tool(newcomer.install_as_a_tool(installer, origin), "version")
    jobs.assert_the_main_job_works(newcomer)
    if source == "wheel":
        newcomer.follow_advice("server", "serve", "--port", "0")
        jobs.assert_the_page_works(newcomer)


def test_the_server_extra(user):
    user.follow_advice("server", "serve", "--port", "0")
    jobs.assert_the_page_works(user)


def test_the_data_extra(user):
    user.model.replies.append(python("import pandas"))
    failed = user.run("run", "Use a frame", code=1, AGENT_MAX_FIX_RETRIES="0")
    assert "pandas is not available" in failed.stderr
    user.obey(re.search(r"\[data\]: (.*)", user.run("doctor", AGENT_MODEL="scripted").stdout)[1])
    jobs.assert_workbooks_and_charts_work(user)


def test_the_mcp_extra(user):
    user.follow_advice("mcp", "mcp")
    jobs.assert_skills_are_served(user)


def test_the_postgres_extra(user):
    user.follow_advice("postgres", "sessions", "list", AGENT_STORE=f"postgresql:///agent?host={user.home}")
    jobs.assert_postgres_keeps_sessions(user)


def test_the_otel_extra(user):
    tracing = {"AGENT_MONITORING": "otlp", "OTEL_EXPORTER_OTLP_ENDPOINT": user.model.base_url}
    user.follow_advice("otel", "run", "Hi", **tracing)
    jobs.assert_traces_are_sent(user)


def test_the_local_extra(user):
    user.follow_advice("local", "run", "Hi", AGENT_PROVIDER="local", AGENT_BASE_URL="")
    jobs.assert_the_local_model_answers(user)


def do_each_job(user, extras):
    for extra in extras:
        jobs.OF_EXTRA[extra](user.in_folder(extra))


# The MCP library needs a newer Starlette than we do, which would hide our own minimum.
@pytest.mark.parametrize("extras", [sorted(EXTRAS.keys() - {"mcp"}), ["mcp"]], ids="+".join)
def test_the_oldest_python_with_the_declared_minimum_versions(newcomer, release, extras):
    needs = [*PROJECT["dependencies"], *(need for extra in extras for need in EXTRAS[extra])]
    oldest = PROJECT["requires-python"].removeprefix(">=")
    # To uv, only what is named in the command is direct.
    newcomer.install_with_uv(release.wheel, *needs, "--resolution", "lowest-direct", python=oldest)
    listed = json.loads(tool(UV, "pip", "list", "--python", newcomer.python, "--format", "json"))
    installed = {one["name"]: Version(one["version"]) for one in listed}
    for name, least in (re.match(r"([\w-]+).*?>=([\d.]+)", need).groups() for need in needs):
        assert installed[name] == Version(least), f"{name} {least} is declared, but cannot be installed"
    if "server" in extras:  # once is enough
        jobs.assert_the_main_job_works(newcomer)
    do_each_job(newcomer, extras)


def test_the_newest_python_with_every_extra(newcomer, release):
    assert NEWEST_PYTHON.exists(), "run .ci/setup-python"
    newcomer.install_with_uv(f"{release.wheel}[{','.join(EXTRAS)}]", python=NEWEST_PYTHON)
    jobs.assert_the_main_job_works(newcomer)
    do_each_job(newcomer, EXTRAS)
