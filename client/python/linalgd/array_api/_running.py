"""Sends the work that nodes wait for, and gives them their elements."""

from __future__ import annotations

import copy
from collections.abc import Collection, Sequence

import grpc

from linalgd._default import default_client
from linalgd._program.assembly import Assembly
from linalgd._program.program import Bindings, Parameter
from linalgd.array_api import _devices
from linalgd.array_api._graph import Node, Work, waiting_work
from linalgd.array_api._linking import Draft
from linalgd.client import Client
from linalgd.errors import LinAlgError, RpcError
from linalgd.handle import Handle
from linalgd.reports import Limits
from linalgd.results import Array as HostArray

# The steps of one request, unless a single compiled call has more.
PIECE_STEPS = 2048
# An array should outlast a long pause of its program, but not a killed one for ever.
_LIFETIME_SECONDS = 24 * 3600.0
# Up to this size, a node that is on the server keeps its elements on the client too.
_SMALL_BYTES = 1 << 10
# Refusals that a shorter piece may escape.
_TOO_LARGE = ("CALL_TOO_LARGE", "TOO_MANY_MATRICES", "TOO_MUCH_WORK", "DEVICE_OUT_OF_MEMORY")


def run(fetch: Sequence[Node] = (), keep: Sequence[Node] = ()) -> dict[Node, HostArray]:
    """Returns the elements of `fetch`, and puts `keep` on the server. All are on one device.

    Whatever else is computed on the way stays on the server if an array or other work reads it.
    """
    targets = [*fetch, *keep]
    if any(node.is_traced for node in targets):
        raise TypeError(
            "this array depends on an argument of a function that linalgd.compile() traces, so it "
            "has no value; use where() in place of a branch or a mask, close over numbers that "
            "give shapes or counts, and return arrays rather than store them"
        )
    if not targets:
        return {}
    client = _devices.shared_by("compute", targets) or default_client()
    limits, works = _limits(client), waiting_work(targets)
    # Half of the server's steps are left for the uploads of operands.
    most, fetched = min(PIECE_STEPS, limits.max_pipeline_steps // 2), dict[Node, HostArray]()
    while True:
        count = _fitting(works, most)
        missing = [node for node in fetch if node not in fetched]
        try:
            piece = _Piece(works[:count], missing, keep, is_last=count == len(works))
            fetched |= piece.send(client)
        except RpcError as error:
            if count < 2 or error.reason not in _TOO_LARGE:
                raise
            most = sum(len(work.recipe.steps) for work in works[:count]) // 2
            continue
        del piece, works[:count]  # This frees what only that piece has read.
        if not works:
            return fetched


def lifetime_on(client: Client) -> float:
    """The `ttl` of an array's handle."""
    return min(_LIFETIME_SECONDS, _limits(client).max_ttl_seconds)


def check(nodes: Collection[Node]) -> None:
    """Raises the first failure that one of these computed nodes depends on."""
    for node in nodes:
        if node.failure:
            raise copy.copy(node.failure)  # A traceback would keep the caller's arrays alive.


class _Piece:
    """One request. The last piece also moves the targets that wait for no work."""

    def __init__(
        self, works: list[Work], fetch: Sequence[Node], keep: Sequence[Node], is_last: bool
    ) -> None:
        inside, wanted = {id(work) for work in works}, set(keep)

        def must_stay(node: Node) -> bool:
            return node.handle is None and (node in wanted or not node.readers <= inside)

        # One number is cheaper to send again than to keep and release.
        self._draft = draft = Draft(lambda n: must_stay(n) and (n.size > 1 or n in wanted))
        self._is_compiled = any(work.recipe.is_compiled for work in works)
        for work in works:
            draft.add(work)
        if is_last:
            for node in keep:
                if node.handle is None:
                    draft.source(node)
            for node in fetch:
                if node not in draft.made:
                    draft.move("upload" if node.handle is None else "download", node)
        self._fetch = [node for node in fetch if node in draft.made]
        numbers = {node for node in self._fetch if node.size <= 1} - wanted
        self._keep = [node for node in draft.made if must_stay(node) and node not in numbers]

    def send(self, client: Client) -> dict[Node, HostArray]:
        if not (self._fetch or self._keep):
            return {}
        ttl = lifetime_on(client)
        bindings = Bindings(ttl, False, [], [], will_repeat=self._is_compiled, on_device=True)
        parameters = []
        for node in self._draft.parameters:
            host, handle = (
                node.host,
                node.handle,
            )  # Another thread changes them the other way round.
            parameters.append(Parameter(node.dtype, node.shape, handle is not None))
            if handle is not None:
                bindings.handles.append(handle)
                bindings.values.append(handle.id)
            else:
                assert host is not None
                bindings.values.append(host)
        program, labels = self._draft.program(parameters, self._fetch, self._keep)
        try:
            assembly = client._run_program(program, bindings, None)
        except RpcError as error:
            if error.reason != "INDEX_OUT_OF_RANGE":
                raise
            label = "take" if error.step is None else labels[error.step]
            raise IndexError(f"{label}: {error.details}") from None
        if assembly.infos or any(node.failure for node in self._draft.parameters):
            self._spread_failures(assembly, labels)
        return self._settle(assembly, client)

    def _spread_failures(self, assembly: Assembly, labels: Sequence[str]) -> None:
        """A step inherits a failure before it has its own, which may only be that one's NaN."""
        failures: list[LinAlgError | None] = []
        for number, step in enumerate(assembly.program.steps):
            inherited = (
                self._draft.parameters[source].failure
                if isinstance(source := each.source, int)
                else failures[source[0]]
                for each in step.inputs
            )
            failure = next(filter(None, inherited), None)
            if failure is None and number in assembly.infos:
                own = assembly.error(number, None)
                message = f"{labels[number]}: {str(own).partition(': ')[2]}"
                failure = LinAlgError(message, own.info, None, own.failures)
            failures.append(failure)
        for node, (number, _) in self._draft.made.items():
            node.failure = failures[number]

    def _settle(self, assembly: Assembly, client: Client) -> dict[Node, HostArray]:
        made = self._draft.made
        for node in self._keep:
            handle = assembly.handles[made[node]]
            assert isinstance(handle, Handle)
            node.client, node.handle = client, handle
            node.work = None
            if node.nbytes > _SMALL_BYTES:
                node.host = None
        fetched = {node: assembly.arrays[made[node]] for node in self._fetch}
        for node, elements in fetched.items():
            if node.nbytes <= _SMALL_BYTES:
                node.host = elements.copy()
                node.work = None
        return fetched


def _fitting(works: list[Work], most: int) -> int:
    """How many of the first make a piece. That is one at least, if there is any."""
    steps = 0
    for count, work in enumerate(works):
        steps += len(work.recipe.steps)
        if steps > most and count:
            return count
    return len(works)


def _limits(client: Client) -> Limits:
    info = client._info
    if info is None or not info.array_steps:  # The server may have been replaced since.
        info = client._fetch_info(client._scope(None))
    if not info.array_steps:
        details = (
            f"the server of {client!r}, of version {info.version}, has no array steps; "
            "linalgd.array_api needs a newer one"
        )
        raise RpcError(grpc.StatusCode.UNIMPLEMENTED, details)
    return info.limits
