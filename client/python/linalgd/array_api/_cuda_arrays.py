"""Makes device tensors of a caller's CUDA arrays, on the GPU where the server has that too."""

from __future__ import annotations

from typing import Any

import numpy as np

from linalgd._cuda.operand import CudaOperand, is_cuda
from linalgd._program.arrays import as_operand
from linalgd._program.program import Bindings, Parameter
from linalgd.array_api import _devices, _dtypes, _running
from linalgd.array_api._graph import Node
from linalgd.array_api._linking import Draft
from linalgd.client import Client
from linalgd.handle import Handle

# The server keeps a smaller tensor on the host, so it may as well travel with its first call.
_LEAST_BYTES = 1 << 20


def read(name: str, value: Any) -> Any:
    """A dense CudaOperand for a large CUDA array, and its elements for another. Or else `value`."""
    if type(value) is np.ndarray or not is_cuda(value):
        return value
    operand = as_operand("obj", value)
    assert isinstance(operand, CudaOperand)
    dense = operand.dense(_dtypes.checked(name, operand.dtype), copy=False)
    if isinstance(dense, CudaOperand) and (dense.nbytes < _LEAST_BYTES or _devices.is_tracing()):
        return dense.to_host()
    return dense


def upload(operand: CudaOperand, node: Node, client: Client) -> None:
    """Gives the node the elements that `operand` has now."""
    draft = Draft()
    output = draft.move("upload", node)
    program, _ = draft.program([Parameter(node.dtype, node.shape, False)], [], [node])
    bindings = Bindings(_running.lifetime_on(client), False, [""], [], on_device=True)
    bindings.origin, bindings.on_gpu = operand.origin, {0: operand}
    handle = client._run_program(program, bindings, None).handles[output]
    assert isinstance(handle, Handle)
    node.client, node.handle = client, handle
