"""Batched dense linear algebra on a linalgd server, with the manners of numpy.linalg."""

from linalgd import array_api, linalg
from linalgd._cuda.memory import DeviceArray
from linalgd._default import set_default
from linalgd._serve import serve
from linalgd.array_api._compile import compile
from linalgd.async_client import AsyncClient
from linalgd.client import CallOptions, Client
from linalgd.errors import InvalidArgumentError, LinAlgError, RpcError
from linalgd.handle import Handle
from linalgd.pipeline import AsyncPipeline, Pipeline
from linalgd.placeholder import Placeholder
from linalgd.reports import CallReport, Failure, Limits, ServerInfo, Status, WorkerStatus
from linalgd.results import (
    CholeskyResult,
    EighResult,
    EigResult,
    GeqrfResult,
    InvResult,
    LDLResult,
    LstsqResult,
    LUResult,
    PivotedQRResult,
    PivotedRResult,
    PolarResult,
    QRResult,
    SlogdetResult,
    SolveResult,
    SVDResult,
    TruncatedEighResult,
)

__version__ = "0.1.0"

__all__ = [
    "AsyncClient",
    "AsyncPipeline",
    "CallOptions",
    "CallReport",
    "CholeskyResult",
    "Client",
    "DeviceArray",
    "EigResult",
    "EighResult",
    "Failure",
    "GeqrfResult",
    "Handle",
    "InvResult",
    "InvalidArgumentError",
    "LDLResult",
    "LUResult",
    "Limits",
    "LinAlgError",
    "LstsqResult",
    "Pipeline",
    "PivotedQRResult",
    "PivotedRResult",
    "Placeholder",
    "PolarResult",
    "QRResult",
    "RpcError",
    "SVDResult",
    "ServerInfo",
    "SlogdetResult",
    "SolveResult",
    "Status",
    "TruncatedEighResult",
    "WorkerStatus",
    "array_api",
    "compile",
    "linalg",
    "serve",
    "set_default",
]
