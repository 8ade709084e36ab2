"""What every benchmark shares: taking turns, and one line for each figure."""

from statistics import median

MET, MISSED = "met", "MISSED"
HEADER = f"{'Work':<44}{'Ours':>13}  {'Beside':<22}{'':>13}{'Ratio':>8}  Target"


def take_turns(jobs, rounds, *, warm_up=True):
    """The median of what each job returns, a number or a tuple. Alternating spreads the noise evenly."""
    samples = {name: [] for name in jobs}
    for _ in range(rounds + warm_up):
        for name, job in jobs.items():
            samples[name].append(job())
    return {name: _median(taken[warm_up:]) for name, taken in samples.items()}


def compare(label, ours, theirs, *, unit, peer, target=None):
    """`target` is the most that ours may be, as a multiple of theirs."""
    ratio = ours / theirs
    goal = "" if target is None else _judged(f"{target:g}", ratio <= target)
    _row(label, _amount(ours, unit), peer, _amount(theirs, unit), f"{ratio:.{3 if ratio < 1 else 2}f}", goal)


def figure(label, ours, *, unit, at_most=None):
    goal = "" if at_most is None else _judged(f"{at_most:,} {unit}", ours <= at_most)
    _row(label, _amount(ours, unit), "", "", "", goal)


def claim(label, holds):
    _row(label, "yes" if holds else "no", "", "", "", _judged("yes", holds))


def _median(values):
    return tuple(map(median, zip(*values, strict=True))) if isinstance(values[0], tuple) else median(values)


def _amount(value, unit):
    digits = 0 if isinstance(value, int) or abs(value) >= 100 else 1 if abs(value) >= 1 else 2
    return f"{value:,.{digits}f} {unit}"


def _judged(goal, met):
    return f"{goal:<9} {MET if met else MISSED}"


def _row(label, ours, peer, theirs, ratio, goal):
    print(f"{label:<44}{ours:>13}  {peer:<22}{theirs:>13}{ratio:>8}  {goal}".rstrip(), flush=True)
