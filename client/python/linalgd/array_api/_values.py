"""Asks for the values of arrays, which sends the work that they wait for."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from linalgd.array_api import _operands, _running, _steps
from linalgd.array_api._array import Array
from linalgd.array_api._graph import Node
from linalgd.results import Array as HostArray


def compute(*arrays: Array) -> None:
    """Runs what these arrays wait for, as one call, and leaves them on the server.

    A view gets elements of its own. LinAlgError is raised if one of the arrays depends on a failed
    matrix, and the others are computed all the same.
    """
    wholes = [_steps.dense(_operands.array("compute", x)) for x in arrays]
    nodes = [x._node for x in wholes]
    _run_by_device([], [node for node in nodes if node.handle is None])
    for x, whole in zip(arrays, wholes, strict=True):
        if whole is not x:
            x._become(whole)
    _running.check(nodes)


def to_numpy(*arrays: Array) -> tuple[HostArray, ...]:
    """Fetches several arrays in one call. Each comes as a NumPy array of the caller's own."""
    local = [known(_operands.array("to_numpy", x)) for x in arrays]
    remote = [_steps.dense(x)._node for x, own in zip(arrays, local, strict=True) if own is None]
    fetched = iter(fetch(remote))
    return tuple(
        next(fetched).reshape(x.shape) if own is None else own.copy()
        for x, own in zip(arrays, local, strict=True)
    )


def fetch(nodes: list[Node], keep: Sequence[Node] = ()) -> list[HostArray]:
    """The same call computes `keep`. Of `nodes`, only those that an array reads stay there."""
    _running.check(nodes)
    fetched = _run_by_device(list(dict.fromkeys(nodes)), list(keep))
    _running.check(nodes)
    firsts = dict(fetched)
    return [firsts.pop(node) if node in firsts else fetched[node].copy() for node in nodes]


def known(x: Array) -> HostArray | None:
    """The elements, not to be changed, if this process has them and they are sound."""
    if (host := x._node.host) is None or x._node.failure:
        return None
    shape, strides, offset = x._view
    flat, width = host.reshape(-1), host.itemsize
    return np.ndarray(shape, host.dtype, flat, offset * width, [each * width for each in strides])


def _run_by_device(fetch: list[Node], keep: list[Node]) -> dict[Node, HostArray]:
    def on(client: object, nodes: Iterable[Node]) -> list[Node]:
        return [node for node in nodes if node.client is client]

    fetched: dict[Node, HostArray] = {}
    for client in dict.fromkeys(node.client for node in fetch + keep):
        fetched |= _running.run(on(client, fetch), on(client, keep))
    return fetched
