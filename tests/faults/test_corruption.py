"""A worker that computes wrongly, and says nothing of it."""

from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from faults.corrupter import CHECKED, Corrupter, draw_case
from faults.programs import run_linalgd
from faults.rig import Rig
from hunt.judge import judge
from hunt.problems import VARIANTS
from support import emulator, environment, ratios
from support.arrays import DTYPES, conditioned, hermitian, normal, widen
from support.server import wait_until

CORRUPTIONS = 1000
EACH_OPERATION_AND_TYPE = len(CHECKED) * len(DTYPES)
# Only a GPU's own kernels promise the same bits twice, and its libraries do not.
CAUSES = {"method", "device"} if environment.on_gpu() else {"method"}


@pytest.fixture(params=["device", "emulator"])
def where(request):
    return emulator.settings() if request.param == "emulator" else {}


@pytest.fixture(scope="module")
def unchecking():
    with Rig("--verify=off") as rig:
        yield rig


def changed_matrices(outputs, others):
    return sum(
        any(a[i].tobytes() != b[i].tobytes() for a, b in zip(outputs, others, strict=True))
        for i in range(len(outputs[0]))
    )


def assert_caught(rig, numbers, causes, longest=100, **options):
    corrupter, workers, missed = Corrupter(rig), rig.settle(), rig.verification_failures()
    complaints = []
    for number in numbers:
        case = draw_case(number, longest)
        unspoilt = case.call(rig.client, **options)
        outputs = case.call(corrupter, seed=number, **options)
        report, before, missed = corrupter.last_call, missed, rig.verification_failures()

        wrong = [finding.text for finding in judge(case, outputs, report.info)]
        op = VARIANTS.get(case.form.op, case.form.op)
        if missed - before not in [Counter({(op, cause): 1}) for cause in causes]:
            wrong.append(f"the server counted {dict(missed - before)}")
        if (report.verified, report.attempts, report.info) != (True, 1, None):
            wrong.append(str(report))
        if (changed := changed_matrices(outputs, unspoilt)) > 1:
            wrong.append(f"{changed} matrices have other bits")
        if wrong:
            complaints.append(f"{number}, {case}: {'; '.join(wrong)}")
    assert not complaints, "\n".join([f"{len(complaints)} of {len(numbers)} failed", *complaints])
    assert rig.workers() == workers
    assert rig.metric("linalgd_quarantines_total") == 0


def test_every_corruption_is_caught():
    with Rig("--verify=all") as rig:
        assert_caught(rig, range(CORRUPTIONS), CAUSES)


def test_the_emulated_kernels_blame_their_device():
    with Rig("--verify=all", **emulator.settings()) as rig:
        # A product with more columns is the library's, whose bits prove nothing.
        numbers = [
            number
            for number in range(3 * EACH_OPERATION_AND_TYPE)
            if (form := draw_case(number, 24).form).op != "matmul" or form.columns <= 32
        ]
        assert_caught(rig, numbers, {"device"}, longest=24)


def test_a_caller_may_ask_for_the_check(unchecking):
    assert_caught(unchecking, range(EACH_OPERATION_AND_TYPE), CAUSES, verify=True)


def test_an_unchecked_corruption_reaches_the_caller(unchecking):
    corrupter, missed = Corrupter(unchecking), unchecking.verification_failures()
    spoilt_outputs, spoilt_matrices = set(), set()
    for number in range(3 * EACH_OPERATION_AND_TYPE):
        case = draw_case(number)
        pairs = zip(case.call(unchecking.client), case.call(corrupter, seed=number), strict=True)
        changes = [
            (which, good, widen(bad) - good, tuple(place))
            for which, (good, bad) in enumerate(pairs)
            for place in np.argwhere(good != bad)
        ]
        assert len(changes) == 1, f"{number}, {case}"
        ((which, good, change, place),) = changes
        n = max(case.form.m, case.form.n)
        size = 1e4 * n * np.linalg.norm(widen(good[place[0]]))
        assert 0.99 * ratios.eps(good) <= abs(change[place]) / size <= 1.01 * ratios.ulp(good)
        assert not corrupter.last_call.verified
        spoilt_outputs.add(which)
        spoilt_matrices.add(place[0])
    assert spoilt_outputs == {0, 1, 2}
    assert len(spoilt_matrices) > 5
    assert unchecking.verification_failures() == missed


def test_standard_trusts_no_eigensolver_and_no_svd_above_order_32(rng):
    with Rig("--verify-sample=0") as rig:
        corrupter = Corrupter(rig)
        for op in ("eigh", "eigvalsh", "eig", "eigvals", "svd", "svdvals", "pinv"):
            for n in (32, 33):
                getattr(rig.client, op)(hermitian(rng, (3, n, n)))
                assert rig.client.last_call.verified == (n > 32), (op, n)
        for op in ("eigh", "eig", "svd", "pinv", "inv"):
            a, before = conditioned(rng, (3, 40, 40)), rig.verification_failures().total()
            getattr(corrupter, op)(a)
            is_checked = op != "inv"
            assert corrupter.last_call.verified == is_checked, op
            assert rig.verification_failures().total() - before == is_checked, op


@pytest.mark.parametrize(
    ("flags", "least", "most"),
    [
        (["--verify-sample=0"], 0, 0),
        ([], 1, 6),
        (["--verify=standard", "--verify-sample=0.25"], 35, 65),
        (["--verify-sample=1"], 200, 200),
        (["--verify=off", "--verify-sample=1"], 0, 0),
    ],
    ids=str,
)
def test_standard_checks_a_sample_of_the_rest(rng, flags, least, most):
    a, verified = conditioned(rng, (6, 6)), 0
    with Rig(*flags) as rig:
        corrupter = Corrupter(rig)
        for seed in range(200):
            inverse = corrupter.inv(a, seed=seed)
            if corrupter.last_call.verified:
                verified += 1
                ratios.check_inverse(a, inverse)
        assert least <= verified <= most
        assert rig.verification_failures().total() == verified


@pytest.mark.parametrize(
    "flag",
    ["--verify=some", "--verify=", *(f"--verify-sample={x}" for x in (-0.1, 1.5, "nan", "1%", ""))],
)
def test_bad_settings_are_refused(flag):
    result = run_linalgd("--check", "--devices=cpu", flag)
    assert result.returncode == 2, result.stdout
    assert flag.partition("=")[0] in result.stdout


def test_a_worker_that_keeps_corrupting_is_quarantined(where, rng):
    a, b = conditioned(rng, (3, 6, 6)), normal(rng, (3, 6, 2))
    with Rig("--verify=all", **where) as rig:
        rig.settle()
        corrupter = Corrupter(rig)
        ratios.check_solve(a, corrupter.solve(a, b, once=False), b)
        assert corrupter.last_call.verified
        wait_until(lambda: rig.metric("linalgd_quarantines_total") > 0, "the quarantine")
        assert set(rig.verification_failures()) == {("solve", "device")}
        assert "device quarantined" in rig.log()


@pytest.mark.parametrize(("dtype", "n"), [("float64", 60), ("complex128", 60), ("float32", 30)])
def test_where_lu_itself_is_unstable_lapack_answers_and_no_device_is_blamed(where, rng, dtype, n):
    """Wilkinson's matrix, whose last column doubles at each step."""
    a, b = conditioned(rng, (3, n, n), dtype), normal(rng, (3, n, 1), dtype)
    a[1] = np.eye(n) - np.tri(n, k=-1)
    a[1, :, -1] = 1
    with Rig("--verify=off", devices="cpu") as lapack:
        expected = lapack.client.solve(a, b)[1]
    with pytest.raises(AssertionError):
        ratios.check_solve(a[1], expected, b[1])

    with Rig("--verify=all", **where) as rig:
        workers = rig.settle()
        x, report = rig.client.solve(a, b), rig.client.last_call
        assert (report.verified, report.attempts) == (False, 1)
        assert rig.verification_failures() == {("solve", "method"): 1}
        assert rig.workers() == workers
    assert_array_equal(x[1], expected)
    ratios.check_solve(a[::2], x[::2], b[::2])


def test_a_tall_constant_matrix_is_verified_and_blames_nobody():
    with Rig() as rig:
        s = rig.client.svdvals(np.full((1_000_000, 8), 0.1))
        assert s[0] == pytest.approx(0.1 * 8_000_000**0.5, rel=1e-12)
        assert rig.client.last_call.verified
        assert not rig.verification_failures()
