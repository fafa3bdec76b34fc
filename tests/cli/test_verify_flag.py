"""--verify is silent about an answer that passed, and names one that did not."""

import numpy as np
from numpy.testing import assert_allclose


def test_a_verified_answer_gets_no_note(shell):
    done = shell.run("inv", shell.write("a.csv", "2,0\n0,4\n"), "--verify", "-o", "x.npy")
    assert done.stderr == ""
    assert_allclose(np.load(shell.folder / "x.npy"), np.diag([0.5, 0.25]))


def test_an_answer_that_is_not_verified_comes_with_a_note(shell, rng):
    # Elimination doubles the last column at each step, whatever the pivoting.
    order = 100
    a = np.eye(order) - np.tril(np.ones((order, order)), -1)
    a[:, -1] = 1
    files = shell.write("a.npy", a), shell.write("b.npy", rng.standard_normal(order))
    assert "not verified" in shell.run("solve", *files, "--verify", "-o", "x.npy").stderr
    assert np.load(shell.folder / "x.npy").shape == (order,)
    assert shell.run("solve", *files, "-o", "x.npy").stderr == ""
