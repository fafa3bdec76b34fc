"""`bench/run resident`, against a server on the CPU."""

import bench_command
import pytest

from support.environment import ROOT

SMALL = ("resident", "--device", "cpu", "--tracks", "500", "--steps", "40", "--order", "64")


def test_the_filter_and_the_solves_are_timed():
    done = bench_command.run(*SMALL, "--callers", "1,2", "--route", "auto,unary,stream")
    assert done.returncode == 0, done.stderr
    rows = [row for row in bench_command.rows(done.stdout) if "PyTorch" not in row[1]]
    ours = ["", ", at 50 Hz", ", unary", ", stream"]
    ours += [f"{route}, 2 callers" for route in ("", ", unary", ", stream")]
    assert [row[1] for row in rows[:7]] == [f"linalgd{way}" for way in ours]
    assert [row[1].split()[0] for row in rows[7:]] == ["NumPy", "factor", "factor"]
    assert rows[0][2] == rows[1][2] == "40"
    assert all(0 < float(row[3].replace(",", "")) <= float(row[4].replace(",", "")) for row in rows)


@pytest.mark.parametrize(("wrong_step", "track"), [(0, 5), (4, 0)])
def test_a_slightly_wrong_state_fails_the_run(monkeypatch, wrong_step, track):
    monkeypatch.syspath_prepend(ROOT / "client/examples/python")
    from bench.resident import tracking

    scene = tracking.Scene(1000)
    x, cov, steps = scene.x, scene.cov, iter(range(6))

    def step(z):
        nonlocal x, cov
        x, cov = tracking.kalman.local_step(x, cov, z)
        answer = x.copy()
        answer[track, 2] += 1e-9 * (next(steps) == wrong_step)
        return [answer]

    with pytest.raises(tracking.WrongAnswerError, match=f"step {wrong_step} "):
        scene.time(step, tracking.Run(1000, warm_up=1, steps=5))
