"""`demo`: nine examples, through the chat, the loop and the sandbox, with a script in place of a model."""

from __future__ import annotations

import argparse
import shutil
import tempfile
from collections import deque
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from ...builder.driver import Builder
from ...core.agent import Agent
from ...core.events import RunEnded
from ...testing.model import ScriptedModel
from .. import wiring
from ..chat.conversation import PROMPT, Conversation
from ..chat.view import View
from ..exits import Exit, UsageError, exit_code
from ..output import Output, stdout
from ..screen import Screen
from ..settings import Settings
from ..signals import Signals
from .examples import EXAMPLES
from .script import Example, Language, Script

_SCRIPTED = (
    "The model in this demo is scripted, and so are the user's replies: no language model is called.\n"
    "The loop, the sandbox, the checks and the files (in a temporary folder) are real."
)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("names", metavar="NAME", nargs="*", help="D1 to D9 (default: all)")
    parser.add_argument("--language", choices=("en", "ko"), default="en", help="of the requests and answers")


def run(args: argparse.Namespace) -> int:
    names = {name.upper() for name in args.names} or set(EXAMPLES)
    if unknown := sorted(names - EXAMPLES.keys()):
        raise UsageError(f"There is no example {unknown[0]}. Choose from {', '.join(EXAMPLES)}.")
    names |= {earlier for name in names if (earlier := EXAMPLES[name].follows)}
    examples = [example for example in EXAMPLES.values() if example.name in names]
    settings, signals, screen = wiring.settings_with_warnings(), Signals(), Screen(stdout())
    wiring.warn_if_unconfined(settings)

    async def play_all(root: Path) -> int:
        screen.output.say(_SCRIPTED, "warning", end="\n\n")
        for example in examples:
            screen.output.say(f"== {example.name}: {example.title}", "heading")
            folder = root / (example.follows or example.name)
            code = await _play(example, args.language, folder, settings, screen, signals)
            if signals.last is not None:
                return signals.exit_code
            if code != example.ends:
                screen.output.say(f"{example.name} did not end as it should.", "error")
                return Exit.FAILED
        screen.output.say("That was a scripted model. For a real one, run: adaptive-agent chat", "warning")
        return Exit.DONE

    with tempfile.TemporaryDirectory(prefix="adaptive-agent-demo-") as root:
        return signals.run(play_all(Path(root)))


def resources() -> Path:
    """`demorsc/`, which a wheel holds beside this file and a checkout at its top."""
    here = Path(__file__).resolve().parent
    return here / "demorsc" if (here / "demorsc").is_dir() else here.parents[3] / "demorsc"


def fill_workspace(workspace: Path) -> None:
    for folder in ("data", "world"):
        shutil.copytree(resources() / folder, workspace, copy_function=shutil.copyfile, dirs_exist_ok=True)
    workspace.chmod(0o700)  # `copytree` gives it the mode of a folder that may be read-only


async def _play(
    example: Example, language: Language, folder: Path, settings: Settings, screen: Screen, signals: Signals
) -> Exit:
    """The worst exit code among the example's turns."""
    fill_workspace(folder / "workspace")
    requests = len(example.moves) + len(example.second_opinions)
    builder = Builder(
        ScriptedModel([Script(example, language)] * requests),
        skills_dir=folder / "skills",
        docs_dir=resources() / "docs",
        sandbox=settings.sandbox,
        packages="none",  # the examples hold with the standard library alone
    )
    codes = [Exit.DONE]
    agent = Agent(
        builder,
        workspace=folder / "workspace",
        stream=True,
        observers=[lambda _, event: codes.append(exit_code(event)) if isinstance(event, RunEnded) else None],
    )
    user = _ScriptedUser((words.of(language) for words in example.typed), screen.output, signals)
    view = View(screen, loading=True)
    async with agent:
        await Conversation(agent, example.name, keyboard=user, view=view, signals=signals).hold()
    return max(codes)


class _ScriptedUser:
    """Types the example's lines, and approves whatever is asked."""

    def __init__(self, lines: Iterable[str], output: Output, signals: Signals) -> None:
        self._lines, self._output, self._signals = deque(lines), output, signals

    async def request(self, prompt: str) -> str | None:
        if not self._lines or self._signals.last is not None:
            return None
        return self._type(prompt, self._lines.popleft())

    async def reply(self, prompt: str) -> str | None:
        return await self.request(prompt) if prompt == PROMPT else self._type(prompt, "y")

    def muted(self) -> AbstractContextManager[object]:
        return nullcontext()

    def _type(self, prompt: str, line: str) -> str:
        self._output.say(prompt, "heading", end="")
        self._output.say(line)
        return line
