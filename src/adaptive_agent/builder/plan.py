"""A plan's steps and their progress. The runtime keeps them, so the model cannot lose or skip one."""

from msgspec import structs

from ..core.decisions import Step
from .steps import BadReply


class Plan:
    def __init__(self) -> None:
        self.steps: tuple[Step, ...] = ()

    @property
    def open(self) -> bool:
        return any(step.status != "done" for step in self.steps)

    def revised(self, steps: tuple[Step, ...]) -> tuple[Step, ...]:
        """The plan with `steps` in place of the open ones. What is done stays done."""
        done = [step for step in self.steps if step.status == "done"]
        titles = {step.title for step in done}
        return _advanced([*done, *(step for step in steps if step.title not in titles)])

    def finish(self, number: int | None) -> None:
        if not self.open:
            raise BadReply("No step of a plan is open.")
        current = next(index for index, step in enumerate(self.steps) if step.status != "done")
        if number is not None and number != current + 1:
            raise BadReply(f"Step {current + 1} is the one in hand. Finish it, or send a revised plan.")
        steps = list(self.steps)
        steps[current] = structs.replace(steps[current], status="done")
        self.steps = _advanced(steps)

    def next_move(self) -> str:
        for number, step in enumerate(self.steps, 1):
            if step.status != "done":
                return (
                    f"Step {number} of {len(self.steps)} is open: {step.title} (check: {step.check}). "
                    f"When its check passes, send step_done with step {number}."
                )
        return "Every step is done. Give your answer now."


def outline(steps: tuple[Step, ...]) -> str:
    return "\n".join(
        f"{number}. [{'x' if step.status == 'done' else ' '}] {step.title} (check: {step.check})"
        for number, step in enumerate(steps, 1)
    )


def _advanced(steps: list[Step]) -> tuple[Step, ...]:
    for index, step in enumerate(steps):
        if step.status != "done":
            steps[index] = structs.replace(step, status="active")
            break
    return tuple(steps)
