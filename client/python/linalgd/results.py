"""The results of operations with several outputs. Fields are named as in numpy.linalg."""

from typing import Any, NamedTuple

from numpy.typing import NDArray

Array = NDArray[Any]


class SlogdetResult(NamedTuple):
    sign: Array
    logabsdet: Array


class LUResult(NamedTuple):
    lu: Array
    pivots: Array


class QRResult(NamedTuple):
    Q: Array
    R: Array


class GeqrfResult(NamedTuple):
    h: Array
    tau: Array


class EighResult(NamedTuple):
    eigenvalues: Array
    eigenvectors: Array


class EigResult(NamedTuple):
    eigenvalues: Array
    eigenvectors: Array


class SVDResult(NamedTuple):
    U: Array
    S: Array
    Vh: Array


class LstsqResult(NamedTuple):
    x: Array
    residuals: Array
    rank: Array
