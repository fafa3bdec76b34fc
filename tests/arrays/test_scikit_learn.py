"""Unmodified scikit-learn fits and applies its estimators on our arrays, and matches NumPy."""

import numpy as np
import pytest
import sklearn
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import Ridge
from sklearn.mixture import GaussianMixture

import linalgd.array_api as xp
from arrays.comparing import assert_close


def mixture(**settings):
    return GaussianMixture(3, init_params="random_from_data", random_state=0, **settings)


_MIXTURE = "weights_ means_ covariances_", "predict predict_proba score_samples"
# Each has the attributes that are compared, and the methods.
ESTIMATORS = {
    "pca": (PCA(3), "components_ explained_variance_ mean_", "transform score_samples"),
    "pca by svd": (PCA(3, svd_solver="full", whiten=True), "components_", "transform"),
    "ridge": (Ridge(solver="svd"), "coef_ intercept_", "predict"),
    "lda": (LinearDiscriminantAnalysis(), "coef_ intercept_ means_", "predict predict_proba"),
    "full mixture": (mixture(), *_MIXTURE),
    "tied mixture": (mixture(covariance_type="tied"), *_MIXTURE),
    "diagonal mixture": (mixture(covariance_type="diag"), *_MIXTURE),
}


@pytest.fixture
def data():
    rng = np.random.default_rng(7)
    labels = np.arange(240) % 3
    return rng.normal(size=(240, 5)) * [1, 2, 1, 0.5, 1] + 3 * rng.normal(size=(3, 5))[
        labels
    ], labels


def results(estimator, attributes, methods, x, y):
    fitted = sklearn.clone(estimator).fit(x, y)
    found = [getattr(fitted, name) for name in attributes.split()]
    return found + [getattr(fitted, name)(x[:50, :]) for name in methods.split()]


@pytest.mark.parametrize("name", ESTIMATORS)
def test_estimator(name, data, put, monkeypatch):
    if name == "full mixture":  # Earlier ones add to a diagonal through a view, entry by entry.
        pytest.importorskip("sklearn", minversion="1.10")
    expected = results(*ESTIMATORS[name], *data)
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")
    with sklearn.config_context(array_api_dispatch=True):
        actual = results(*ESTIMATORS[name], *map(put, data))
    for x, reference in zip(actual, expected, strict=True):
        assert isinstance(x, xp.Array)
        assert_close(np.asarray(x), reference, ulps=1e4, scale=abs(reference).max())


def test_discriminants_match_up_to_their_signs(data, put, monkeypatch):
    """They are singular vectors, whose signs scikit-learn does not settle as it does for PCA."""
    (expected,) = results(LinearDiscriminantAnalysis(), "", "transform", *data)
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")
    with sklearn.config_context(array_api_dispatch=True):
        (x,) = results(LinearDiscriminantAnalysis(), "", "transform", *map(put, data))
    signs = np.sign((np.asarray(x) * expected).sum(axis=0))
    assert_close(np.asarray(x) * signs, expected, ulps=1e4, scale=abs(expected).max())
