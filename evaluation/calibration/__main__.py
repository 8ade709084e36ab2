"""Give every calibration turn its verdict, and count them by whether the work was right."""

from __future__ import annotations

import argparse
import asyncio
import tempfile
from collections import Counter
from pathlib import Path

from .jobs import SETS, Attempt, Job, load
from .play import Player

_VERDICTS = ("confirmed", "checked", "disputed", "unchecked")


def _group(job: Job, attempt: Attempt) -> str:
    second = job.second_for(attempt)
    if second and attempt.id in second.shares_fault:
        return "fault shared by both"
    return "right" if not attempt.fault else "fault in prose" if "prose" in attempt.fault else "fault in code"


async def _run(name: str, args: argparse.Namespace) -> None:
    jobs, player = [job for job in load(name) if not args.only or job.name in args.only], Player()
    counts: dict[str, Counter[str]] = {}
    async with player.agent:
        for job in jobs:
            requests: dict[str, list[str]] = {}
            for attempt in job.turns:
                with tempfile.TemporaryDirectory() as folder:
                    result = await player.play(job, attempt, Path(folder))
                requests.setdefault(player.asked, []).append(attempt.id)
                counts.setdefault(_group(job, attempt), Counter())[result.verdict] += 1
                if (result.verdict == "confirmed") == bool(attempt.fault) and not args.requests:
                    why = result.checks[-1].detail if result.checks else ""
                    print(
                        f"{job.name} {attempt.id}, {attempt.fault or 'right'}: {result.verdict}. {why}",
                        flush=True,
                    )
            if args.requests:
                asked = (f"## turns {', '.join(ids)}\n\n{text}\n" for text, ids in requests.items() if text)
                (args.requests / f"{job.name}.md").write_text("\n".join(asked), encoding="utf-8")
    print(f"\n| {name}: {len(jobs)} jobs | {' | '.join(_VERDICTS)} |\n{'|---' * 5}|")
    for group, count in sorted(counts.items(), reverse=True):
        print(f"| {group} | {' | '.join(str(count[verdict]) for verdict in _VERDICTS)} |")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m evaluation.calibration", description=__doc__)
    parser.add_argument("--set", choices=SETS, help="run this set alone")
    parser.add_argument("--only", nargs="+", metavar="JOB", help="run these jobs alone")
    parser.add_argument(
        "--requests", type=Path, metavar="DIR", help="write what the second model is asked, for new jobs"
    )
    args = parser.parse_args()
    if args.requests:
        args.requests.mkdir(parents=True, exist_ok=True)
    for name in [args.set] if args.set else SETS:
        asyncio.run(_run(name, args))


if __name__ == "__main__":
    main()
