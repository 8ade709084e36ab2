"""Choosing a tier by its self-test, on systems that lack one feature or another."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import pytest

import adaptive_agent
from adaptive_agent.sandbox import Job, Sandbox, SandboxUnavailable, probe, sandbox, tiers
from adaptive_agent.sandbox.inside import seatbelt, seccomp, syscalls
from adaptive_agent.workspace import Workspace

# Stands in for a stricter system, by failing the named system calls in this process and its children.
LACKING = """
import errno, sys
from adaptive_agent.sandbox import SandboxUnavailable, probe
from adaptive_agent.sandbox.inside import kernel, seccomp as s
mode, *names = sys.argv[1:]
tests = b"".join(s._step(s._IF_EQUAL, s.NUMBERS[name], 1) + s._fail(errno.EPERM) for name in names)
kernel.forbid_new_privileges()
s.install(s._step(s._LOAD, 0) + tests + s._step(s._RETURN, s._ALLOW), listen=False)
try:
    print(probe(mode).name)
except SandboxUnavailable as error:
    print(error)
"""


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("auto", "namespaces\n"),
        ("landlock", "landlock\n"),
        ("auto unshare", "landlock\n"),  # Docker
        ("auto mount", "landlock\n"),  # Ubuntu 24.04 grants a namespace, but no rights in it
        ("auto landlock_create_ruleset", "namespaces\n"),
        ("auto process_vm_readv", "landlock-copy\n"),
        ("auto seccomp", r"No code was run.*namespaces-copy: .*seccomp.*"),
        ("auto process_vm_readv landlock_create_ruleset", "namespaces-copy\n"),  # gVisor
        ("namespaces unshare", r"No code was run.*namespaces: .*unshare.*"),
        ("auto unshare landlock_create_ruleset", r"No code.*Landlock is not enabled.*AGENT_SANDBOX=off.*"),
        ("off unshare landlock_create_ruleset seccomp", "off\n"),
    ],
)
def test_the_best_tier_that_works_is_chosen(arguments, expected):
    done = subprocess.run([sys.executable, "-c", LACKING, *arguments.split()], capture_output=True, text=True)
    assert re.fullmatch(expected, done.stdout, re.DOTALL), done.stdout + done.stderr


@pytest.mark.parametrize(
    ("impostor", "words"),
    [
        (
            tiers.Tier("off", "claims to confine"),
            "could read outside, write outside, start a process, use the",
        ),
        (tiers.SEATBELT, "seatbelt: .*No such file"),
    ],
)
async def test_a_tier_that_does_not_confine_runs_no_code(tmp_path, monkeypatch, impostor, words):
    monkeypatch.setattr(sandbox, "_proven", {})
    monkeypatch.setattr(tiers, "candidates", lambda mode: (impostor,))
    workspace = Workspace(tmp_path)
    async with Sandbox(workspace) as box:
        with workspace.stage() as stage, pytest.raises(SandboxUnavailable, match=words):
            await box.run(stage, Job("1"))


async def test_probe_works_inside_an_event_loop(monkeypatch):
    monkeypatch.setattr(sandbox, "_proven", {})
    assert probe("landlock").name == "landlock"


def test_an_unknown_mode_is_refused():
    with pytest.raises(ValueError, match="auto, namespaces, landlock, off"):
        probe("none")


def test_the_macos_profile_denies_by_default_and_holds_no_path():
    odd = '/work") (allow default) ("'
    _, _, profile, *parameters = seatbelt.command(read=[], write=[odd], network=False)
    assert profile.startswith("(version 1)\n(deny default)")
    assert not re.search("allow default|network|process-fork", profile)
    assert parameters[-1] == f"P1={odd}"


def test_the_worker_can_restart_under_a_wrapper_as_on_macos(tmp_path):
    """`env` takes the place of `sandbox-exec`, so this tries our side of that path and nothing of Apple's."""
    package = shutil.copytree(Path(adaptive_agent.__file__).parent, tmp_path / "adaptive_agent")
    (package / "sandbox/inside/seatbelt.py").write_text("def command(**_): return ['/usr/bin/env']")
    (tmp_path / "workspace").mkdir()
    program = """if True:
        import asyncio
        from adaptive_agent.sandbox import Job, Sandbox, sandbox, tiers
        from adaptive_agent.workspace import Workspace
        async def main(workspace):
            sandbox._proven["auto"] = tiers.SEATBELT
            async with Sandbox(workspace) as box:
                done = await box.run(workspace.stage(), Job("import sys; open('a', 'w'); sys.orig_argv[6]"))
                print(done.value, done.written, done.stderr)
        asyncio.run(main(Workspace("workspace")))
    """
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout == "worker ('a',) \n", done.stderr


def test_every_call_in_the_filter_has_a_number():
    assert set(seccomp._rules(1, brokered=True, network=True)) <= set(syscalls.numbers_for("x86_64"))


@pytest.mark.external
@pytest.mark.parametrize(
    ("machine", "folder"), [("x86_64", "x86_64-linux-gnu"), ("aarch64", "aarch64-linux-gnu")]
)
def test_the_numbers_are_those_of_the_kernels_headers(machine, folder):
    macros = subprocess.run(
        ["cpp", "-dM", "-nostdinc", f"-I/usr/{folder}/include", "-include", "asm/unistd.h", os.devnull],
        capture_output=True,
        text=True,
        check=True,
    ).stdout
    defined = dict(re.findall(r"#define (\w+) (\w+)\n", macros))
    kernel = {
        name[5:]: defined.get(value, value) for name, value in defined.items() if name.startswith("__NR_")
    }
    kernel.setdefault("fchmodat2", "452")  # Linux 6.6, which is newer than some headers
    expected = {name: int(kernel[name]) for name in syscalls.numbers_for("x86_64") if name in kernel}
    assert syscalls.numbers_for(machine) == expected


def within_reach(folder, spare, *left_out):
    """The folder, or a copy if it lies where other users cannot go, as in root's home."""
    if all(above.stat().st_mode & 1 for above in (folder, *folder.parents)):
        return folder
    return shutil.copytree(folder, spare, ignore=shutil.ignore_patterns(*left_out), symlinks=True)


@pytest.mark.external
@pytest.mark.timeout(300)
def test_the_suite_passes_for_an_unprivileged_user():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o777)
        base = within_reach(Path(sys.base_prefix), folder / "python", "site-packages", "test", "*.opt-?.pyc")
        packages = within_reach(Path(sysconfig.get_path("purelib")), folder / "site-packages")
        project = within_reach(Path(__file__).parents[2], folder / "project", ".*")
        suites = [f"tests/sandbox/test_{name}.py" for name in ("guards", "limits", "staging", "libraries")]
        done = subprocess.run(
            [
                base / f"bin/python3.{sys.version_info.minor}",
                "-m",
                "pytest",
                "-q",
                "-p",
                "no:cacheprovider",
                *suites,
            ],
            cwd=project,
            env={
                "PATH": os.defpath,
                "TMPDIR": name,
                "PYTHONPATH": f"{project}/src:{packages}",
                "LD_LIBRARY_PATH": str(base / "lib"),
            },
            capture_output=True,
            text=True,
            **({"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}),
        )
    assert done.returncode == 0, done.stdout + done.stderr
