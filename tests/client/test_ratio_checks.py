"""The judges of the other tests pass NumPy's answers, and fail them once one entry is spoilt."""

import numpy as np
import pytest
import scipy.linalg

from support import ratios
from support.arrays import positive_definite
from support.cases import assert_matches


def lu_factor(a):
    lu, pivots = zip(*map(scipy.linalg.lu_factor, a), strict=True)
    return np.array(lu), np.array(pivots) + 1


JUDGES = {
    "solve": (lambda a: [np.linalg.solve(a, a @ a)], lambda a, x: ratios.check_solve(a, x, a @ a)),
    "inverse": (lambda a: [np.linalg.inv(a)], ratios.check_inverse),
    "cholesky": (lambda a: [np.linalg.cholesky(a)], ratios.check_cholesky),
    "lu": (lu_factor, ratios.check_lu),
    "qr": (np.linalg.qr, ratios.check_qr),
    "eigh": (np.linalg.eigh, ratios.check_eigh),
    "eig": (np.linalg.eig, ratios.check_eig),
    "svd": (np.linalg.svd, ratios.check_svd),
    "matmul": (lambda a: [a @ a], lambda a, product: ratios.check_matmul(a, a, product)),
    "matches": (lambda a: [a.copy()], lambda a, ours: assert_matches(ours, a, a.dtype, 4)),
}


@pytest.mark.parametrize("name", JUDGES)
@pytest.mark.parametrize("error", [1e-9, np.nan])
def test_one_wrong_entry_fails(rng, name, error):
    compute, judge = JUDGES[name]
    a = positive_definite(rng, (3, 4, 4), "complex128")
    outputs = list(compute(a))
    judge(a, *outputs)
    for i, output in enumerate(outputs):
        if output.dtype.kind != "i":
            spoilt = output.copy()
            spoilt.flat[-1] += error
            with pytest.raises(AssertionError):
                judge(a, *outputs[:i], spoilt, *outputs[i + 1 :])
