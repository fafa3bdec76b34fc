"""Bad shapes and types are refused at their line, and a failed matrix with its first value."""

import dataclasses

import grpc
import numpy as np
import pytest

import linalgd
import linalgd.array_api as xp
from arrays.comparing import assert_same
from support.clients import failing

# Each is given a float64 array of shape (2, 3).
MISTAKES = [
    (ValueError, r"add: the shapes \(2, 3\) and \(3, 2\)", lambda x: x + x.T),
    (ValueError, r"matmul: .*\(2, 3\)", lambda x: x @ x),
    (ValueError, "matmul", lambda x: x[0, 0] @ x),
    (ValueError, r"inv: .*square", xp.linalg.inv),
    (ValueError, r"solve: `b` has shape \(3,\)", lambda x: xp.linalg.solve(x[:, :2], x[0])),
    (ValueError, "reshape", lambda x: xp.reshape(x, (4, -1))),
    (ValueError, "only a copy", lambda x: xp.reshape(x.T, (6,), copy=False)),
    (ValueError, "broadcast_to", lambda x: xp.broadcast_to(x, (3, 3))),
    (ValueError, "concat", lambda x: xp.concat([x, x.T])),
    (ValueError, "stack", lambda x: xp.stack([x, x.T])),
    (ValueError, "squeeze", lambda x: xp.squeeze(x, 0)),
    (ValueError, "name one twice", lambda x: xp.sum(x, axis=(0, -2))),
    (IndexError, "sum: axis 2", lambda x: xp.sum(x, axis=2)),
    (ValueError, "max: .* no element", lambda x: xp.max(x[:0], axis=0)),
    (ValueError, "`axis` must be given", xp.cumulative_sum),
    (ValueError, "vecdot", lambda x: xp.vecdot(x, x[:, :1])),
    (ValueError, "tensordot", lambda x: xp.tensordot(x, x, axes=1)),
    (ValueError, "assignment", lambda x: x.__setitem__(0, x[:, 0])),
    (ValueError, "in place", lambda x: x[0].__iadd__(x)),
    (ValueError, "17 axes", lambda x: x[(None,) * 15] + 1),
    (ValueError, "too large", lambda x: xp.broadcast_to(x, (2**40, 2**40, 2, 3))),
    (ValueError, "negative size", lambda x: xp.zeros(-1, device=x.device)),
    (ValueError, "expected a linalgd.Client", lambda x: xp.zeros(1, device="cuda")),
    (TypeError, "bitwise_and: .* float64", lambda x: x & x),
    (TypeError, "less: .* complex128", lambda x: x < 1j),
    (TypeError, "subtract: .* bool", lambda x: (x > 0) - (x > 1)),
    (TypeError, "sort: .* complex128", lambda x: xp.sort(x * 1j)),
    (TypeError, "astype", lambda x: xp.astype(x * 1j, xp.float64)),
    (TypeError, "take: .* float64", lambda x: xp.take(x, x[0], axis=0)),
    (TypeError, "in place", lambda x: x.__imul__(1j)),
    (TypeError, "make one with asarray", lambda x: xp.sum(np.ones(3))),
    (TypeError, "cannot have the dtype", lambda x: xp.asarray(["a"], device=x.device)),
    (OverflowError, "300 does not fit int8", lambda x: xp.astype(x, xp.int8) + 300),
    (NotImplementedError, "bitwise_left_shift", lambda x: xp.bitwise_left_shift(x, 1)),
    (NotImplementedError, "bitwise_right_shift", lambda x: xp.bitwise_right_shift(x, 1)),
    (NotImplementedError, "bitwise_left_shift", lambda x: 1 << x),
    (NotImplementedError, "floor_divide: .* uint64", lambda x: xp.astype(x, xp.uint64) // 2),
    (NotImplementedError, "remainder: .* uint64", lambda x: xp.astype(x, xp.uint64) % 2),
    (NotImplementedError, "pow: .* uint64", lambda x: xp.astype(x, xp.uint64) ** 3),
    (AttributeError, "fft: linalgd has no FFTs", lambda x: xp.fft),
]


@pytest.mark.parametrize(("kind", "message", "mistake"), MISTAKES, ids=[m[1] for m in MISTAKES])
def test_a_mistake_is_refused_at_its_line(counted, kind, message, mistake):
    with pytest.raises(kind, match=message):
        mistake(xp.ones((2, 3), device=counted) + 1)
    assert counted.programs == []


@pytest.fixture
def batch(put):
    """Its second matrix is singular."""
    return put(np.stack([np.eye(2), np.ones((2, 2)), np.eye(2)]))


@pytest.mark.parametrize("ask", [np.asarray, xp.compute, xp.to_numpy, lambda x: float(x[0])])
def test_a_failed_matrix_is_raised_with_each_value_that_depends_on_it(batch, ask):
    # The NaN of the factor makes the later operations fail too.
    total = xp.sum(xp.linalg.inv(xp.linalg.cholesky(batch) + 1), axis=(1, 2))
    message = r"^cholesky: 1 of 3 matrices failed: matrix \[1\] is not positive definite"
    for _ in range(2):
        with pytest.raises(linalgd.LinAlgError, match=message) as caught:
            ask(total)
        assert caught.value.info.tolist() == [0, 2, 0]


def test_a_failure_stays_with_its_array_and_spares_the_others(batch):
    inverse, double = xp.linalg.inv(batch), batch * 2
    with pytest.raises(np.linalg.LinAlgError, match=r"^inv: "):
        xp.compute(inverse, double)
    assert_same(double + 1, np.asarray(batch) * 2 + 1)
    for later in (inverse, inverse[0, 0], xp.isnan(inverse), xp.linalg.det(inverse + double)):
        with pytest.raises(np.linalg.LinAlgError, match=r"^inv: "):
            np.asarray(later)
    inverse[...] = 0
    assert float(xp.sum(inverse)) == 0


def test_an_unused_failure_raises_nothing(batch):
    unused = xp.linalg.inv(batch)
    assert float(xp.sum(batch)) == 8
    assert unused.shape == batch.shape


def test_a_failure_outlasts_the_pieces_of_a_long_chain(batch):
    x = xp.linalg.matrix_power(batch, -1)
    for _ in range(1500):
        x = -x
    with pytest.raises(linalgd.LinAlgError, match=r"^matrix_power: "):
        np.asarray(x)


def test_arrays_of_two_servers_do_not_meet(put, quiet_server):
    with linalgd.Client(quiet_server.address) as other:
        here, there = put([1.0, 2.0]) + 1, xp.asarray([3.0, 4.0], device=other) + 1
        mixings = [xp.add, xp.matmul, lambda a, b: xp.stack([a, b]), linalgd.compile(xp.add)]
        for mix in [
            *mixings,
            lambda a, b: a.__setitem__(..., b),
            lambda a, b: xp.where(a > 0, b, 0),
        ]:
            with pytest.raises(ValueError, match=r"two devices.*to_device"):
                mix(here, there)
        assert [each.tolist() for each in xp.to_numpy(here, there)] == [[2, 3], [4, 5]]
        assert_same(here.to_device(other) + there, np.array([6.0, 8.0]))


def test_a_huge_array_is_refused(client):
    huge = xp.zeros((10**7, 10**7), device=client)
    assert float(xp.sum(huge[:3, :3] + 1)) == 9
    for x in (huge, xp.arange(10**14, device=client)):
        with pytest.raises(linalgd.RpcError) as caught:
            xp.compute(x)
        assert caught.value.code is grpc.StatusCode.RESOURCE_EXHAUSTED
        assert caught.value.retry_after < 0


def test_a_server_without_array_steps_is_named(counted, monkeypatch):
    older = dataclasses.replace(counted.server_info(), array_steps=())
    monkeypatch.setattr(counted, "_server_info", lambda *_: older)
    x = xp.ones(3, device=counted) + 1
    with failing(grpc.StatusCode.UNIMPLEMENTED, "has no array steps"):
        np.asarray(x)
    monkeypatch.undo()
    assert_same(x, np.full(3, 2.0))
