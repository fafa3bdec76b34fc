"""The exceptions of the client. Bad arguments raise ValueError."""

from typing import Any

import grpc
import numpy as np
from numpy.typing import NDArray

from linalgd.reports import Failure


class LinAlgError(np.linalg.LinAlgError):
    """Some matrices of a batch failed. The others were computed.

    Attributes:
        info: One code per matrix, in the shape of the broadcast batch: 0 for a good one, above 0
            as in LAPACK, -1 for NaN or Inf in the input, -2 for invalid pivots, -3 for an answer
            that overflows.
        result: What the call returns with `check=False`.
        failures: The first few, in row-major order.
        step: In a pipeline, the step that all these are of, counted from 0. Otherwise None.
    """

    def __init__(
        self,
        message: str,
        info: NDArray[np.int32],
        result: Any,
        failures: tuple[Failure, ...],
        step: int | None = None,
    ) -> None:
        super().__init__(message)
        self.info = info
        self.result = result
        self.failures = failures
        self.step = step

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.args[0], self.info, self.result, self.failures, self.step)


class RpcError(Exception):
    """A call failed as a whole, after whatever retries could help.

    Attributes:
        code: The gRPC status.
        details: What went wrong, in words.
        reason: The server's constant for it, such as "CALL_TOO_LARGE", or None if the error did
            not come from a server.
        retry_after: The seconds that the server asked for before another try, negative if none
            can succeed, or None if it did not say.
        step: The step of a pipeline that is the cause, counted from 0, if the server named one.
    """

    def __init__(
        self,
        code: grpc.StatusCode,
        details: str,
        reason: str | None = None,
        retry_after: float | None = None,
        step: int | None = None,
    ) -> None:
        super().__init__(code, details, reason, retry_after)
        self.code = code
        self.details = details
        self.reason = reason
        self.retry_after = retry_after
        self.step = step

    def __str__(self) -> str:
        named = self.reason not in (None, self.code.name)
        return f"{self.code.name}{f' ({self.reason})' if named else ''}: {self.details}"


class InvalidArgumentError(RpcError, ValueError):
    """A bad argument that the server found, where the client had not."""
