"""The keywords of all operations."""

from __future__ import annotations

from typing import TypedDict

from linalgd._program.out import Out
from linalgd.reports import Progress


class CallOptions(TypedDict, total=False):
    """The keywords that every operation takes, besides those for what it keeps."""

    timeout: float | None
    """Seconds for the whole call, retries included. The default is the client's."""
    check: bool
    """With False, a failed matrix gives NaN and no LinAlgError. The default is True."""
    progress: Progress | None
    """Is called with (done, total), in matrices, as each part of the batch comes back."""
    verify: bool
    """With True, the server checks every matrix of the answer. See `last_call.verified`."""
    out: Out
    """An array to write the result into, such as a memory map. For several outputs it is a tuple,
    with None for any that is to be a new array. Shapes and dtypes must be the result's own."""


class KeepOptions(CallOptions, total=False):
    ttl: float | None
    """Seconds that kept outputs last without being used. The default is the server's."""
    on_device: bool
    """With True, kept outputs need have no copy on the host, and may be lost with their GPU."""
