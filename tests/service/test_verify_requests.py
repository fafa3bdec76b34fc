"""How a caller asks for checks, and what the reply says of them."""

import numpy as np
import pytest

from support import raw
from support.server import Server

A = np.diag([2.0, 4.0])


def verifying(message):
    message.verify = True
    return message


@pytest.mark.parametrize("mode", ["standard", "all", "off"])
def test_a_call_that_computes_nothing_is_verified_if_checks_were_wanted(mode):
    with (
        Server(devices="cpu", env={"LINALGD_VERIFY": mode}) as server,
        raw.Caller(server.address) as caller,
    ):
        for message in raw.request("upload", a=A), raw.request("inv", a=np.zeros((0, 2, 2))):
            assert caller.compute(message).execution.verified == (mode == "all")
            assert caller.compute(verifying(message)).execution.verified


def test_a_step_cannot_ask_for_itself(caller):
    with raw.invalid("step 0", "`verify` belongs beside `pipeline`"):
        caller.compute(raw.pipeline(verifying(raw.request("inv", a=A))))


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--verify=some", "is not one of standard, all, off"),
        ("--verify-sample=1.5", "is not a number from 0 to 1"),
        ("--verify-sample=-0.1", "is not a number from 0 to 1"),
        ("--verify-sample=nan", "is not a number from 0 to 1"),
    ],
)
def test_a_bad_flag_is_refused(flag, message):
    with pytest.raises(AssertionError, match=f"(?s)exited with 2.*{message}"):
        Server(flag, devices="cpu", wait=False).stop()


def test_the_first_miss_will_show_as_an_increase(shared_server):
    for cause in "method", "device":
        samples = shared_server.samples("linalgd_verification_failures_total", cause=cause)
        assert {"solve", "eigh", "matmul"} <= {sample.labels["op"] for sample in samples}
