import pytest

from evaluation.calibration.jobs import SETS, load
from evaluation.calibration.play import Player


def test_every_turn_has_a_second_program_and_half_are_faulty():
    jobs = [job for name in SETS for job in load(name)]
    turns = [(job, attempt) for job in jobs for attempt in job.turns]
    assert all(job.second_for(attempt) for job, attempt in turns)
    assert abs(2 * sum(bool(attempt.fault) for _, attempt in turns) - len(turns)) <= 1


@pytest.mark.parametrize(("turn", "verdict"), [("a", "confirmed"), ("c", "disputed")])
async def test_a_turn_is_played_to_its_verdict(tmp_path, turn, verdict):
    job, player = load("tuned")[0], Player()
    async with player.agent:
        result = await player.play(job, next(one for one in job.turns if one.id == turn), tmp_path)
    assert result.verdict == verdict
