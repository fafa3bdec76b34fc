"""Keeps the server's recovery from hiding a fault."""

import linalgd
from bench.service.ours import Service
from bench.service.problems import WrongAnswerError


def check_served(service: Service, client: linalgd.Client) -> linalgd.CallReport:
    """Returns the report of this thread's last call."""
    call = client.last_call
    assert call is not None
    if call.devices != (service.device,) or call.attempts != 1:
        served = f"{', '.join(call.devices)} in {call.attempts} attempts"
        raise WrongAnswerError(f"served by {served}, not by {service.device} in one")
    return call


def check_no_restart(service: Service) -> None:
    if restarts := service.server.metric("linalgd_worker_restarts_total"):
        raise WrongAnswerError(f"the worker was restarted {restarts:g} times")
