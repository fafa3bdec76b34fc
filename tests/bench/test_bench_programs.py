"""The benchmark of a pipeline's steps, on a CPU worker."""

import pytest
from bench_command import rows, run

from bench import programs
from support import environment, raw


def test_the_command_ends_in_a_table_of_both_ways():
    result = run("programs", "--device", "cpu", "--pairs", "20", "--calls", "3")
    assert result.returncode == 0, result.stderr
    assert [row[0] for row in rows(result.stdout)] == ["whole", "cached"]


@pytest.mark.parametrize(
    ("steps", "device", "words"), [(3, environment.device(), "wrong"), (2, "cuda:9", "cuda:9")]
)
def test_a_missing_step_or_another_device_is_noticed(shared_server, steps, device, words):
    with raw.Caller(shared_server.address) as caller, pytest.raises(AssertionError, match=words):
        programs._median_seconds(caller, programs._chain(steps), device, 1)
