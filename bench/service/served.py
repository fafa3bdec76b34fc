"""Keeps the server's recovery from hiding a fault."""

import linalgd
from bench.service.ours import Service
from bench.service.problems import WrongAnswerError


def check_served(service: Service, client: linalgd.Client) -> linalgd.CallReport:
    """Returns the report of this thread's last call."""
    call = client.last_call
    assert call is not None
    service.check_served(call.devices, call.attempts)
    return call


def check_no_restart(service: Service) -> None:
    if restarts := service.server.metric("linalgd_worker_restarts_total"):
        raise WrongAnswerError(f"the worker was restarted {restarts:g} times")
