"""The end of a command that times calls to a server and checks them."""

import sys
from collections.abc import Callable

import linalgd
from bench.service.problems import WrongAnswerError
from bench.service.processes import ChildError


def print_or_explain(make_report: Callable[[], str]) -> int:
    """Prints the report, or why there is none. Returns the exit status."""
    try:
        print(make_report())
    except (
        AssertionError,
        ChildError,
        OSError,
        WrongAnswerError,
        linalgd.RpcError,
        linalgd.LinAlgError,
    ) as error:
        print(f"bench/run: {error}", file=sys.stderr)
        return 1
    return 0
