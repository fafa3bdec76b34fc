"""The six example programs on NumPy, each against another way to its answer."""

from itertools import chain

import numpy as np
import pytest
import scipy.linalg
import scipy.spatial
import scipy.stats
from numpy.testing import assert_allclose, assert_array_equal

from support.workloads import SMALL, small
from workloads import WORKLOADS, bands, imaging, receiver, shampoo


def first_step(problem, inputs):
    return problem.step(np, problem.fixed, problem.state, inputs)


def test_tracking_is_the_information_filter(rng):
    problem = small("tracking")
    (f, q, h, r), (x, p), (z,) = problem.fixed, problem.state, problem.draw(rng)
    state, (output,) = first_step(problem, (z,))

    prior, sensed = np.linalg.inv(f @ p @ f.T + q), h.T @ np.linalg.inv(r)
    covariance = np.linalg.inv(prior + sensed @ h)
    mean = (covariance @ (prior @ f @ x[..., None] + sensed @ z[..., None]))[..., 0]
    assert_allclose(state[1], covariance, rtol=0, atol=1e-11)
    assert_allclose(state[0], mean, rtol=0, atol=1e-11)
    assert output is state[0]


@pytest.mark.parametrize("name", ["bands-48", "bands-200"])
def test_bands_are_those_of_each_truncated_pencil(rng, name):
    problem = small(name)
    (potential,) = problem.draw(rng)
    _, (charges, energies) = first_step(problem, (potential,))

    expected, ranks = 0, set()
    for h, s, found in zip(*problem.fixed, energies, strict=True):
        h = h + (np.diag(potential) @ s + s @ np.diag(potential)) / 2
        space = scipy.linalg.orth(s, bands.CUTOFF)
        values, vectors = scipy.linalg.eigh(space.conj().T @ h @ space, space.conj().T @ s @ space)
        assert_allclose(found, values[:8], rtol=1e-10)
        orbitals = space @ vectors[:, :8]
        expected += np.diag(orbitals @ orbitals.conj().T @ s).real
        ranks.add(space.shape[1])
    assert len(ranks) > 1
    assert max(ranks) < len(potential)
    assert_allclose(charges, expected, rtol=1e-9)
    assert charges.sum() == pytest.approx(8 * len(energies), rel=1e-11)


def test_shampoo_updates_its_statistics_and_roots_them(rng):
    problem = small("shampoo")
    state, _ = first_step(problem, (np.float32(0.75),))
    for g, before, after in zip(problem.fixed, problem.state[1::2], state[1::2], strict=True):
        assert_allclose(after, 0.75 * before + 0.25 * g.mT @ g, rtol=0, atol=1e-6)

    left = state[0]
    root = shampoo.inverse_fourth_root(np, left).astype(np.float64)
    expected = np.linalg.pinv(left.astype(np.float64), shampoo.CUTOFF)
    assert_allclose(np.linalg.matrix_power(root, 4), expected, rtol=0, atol=1e-4 * expected.max())


def test_shampoo_without_memory_makes_the_gradient_orthogonal():
    """Each singular value becomes 1, so the squared norm is the rank."""
    _, (norms,) = first_step(small("shampoo"), (np.float32(0),))
    assert_allclose(norms.T**2, [np.array(shampoo.ORDERS) / 2] * norms.shape[1], rtol=1e-4)


def test_process_gives_the_normal_density_and_its_derivatives(rng):
    problem = small("process")
    (parameters,) = problem.draw(rng)
    _, (results,) = first_step(problem, (parameters,))

    def density(points, values, logarithms):
        length, signal, noise = np.exp(logarithms)
        distances = scipy.spatial.distance.cdist(points, points)
        kernel = signal * np.exp(-((distances / length) ** 2) / 2) + noise * np.eye(len(points))
        return scipy.stats.multivariate_normal(cov=kernel).logpdf(values)

    for *data, at, found in zip(*problem.fixed, parameters, results, strict=True):
        assert found[0] == pytest.approx(density(*data, at), rel=1e-10, abs=1e-9)
        slopes = [
            (density(*data, at + h) - density(*data, at - h)) / 2e-5 for h in 1e-5 * np.eye(3)
        ]
        assert_allclose(found[1:], slopes, rtol=0, atol=1e-5)


def test_receiver_is_ridge_regression_and_finds_the_symbols(rng):
    problem = small("receiver")
    inputs = problem.draw(rng)
    _, (symbols,) = first_step(problem, inputs)
    for h, noise, y, found in zip(*inputs, symbols, strict=True):
        stacked = np.vstack([h, np.sqrt(noise) * np.eye(4)])
        assert_allclose(found, np.linalg.lstsq(stacked, np.pad(y, (0, 4)))[0], rtol=0, atol=1e-5)
    assert abs(symbols[..., None] - receiver.SYMBOLS).min(axis=-1).mean() < 0.15


def test_imaging_is_weighted_least_squares(rng):
    problem = small("imaging")
    design, signals = (a.astype(np.float64) for a in problem.fixed)
    floor = np.float32(0.1)
    assert (signals < floor).any()
    _, outputs = first_step(problem, (floor,))
    for signal, *found in zip(signals, *outputs, strict=True):
        y = np.log(signal.clip(floor))
        fitted = np.exp(design @ np.linalg.lstsq(design, y)[0])
        xx, yy, zz, xy, xz, yz, _ = np.linalg.lstsq(fitted[:, None] * design, fitted * y)[0]
        d = np.array([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]])
        anisotropy = np.sqrt((3 - np.trace(d) ** 2 / np.trace(d @ d)) / 2)
        assert_allclose(found, [anisotropy, np.trace(d) / 3], rtol=0, atol=1e-5)


def test_imaging_recovers_a_known_tensor():
    design, _ = small("imaging").fixed
    signals = np.exp(np.float32([[1, 1, 1, 0, 0, 0, 0], [0.6, 0.6, 0, 0.6, 0, 0, 1]]) @ design.T)
    _, outputs = imaging.step(np, (design, signals), (), (np.float32(0),))
    assert_allclose(outputs, [[0, 1], [1, 0.4]], rtol=0, atol=1e-5)


@pytest.mark.parametrize("name", WORKLOADS)
def test_a_step_needs_only_the_standard_and_changes_no_argument(rng, name):
    strict = pytest.importorskip("array_api_strict")
    problem = small(name)
    given = (problem.fixed, problem.state, problem.draw(rng))
    copies = [tuple(strict.asarray(a, copy=True) for a in part) for part in given]
    found = problem.step(strict, *copies)
    for a, b in zip(chain(*copies), chain(*given), strict=True):
        assert_array_equal(np.from_dlpack(a), b)
    for a, b in zip(chain(*found), chain(*problem.step(np, *given)), strict=True):
        assert_array_equal(np.from_dlpack(a), b, strict=True)


@pytest.mark.parametrize("name", WORKLOADS)
def test_a_seed_decides_the_problem(name):
    def arrays(seed):
        problem = WORKLOADS[name](SMALL[name], seed)
        return *problem.fixed, *problem.state, *problem.draw(np.random.default_rng(seed))

    for pair in zip(arrays(1), arrays(1), strict=True):
        assert_array_equal(*pair)
    assert not np.array_equal(arrays(1)[-2], arrays(2)[-2])
