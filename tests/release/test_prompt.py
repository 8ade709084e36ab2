"""What D1 sends to the model. On a small machine, the prompt's length is most of the wait."""

from benchmarks.startup import PROMPT_BYTES, d1, each_extends_the_last, prompt_bytes


def test_d1_sends_a_short_prompt_that_only_grows_and_is_the_same_in_every_folder():
    first, again = d1().requests, d1().requests
    assert len(first) == 3
    assert prompt_bytes(first) <= PROMPT_BYTES
    assert each_extends_the_last(first)
    assert first == again
