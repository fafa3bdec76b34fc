"""linalgd.compile traces once, and sends each call as one short request."""

import collections
import os
import signal
import types

import numpy as np
import pytest

import linalgd
import linalgd.array_api as xp
from arrays.comparing import assert_close, assert_same
from faults.rig import Rig
from linalgd._program.encoding import Request

A = np.arange(600, dtype=np.float32).reshape(200, 3)
WEIGHTS = np.float32([[0, 1, 0], [0, 0, 1], [1, 0, 0]])


def smoother(xp, weights, traces=None):
    def smooth(state, sample, decay):
        if traces is not None:
            traces.append(sample.shape)
        for _ in range(10):
            sample = sample @ weights.mT
        state = decay * state + (1 - decay) * sample
        return state, xp.max(state, axis=-1)

    return smooth


@pytest.mark.parametrize("fetch", [False, [1]])
def test_a_call_is_one_short_request_that_moves_only_its_data(counted, monkeypatch, fetch):
    requests, message, traces = [], Request.message, []
    monkeypatch.setattr(Request, "message", lambda *a: requests.append(a[0].digest) or message(*a))
    weights, state, expected = (
        xp.asarray(WEIGHTS, device=counted),
        xp.zeros_like(xp.asarray(A, device=counted)),
        0 * A,
    )
    xp.compute(weights, state)
    step = linalgd.compile(smoother(xp, weights, traces), fetch=fetch)
    for number, decay in enumerate((0.5, 0.25, 1.0, 0.0, 0.75)):
        counted.programs.clear()
        state, peaks = step(state, A + number, decay)
        expected, expected_peaks = smoother(np, WEIGHTS)(expected, A + number, decay)
        assert isinstance(peaks, np.ndarray if fetch else xp.Array)
        assert_close(np.asarray(peaks), expected_peaks)
        (program,) = counted.programs
        assert (program.sent_bytes, program.fetched_bytes) == (A.nbytes + 16, expected_peaks.nbytes)
        assert len(program.kept) == (1 if fetch else 2)
        assert bool(requests[-1]) == (number > 0)
    assert len(requests) == 6
    assert traces == [A.shape]
    assert_same(state, expected)


def test_calls_whose_results_are_not_fetched_are_one_request_each(counted):
    step, x = linalgd.compile(lambda x, y: x * 2 + y), xp.asarray(A, device=counted)
    xp.compute(x)
    for _ in range(4):
        x = step(x, A)
    xp.compute(x)
    assert len(counted.programs) == 5
    assert len(set(counted.programs[1:])) == 1
    assert_same(x, A * 31)


def test_only_shapes_types_and_constants_make_a_new_trace(put):
    traces = []

    @linalgd.compile
    def scale(x, factor, negate=False):
        traces.append(x.shape)
        return -x * factor if negate else x * factor

    x = put(A)
    for rows, factor in [(x[:2], 2), (x[5:9:2], 3), (x[1:3] + 0, 4)]:
        assert_same(scale(rows, factor), np.asarray(rows) * int(factor))
    assert len(traces) == 1
    assert_same(scale(x[:3], 2), A[:3] * 2)
    assert_same(scale(x[:2], 2j), A[:2] * 2j)
    assert_same(scale(put(A[:2], "int8"), 2), np.int8(A[:2] * 2))
    assert_same(scale(x[:2], 2, negate=True), -A[:2] * 2)
    assert len(traces) == 5


def test_numbers_serve_wherever_python_numbers_do(put):
    def use(xp, x, n, t):
        y = xp.where(x > t, x, t) + xp.clip(x, min=-t, max=t * 2) ** 2 + x[n]
        y[0] = t
        return y + xp.full(x.shape, t, dtype=x.dtype, device=x.device)

    compiled = linalgd.compile(lambda *args: use(xp, *args))
    for n, t in [(1, 4.0), (-2, 8.0)]:
        assert_same(compiled(put(A), n, t), use(np, A, n, t))


def test_a_lazy_call_has_its_arguments_as_they_were(client):
    a = A.copy()
    same, double = linalgd.compile(lambda x: (x, x * 2), device=client)(a)
    a[:] = 0
    assert_same(double, A * 2)
    assert_same(same, A)


def test_an_eager_call_keeps_no_reference_to_its_arguments(client):
    a = A.copy()
    total, same = linalgd.compile(lambda x: (xp.sum(x), x), device=client, fetch=[0])(a)
    a[:] = 0
    assert total == A.sum()
    assert_same(same, A)


def test_a_constant_may_be_fetched(put):
    constants = put(2.0), put([1.0, 2.0]), put([1.0, 2.0]) + 1
    fetching = linalgd.compile(lambda x: (x + 1, *constants), fetch=True)
    for _ in range(2):
        assert [each.tolist() for each in fetching(4)] == [5, 2, [1, 2], [2, 3]]


def test_the_device_may_come_from_what_is_closed_over(counted):
    weights = xp.asarray(WEIGHTS, device=counted)

    @linalgd.compile
    def apply(x):
        return (x + xp.ones(3, dtype=x.dtype)) @ (
            weights + xp.eye(3, dtype=x.dtype, device=x.device)
        )

    for _ in range(2):
        result = apply(A)
        assert result.device is counted
        assert_same(result, (A + 1) @ (WEIGHTS + np.eye(3, dtype=A.dtype)))
    assert [step.op for step in counted.programs[1].steps] == ["map", "matmul"]


def test_arguments_and_results_may_be_nested(put):
    Pair = collections.namedtuple("Pair", "low high")
    constant = put([1.0, 2.0])

    @linalgd.compile
    def spread(pair, *, named):
        return {"range": Pair(pair.low - named["by"][0], pair.high.T), "rest": [constant, None, 5]}

    result = spread(Pair(put(A), A), named={"by": [1.0]})
    assert_same(result["range"].low, A - 1)
    assert_same(result["range"].high, A.T)
    assert_same(result["rest"][0], np.array([1.0, 2.0]))
    assert result["rest"][1:] == [None, 5]


def test_a_function_may_assign_to_its_argument(put):
    @linalgd.compile
    def bump(x):
        x[0] += 1

    x = put([0, 0])
    before = x[...]
    for _ in range(3):
        bump(x)
    assert_same(x, np.array([3, 0]))
    assert_same(before, np.array([0, 0]))


def test_compiled_functions_may_call_each_other(put):
    inner = linalgd.compile(lambda x: x + 1)
    assert_same(linalgd.compile(lambda x: inner(inner(x) * 2))(put(A)), A * 2 + 3)


def test_a_long_function_is_still_one_request(counted):
    def count(x):
        for _ in range(2500):
            x = x + 1
        return x

    assert_same(linalgd.compile(count, device=counted)(A), A + 2500)
    assert len(counted.programs) == 1


@pytest.mark.parametrize("look", [bool, float, np.asarray, xp.compute, lambda x: x[x > 0]])
def test_a_traced_array_has_no_value(put, look):
    with pytest.raises(TypeError, match="traces, so it has no value"):
        linalgd.compile(lambda x: look(xp.sum(x)))(put(A))


def test_a_failure_spoils_only_the_results_that_depend_on_it(client):
    both = linalgd.compile(lambda a: (xp.linalg.inv(a) * 2, a + 1), device=client)
    inverse, shifted = both(np.zeros((2, 2)))
    assert_same(shifted, np.ones((2, 2)))
    with pytest.raises(linalgd.LinAlgError, match=r"^inv: the matrix is singular"):
        np.asarray(inverse)
    assert_same(both(np.eye(2))[0], 2 * np.eye(2))
    with pytest.raises(linalgd.LinAlgError, match=r"^inv: "):
        linalgd.compile(xp.linalg.inv, device=client, fetch=True)(np.zeros((2, 2)))


def test_killed_workers_change_no_result(background):
    with Rig(inject=False) as rig:
        step = linalgd.compile(smoother(xp, xp.asarray(WEIGHTS, device=rig.client)))
        state, expected = xp.asarray(A, device=rig.client) * 1, A
        for number, moment in enumerate((None, "between", None, "during", None)):
            (worker,) = rig.settle()
            if moment:
                os.kill(worker.pid, signal.SIGKILL if moment == "between" else signal.SIGSTOP)
            state, peaks = step(state, A + number, 0.5)
            fetched = background(np.asarray, peaks)
            if moment == "during":
                rig.wait_for_held_call()
                os.kill(worker.pid, signal.SIGKILL)
            expected, expected_peaks = smoother(np, WEIGHTS)(expected, A + number, 0.5)
            assert_close(fetched.result(), expected_peaks)
        assert_same(state, expected)
        assert rig.settle()[0].restarts == 2


def test_an_argument_may_be_assigned_a_view_of_itself(put):
    def reverse(x):
        x[...] = xp.flip(x)

    x = put([1.0, 2.0, 3.0])
    linalgd.compile(reverse)(x)
    assert_same(x, np.array([3.0, 2.0, 1.0]))


def test_an_integer_argument_does_not_wrap_into_a_narrow_type(put):
    u = put([10, 100, 200], "uint8")
    below = linalgd.compile(lambda u, k: u < k)
    assert_same(below(u, 150), np.array([True, True, False]))
    with pytest.raises(OverflowError, match="300 does not fit uint8"):
        below(u, 300)
    assert_same(linalgd.compile(lambda u, k: xp.clip(u, 20, k))(u, 300), np.uint8([20, 100, 200]))
    for times in (lambda u, k: u * k, linalgd.compile(lambda u, k: u * k)):
        assert_same(times(u, np.int64(2)), np.array([20, 200, 400]))


def test_what_a_trace_cannot_repeat_is_refused_and_spoils_nothing(put):
    x, total = put([1.0, 2.0]), put([5.0, 5.0])
    with pytest.raises(TypeError, match="power of two integers"):
        linalgd.compile(lambda x, k: x * 10**-k)(x, 3)
    with pytest.raises(TypeError, match="closes over"):
        linalgd.compile(total.__iadd__)(x)
    with pytest.raises(TypeError, match="returns a SimpleNamespace"):
        linalgd.compile(lambda x: types.SimpleNamespace(y=x + 1))(x)
    with pytest.raises(ValueError, match="given twice"):
        linalgd.compile(lambda a, b: a.__iadd__(b))(x, x)
    assert_same(x + total, np.array([6.0, 7.0]))


def test_a_compiled_function_and_its_arrays_can_be_pickled(put):
    cloudpickle = pytest.importorskip("cloudpickle")
    x, twice = put([1.0, 2.0]), linalgd.compile(lambda x: x + x)
    twice(x)
    again, y = (cloudpickle.loads(cloudpickle.dumps(each)) for each in (twice, x))
    assert_same(again(y) + x, np.array([3.0, 6.0]))
