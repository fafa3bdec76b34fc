"""Batched dense linear algebra on a linalgd server, with the manners of numpy.linalg."""

from linalgd.async_client import AsyncClient
from linalgd.client import CallOptions, Client
from linalgd.errors import InvalidArgumentError, LinAlgError, RpcError
from linalgd.reports import CallReport, Failure, Limits, ServerInfo, Status, WorkerStatus
from linalgd.results import (
    EighResult,
    EigResult,
    GeqrfResult,
    LstsqResult,
    LUResult,
    QRResult,
    SlogdetResult,
    SVDResult,
)

__version__ = "0.1.0"

__all__ = [
    "AsyncClient",
    "CallOptions",
    "CallReport",
    "Client",
    "EigResult",
    "EighResult",
    "Failure",
    "GeqrfResult",
    "InvalidArgumentError",
    "LUResult",
    "Limits",
    "LinAlgError",
    "LstsqResult",
    "QRResult",
    "RpcError",
    "SVDResult",
    "ServerInfo",
    "SlogdetResult",
    "Status",
    "WorkerStatus",
]
