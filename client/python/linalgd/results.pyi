# The results are generic, since a pipeline's hold placeholders. Python 3.10 cannot say so in code.

from typing import Any, Generic, NamedTuple, TypeAlias

from numpy.typing import NDArray
from typing_extensions import TypeVar

Array: TypeAlias = NDArray[Any]

_T = TypeVar("_T", default=Array, covariant=True)

class SlogdetResult(NamedTuple, Generic[_T]):
    sign: _T
    logabsdet: _T

class LUResult(NamedTuple, Generic[_T]):
    lu: _T
    pivots: _T

class QRResult(NamedTuple, Generic[_T]):
    Q: _T
    R: _T

class GeqrfResult(NamedTuple, Generic[_T]):
    h: _T
    tau: _T

class EighResult(NamedTuple, Generic[_T]):
    eigenvalues: _T
    eigenvectors: _T

class EigResult(NamedTuple, Generic[_T]):
    eigenvalues: _T
    eigenvectors: _T

class SVDResult(NamedTuple, Generic[_T]):
    U: _T
    S: _T
    Vh: _T

class LstsqResult(NamedTuple, Generic[_T]):
    x: _T
    residuals: _T
    rank: _T
