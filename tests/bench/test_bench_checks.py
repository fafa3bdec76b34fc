"""The benchmark's inputs and checks: a right answer passes, and a damaged one does not."""

import numpy as np
import pytest
from host_contenders import REFERENCE

from bench.kernels.arrays import NumpyArrays, adjoint
from bench.kernels.operations import DTYPES, OPERATIONS, Row, judge, name_outputs
from bench.kernels.stacks import Stacks

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # NaN is an input here.

ARRAYS = NumpyArrays()
RECTANGULAR = [op for op, operation in OPERATIONS.items() if operation.rectangular]


class Answer:
    def __init__(self, op, dtype="float64", n=5, m=None, batch=7):
        self.row = Row(op, dtype, m or n * OPERATIONS[op].rows_per_column, n)
        self.inputs = Stacks(ARRAYS).first(self.row, batch, batch)
        self.outputs = name_outputs(op, tuple(REFERENCE[op](*self.inputs.values())))

    def verdict(self, **replaced):
        return judge(ARRAYS, self.row, self.inputs, self.outputs | replaced)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("op", OPERATIONS)
def test_a_right_answer_passes(op, dtype):
    for n in (1, 3, 33):
        answer = Answer(op, dtype, n)
        assert all(tensor.dtype == dtype for tensor in answer.inputs.values())
        assert answer.verdict().right, (n, answer.verdict())


@pytest.mark.parametrize(("m", "n"), [(9, 4), (4, 9)])
@pytest.mark.parametrize("op", RECTANGULAR)
def test_rectangular_answers_are_judged(op, m, n):
    answer = Answer(op, "complex128", n, m)
    assert answer.verdict().right
    name, output = next(iter(answer.outputs.items()))
    assert not answer.verdict(**{name: output.conj()}).right


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("op", OPERATIONS)
def test_one_damaged_entry_of_any_output_fails(op, dtype):
    answer = Answer(op, dtype)
    for name, output in answer.outputs.items():
        floating = output.dtype.kind != "i"
        # An estimate need only be within 10 times.
        small = (10 if name == "rcond" else 1e5 * answer.row.eps) * abs(output[4]).max()
        for damage in (small, np.nan, np.inf) if floating else (-1,):
            damaged = output.copy()
            damaged[(4, *[-1] * (output.ndim - 1))] += damage
            verdict = answer.verdict(**{name: damaged})
            assert not verdict.right, (name, damage)
            assert verdict.where.endswith("matrix 4")


@pytest.mark.parametrize("op", OPERATIONS)
def test_zeros_fail_at_the_largest_size_in_single_precision(op):
    answer = Answer(op, "float32", max(OPERATIONS[op].orders, default=36), batch=1)
    for name in OPERATIONS[op].outputs:
        outputs = {key: answer.outputs[key] for key in OPERATIONS[op].outputs}
        outputs[name] = np.zeros_like(outputs[name])
        assert not judge(ARRAYS, answer.row, answer.inputs, outputs).right, name


def test_the_last_matrix_of_a_batch_in_several_parts_is_checked():
    answer = Answer("solve", n=2, batch=270_000)
    assert answer.verdict().right
    answer.outputs["x"][-1] *= 1.001
    assert answer.verdict().where == "b - Ax, matrix 269999"


def test_an_output_of_the_wrong_shape_or_precision_fails():
    answer = Answer("solve", "float32")
    x = answer.outputs["x"]
    assert "shape" in answer.verdict(x=x[..., 0]).where
    assert answer.verdict(x=x.astype(np.float64)).where == "x is float64"


@pytest.mark.parametrize("pivot", [0, -1, 6, 2**31 - 1])
def test_a_pivot_out_of_range_fails(pivot):
    answer = Answer("lu_factor")
    answer.outputs["pivots"][2, -1] = pivot
    assert answer.verdict().where == "pivots are in range, matrix 2"


def test_true_factors_in_the_wrong_form_fail():
    cholesky = Answer("cholesky")
    assert (
        "lower triangular" in cholesky.verdict(factor=cholesky.outputs["factor"][..., ::-1]).where
    )

    qr = Answer("qr")
    q, r = qr.outputs.values()
    assert "upper triangular" in qr.verdict(q=q[..., ::-1], r=r[:, ::-1]).where
    assert "Q^H Q" in qr.verdict(q=q * 2, r=r / 2).where

    eigh = Answer("eigh")
    backwards = {name: output[..., ::-1] for name, output in eigh.outputs.items()}
    assert "ascends" in eigh.verdict(**backwards).where

    svd = Answer("svd")
    u, s, vh = svd.outputs.values()
    assert "descends" in svd.verdict(u=u[..., ::-1], s=s[:, ::-1], vh=vh[:, ::-1]).where


def test_an_eigenpair_given_twice_fails():
    answer = Answer("eig")
    for output in answer.outputs.values():
        output[..., 0] = output[..., 1]
    assert "trace" in answer.verdict().where


@pytest.mark.parametrize("dtype", DTYPES)
def test_inputs_are_repeatable_and_positive_definite_where_they_should_be(dtype):
    a = Answer("cholesky", dtype).inputs["a"]
    np.testing.assert_array_equal(a, Answer("cholesky", dtype).inputs["a"])
    np.testing.assert_array_equal(a, adjoint(a))
    assert np.linalg.eigvalsh(a).min() > 0.99
    assert len(np.unique(a[:, 0, 0])) == len(a)


def test_a_matrix_that_is_singular_to_working_precision_is_shifted():
    drawn = np.array([[[1, 1], [1, 1 + 2**-22]], [[3, 1], [1, 2]]], np.float32)

    class Unlucky(NumpyArrays):
        def normal(self, shape, dtype, seed):
            return drawn.copy()

    a = Stacks(Unlucky()).first(Row("inv", "float32", 2, 2), 2, 2)["a"]
    assert np.linalg.cond(a[0]) < 10
    np.testing.assert_array_equal(a[1], drawn[1])


def test_generalized_eigenvectors_of_length_one_fail():
    answer = Answer("generalized_eigh", "complex128")
    vectors = answer.outputs["eigenvectors"]
    unit = vectors / np.linalg.norm(vectors, axis=-2, keepdims=True)
    assert "V^H BV" in answer.verdict(eigenvectors=unit).where


def test_only_the_matrices_in_use_are_made_and_the_next_operation_shares_them():
    stacks = Stacks(ARRAYS)
    few = stacks.first(Row("solve", "float32", 4, 4), 2, 1000)["a"]
    assert len(few.base) == 2
    assert stacks.first(Row("inv", "float32", 4, 4), 2, 1000)["a"].base is few.base
    many = stacks.first(Row("inv", "float32", 4, 4), 500, 1000)["a"]
    assert len(many) == 500
    np.testing.assert_array_equal(many[:2], few)
    assert stacks.first(Row("inv", "float64", 4, 4), 2, 1000)["a"].dtype == np.float64
