"""The judge passes LAPACK's answers, and fails them once they are spoilt."""

import numpy as np
import pytest

from hunt import lapack
from hunt.cases import Case
from hunt.judge import judge, measure
from hunt.problems import OPERATIONS, SQUARE, Form, Problem, draw_form, make_problem
from hunt.report import Report
from hunt.structures import Dice
from support.arrays import conditioned, each_dtype


def findings(problem, outputs, info=0, good=None):
    """Of a batch of three copies. Only the last has `outputs`, if the others' are given."""
    form = Form(problem.op, problem.options, 0, 0, 0, 0, False)
    case = Case(form, "", [problem], ["test"], np.zeros(3, int))
    stacks = [np.stack([a, a, b]) for a, b in zip(good or outputs, outputs, strict=True)]
    return " ".join(finding.text for finding in judge(case, stacks, np.array([0, 0, info])))


def spoil(outputs, which, change):
    outputs = [output.copy() for output in outputs]
    flat = outputs[which].flat
    flat[np.argmax(abs(outputs[which]))] *= change
    return outputs


@each_dtype
@pytest.mark.parametrize("op", OPERATIONS)
def test_one_wrong_entry_is_found_at_any_scale(rng, op, dtype):
    dice = Dice(rng, dtype)
    huge = 2.0 ** (dice.limits.maxexp - dice.limits.nmant - 8)
    for scale in (1, 1, 1) if op == "det" else (1, 1, 1, huge, 1 / huge):
        m, n = (5, 5) if op in SQUARE else dice.pick((6, 4), (5, 5), (4, 6))
        form = draw_form(dice, op, *((6, 4) if op == "lstsq" else (m, n)))
        if form.options.get("unit_diagonal"):
            scale = 1
        problem = make_problem(dice, form, conditioned(rng, (form.m, form.n), dice.wide), scale)
        good = lapack.answer(*problem)
        if not all(ratio.passes for ratio in measure(problem, good)):
            # Some releases of LAPACK's geev scale their eigenvalues back wrongly.
            assert op in ("eig", "eigvals")
            assert scale != 1
            continue
        assert not findings(problem, good)
        for which, output in enumerate(good):
            if output.dtype.kind != "i" and output.any():
                # Squared residuals may be all but 0, and an estimate is good to 10 times.
                is_loose = which == 1 and (op == "lstsq" or op.endswith("condition"))
                change = 1e12 / dice.ulp if is_loose else 1 + 1e5 * dice.ulp
                assert "matrix 2" in findings(problem, spoil(good, which, change), good=good)
                assert "not finite" in findings(problem, spoil(good, which, np.nan), good=good)
        assert "info is 1" in findings(problem, good, info=1)


@pytest.mark.parametrize(
    ("op", "options", "which"),
    [
        ("eigh", {"UPLO": "L"}, 0),
        ("eigvalsh", {"UPLO": "L"}, 0),
        ("svd", {"full_matrices": True}, 1),
        ("svdvals", {}, 0),
    ],
)
def test_disorder_of_one_ulp_is_found(op, options, which):
    problem = Problem(op, options, {"a": np.eye(4)})
    outputs = lapack.answer(*problem)
    outputs[which][2] = np.nextafter(1, 2)
    assert "out of order" in findings(problem, outputs)


def test_a_wrong_rank_and_a_solution_that_is_not_the_shortest_are_found():
    a, b = np.ones((200, 2)), np.ones((200, 1))
    problem = Problem("lstsq", {"rcond": None}, {"a": a, "b": b})
    x, residuals, rank = lapack.answer(*problem)
    assert not findings(problem, [x, residuals, rank])
    for wrong in (0, 2):
        assert "rank" in findings(problem, [x, residuals, np.array(wrong)])
    assert "least norm" in findings(problem, [np.array([[1.0], [0]]), residuals, rank])


def test_a_pseudoinverse_with_a_wrong_rank_is_found():
    problem = Problem("pinv", {"rcond": 1e-3}, {"a": np.diag([1, 1e-2, 1e-4])})
    assert not findings(problem, [np.diag([1, 1e2, 0])])
    assert findings(problem, [np.diag([1, 1e2, 1e4])])
    assert findings(problem, [np.diag([1.0, 0, 0])])


def test_what_lapack_misses_too_is_excused(rng):
    growth = np.eye(80) - np.tri(80, k=-1)
    growth[:, -1] = 1
    problem = Problem("solve", {}, {"a": growth, "b": rng.standard_normal((80, 1))})
    outputs = lapack.answer(*problem)
    assert not any(ratio.passes for ratio in measure(problem, outputs))
    assert not findings(problem, outputs)


@pytest.mark.parametrize(("last", "is_excused"), [(0, True), (1e-17, True), (1e-12, False)])
def test_a_zero_pivot_is_excused_only_in_a_singular_matrix(last, is_excused):
    problem = Problem("inv", {}, {"a": np.diag([1, last])})
    assert bool(findings(problem, [np.full((2, 2), np.nan)], info=2)) != is_excused


@pytest.mark.parametrize(("cause", "fails"), [("method", False), ("device", True)])
def test_a_blamed_device_fails_the_hunt(cause, fails):
    report = Report(1, "full", 0)
    report.missed["eigh", cause] = 7
    assert report.has_failed == fails
    assert "7  eigh 7" in report.table()
