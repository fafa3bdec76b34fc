"""linalgd.compile: records a function once, and then sends each call of it as one request."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Hashable
from typing import Any

import numpy as np

from linalgd._cuda.operand import CudaOperand
from linalgd._default import default_client
from linalgd.array_api import (
    _cuda_arrays,
    _devices,
    _operands,
    _running,
    _steps,
    _trees,
    _values,
    _views,
)
from linalgd.array_api._array import Array, Number
from linalgd.array_api._graph import Node, Work, waiting_work
from linalgd.array_api._linking import Draft
from linalgd.client import Client

_REMEMBERED_TRACES = 128


def compile(
    function: Callable[..., Any],
    /,
    *,
    device: Client | None = None,
    fetch: bool | Collection[int] = False,
) -> Callable[..., Any]:
    """Traces a function of linalgd.array_api's arrays once for each set of shapes and types.

    Each call is then one short request, which is sent when one of its results is needed. NumPy
    arrays and numbers among the arguments travel with it. Arguments and results may be nested in
    tuples, lists and dicts. Any other argument, such as a bool or a string, has a trace of its own.

    Args:
        function: It must not ask for the value of what depends on its arguments.
        device: Where it runs. The default is the device of the arrays that it takes or closes
            over, and without any such the default client.
        fetch: True, or the places of some results in the tuple that it returns. These come as
            NumPy arrays and do not stay on the server. The call is then sent at once, so it need
            not copy its NumPy arguments.
    """
    if device is not None:
        _devices.choose(device)
    traces = _Traces()

    @functools.wraps(function)
    def compiled(*args: Any, **kwargs: Any) -> Any:
        if _devices.is_tracing():
            return function(*args, **kwargs)
        leaves: list[Any] = []
        layout = _trees.flatten((args, kwargs), _is_data, leaves)
        given = [leaf._node for leaf in leaves if isinstance(leaf, Array)]
        client = _devices.shared_by("compile", given, device)
        leaves = [x if isinstance(x, Array) else _cuda_arrays.read("compile", x) for x in leaves]
        arrays = [_argument(leaf, client, copy=not fetch) for leaf in leaves]
        kinds = tuple([(type(x), x.shape, x.dtype) for x in arrays])
        key = layout, kinds, client or (default_client(),)
        try:
            trace = traces.get(key)
        except TypeError as error:
            raise TypeError(
                f"compile: an argument is no array, number or constant: {error}"
            ) from None
        if trace is None:
            trace = _Trace(function, layout, arrays, client, fetch)
            traces[key] = trace
            for old in list(traces)[:-_REMEMBERED_TRACES]:
                traces.pop(old, None)
        # Joined to an earlier call, this one would be a program that the server does not know.
        if earlier := [node for node in given if (work := node.work) and work.follows_call]:
            _running.run(keep=earlier)
        return trace.call(leaves, arrays)

    return compiled


class _Traces(dict[object, "_Trace"]):
    """A pickled function leaves its traces behind, since they belong to this process's clients."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _Traces, ()


class _Trace:
    """What a function did with stand-ins for its arguments.

    Whatever does not depend on those is a constant, which is computed once and then stays.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        layout: Hashable,
        arrays: list[Array],
        client: Client | None,
        fetch: bool | Collection[int],
    ) -> None:
        stand_ins = [Node(x.shape, x.dtype, client) for x in arrays]
        for node in stand_ins:
            node.is_traced = True
        given = [type(x)(node) for x, node in zip(arrays, stand_ins, strict=True)]
        with _devices.tracing_on(client) as tracing:
            args, kwargs = _trees.rebuild(layout, iter(given))
            returned = function(*args, **kwargs)
            results: list[Array] = []
            self._layout = _trees.flatten(returned, _is_result, results)
            self._is_eager, self._is_fetched = bool(fetch), _fetched(returned, fetch)
            # The places of the arguments that it has assigned to. Their values follow the results.
            self._changed = [
                n
                for n, (x, node) in enumerate(zip(given, stand_ins, strict=True))
                if x._node is not node or x._view != _views.whole(node.shape)
            ]
            outputs = [_output(x) for x in results + [given[n] for n in self._changed]]
        self._narrowed = [
            (stand_ins.index(n), dtype) for n, dtype in tracing.narrowed if n in stand_ins
        ]
        made = list(dict.fromkeys(x._node for x in outputs if x._node.is_traced))
        draft = Draft()
        for node in stand_ins:
            draft.source(node)
        for work in waiting_work(made, only_traced=True):
            draft.add(work)
        self._recipe = draft.recipe(made)
        self._tensors = [(node.shape, node.dtype) for node in made]
        # As arrays, they have their nodes kept on the server.
        self._constants = [Array(node) for node in draft.parameters[len(stand_ins) :]]
        nodes = [x._node for x in self._constants + outputs]
        self._client = _devices.shared_by("compile", nodes, client) or default_client()
        for x in outputs:
            x._node.client = self._client
        places = {node: place for place, node in enumerate(made)}
        self._outputs = [(places.get(x._node, x), x._view) for x in outputs]

    def call(self, leaves: list[Any], arrays: list[Array]) -> Any:
        for number, dtype in self._narrowed:
            _operands.check_fits(leaves[number], dtype)
        for number in self._changed:
            if sum(leaf is leaves[number] for leaf in leaves) > 1 and _is_array(leaves[number]):
                raise ValueError("compile: the function assigns to an array that it is given twice")
        for number, leaf in enumerate(leaves):
            if isinstance(leaf, CudaOperand):
                _cuda_arrays.upload(leaf, arrays[number]._node, self._client)
        inputs = [_steps.dense(x)._node for x in arrays] + [x._node for x in self._constants]
        arrays.clear()  # Or the NumPy arguments would be kept on the server for their sake.
        made = Work(self._recipe, inputs).make(self._tensors, self._client)
        outputs: list[Any] = [
            Array(made[source] if isinstance(source, int) else source._node, view)
            for source, view in self._outputs
        ]
        if self._is_eager:
            places = [place for place, is_fetched in enumerate(self._is_fetched) if is_fetched]
            wanted = [(_steps.dense(outputs[p])._node, outputs[p].shape) for p in places]
            for place in places:
                outputs[place] = None
            waiting = [x._node for x in outputs if x is not None and x._node.work]
            fetched = _values.fetch([node for node, _ in wanted], waiting)
            for place, elements, (_, shape) in zip(places, fetched, wanted, strict=True):
                outputs[place] = elements.reshape(shape)
        for number, value in zip(self._changed, outputs[len(self._is_fetched) :], strict=True):
            if isinstance(leaves[number], Array):
                leaves[number]._become(value)
        return _trees.rebuild(self._layout, iter(outputs))


def _is_array(value: object) -> bool:
    return isinstance(value, Array)


def _is_result(value: object) -> bool:
    """Whether it is an array. Refuses an object that may hide some."""
    if isinstance(value, Array | tuple | list | dict | str | int | float | complex | None):
        return isinstance(value, Array)
    if isinstance(value, np.ndarray | np.generic | np.dtype):
        return False
    raise TypeError(
        f"compile: the function returns a {type(value).__name__}; expected arrays, in tuples, "
        "lists or dicts"
    )


def _is_data(value: object) -> bool:
    if isinstance(value, bool | np.bool_):
        return False
    return isinstance(value, Array | np.ndarray | np.number | int | float | complex) or (
        hasattr(value, "__dlpack__") and not isinstance(value, type)
    )


def _argument(leaf: Any, client: Client | None, copy: bool) -> Array:
    if isinstance(leaf, Array):
        return leaf
    if isinstance(leaf, CudaOperand):
        return Array(Node(leaf.shape, leaf.dtype, client))  # Its elements wait for the device.
    if isinstance(leaf, np.inexact | int | float | complex):
        number = leaf.item() if isinstance(leaf, np.inexact) else leaf
        return Number(_operands.from_host("compile", number, client)._node)
    return _operands.from_host("compile", leaf, client, copy=copy)


def _output(x: Array) -> Array:
    """Dense and made by a step, so that it is an argument like any other in the next call."""
    is_ready = not x._node.is_traced or (x._is_dense and x._node.work)
    return x.__copy__() if is_ready else _steps.copy(x)


def _fetched(returned: Any, fetch: bool | Collection[int]) -> list[bool]:
    """For each array in what the function returned."""
    parts, chosen = [returned], {0} if fetch else set()
    if not isinstance(fetch, bool):
        parts = list(returned) if isinstance(returned, tuple | list) else parts
        if not all(-len(parts) <= place < len(parts) for place in fetch):
            raise ValueError(f"compile: `fetch` is {fetch}, but there are {len(parts)} results")
        chosen = {place % len(parts) for place in fetch}
    flags = []
    for place, part in enumerate(parts):
        arrays: list[Array] = []
        _trees.flatten(part, _is_array, arrays)
        flags += [place in chosen] * len(arrays)
    return flags
