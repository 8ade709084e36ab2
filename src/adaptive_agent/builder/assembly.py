"""Puts the parts of one turn together. Each is given only those that it uses."""

from __future__ import annotations

from collections.abc import Mapping

from ..core.driver import Turn
from ..core.tools import Tool
from ..skills import Library
from ..workspace import Stage
from .acts import Acts
from .briefing import Briefing
from .caller import Caller
from .ending import Ending
from .guards import Guards
from .history import History
from .ledger import Ledger
from .loop import Loop
from .narrator import Narrator
from .options import Options
from .plan import Plan
from .reporter import Reporter
from .tools.code import Runner
from .tools.registry import Registry
from .tools.saving import Saver
from .tools.toolbox import Toolbox
from .verify.review import Review
from .verify.second import Second


def assemble(
    turn: Turn,
    options: Options,
    callers: tuple[Caller, Caller],
    hosts: Mapping[str, Tool],
    history: History,
    stage: Stage,
    runner: Runner,
    narrator: Narrator,
    reporter: Reporter,
) -> Loop:
    caller, checker = callers
    ledger, plan, skills = Ledger(), Plan(), turn.skills_dir or options.skills_dir
    registry = Registry(history.tools, hosts, Library(skills) if skills else None, ledger, reporter)
    briefing = Briefing(stage, registry, options.docs_dir, caller, ledger, reporter)
    toolbox = Toolbox(stage, runner, registry, options.docs_dir, ledger, reporter)
    is_apart = checker is not caller or (caller.dialect.is_native and caller.traits.concurrent)
    second = (
        Second(checker, runner, stage.workspace, narrator, reporter, is_apart)
        if options.verify == "full"
        else None
    )
    saver = Saver(registry, runner, turn.policy, reporter)
    return Loop(
        turn=turn,
        max_steps=options.max_iterations,
        caller=caller,
        briefing=briefing,
        acts=Acts(turn, caller, toolbox, registry, briefing, ledger, plan, narrator, reporter),
        review=Review(turn, stage, second, history, ledger, reporter),
        ending=Ending(turn, stage, saver, history, ledger, narrator, reporter),
        history=history,
        ledger=ledger,
        plan=plan,
        guards=Guards(options.max_fix_retries),
        narrator=narrator,
        reporter=reporter,
    )
