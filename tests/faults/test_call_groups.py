"""The parts of a call that its client has cut answer together for the workers that they cost."""

import numpy as np

from faults.rig import Rig, refusal
from linalgd.v1.admin_pb2 import InjectFaultRequest
from linalgd.v1.local_pb2 import LocalComputeRequest, LocalComputeResponse
from support import raw
from support.sharing import Buffer, LocalServer, ticket

GROUP = [("x-call-group", "0123abcd")]


def test_many_parts_that_crash_cost_what_one_does(background):
    with Rig(devices="cpu") as rig:
        rig.settle()
        parts = [
            background(refusal, rig.inject, "crash", once=False, metadata=GROUP) for _ in range(6)
        ]
        assert {part.result().reason for part in parts} == {"CALL_FAULTS_WORKERS"}
        assert rig.metric("linalgd_worker_restarts_total") == 2
        assert rig.faults() == {"crash": 3}
        assert rig.solve().attempts == 1


def test_a_packet_on_the_local_socket_names_its_group():
    with (
        LocalServer("--allow-fault-injection", devices="cpu") as server,
        raw.Caller(server.address) as caller,
        Buffer(server, caller, 4096) as buffer,
    ):
        fault = InjectFaultRequest(kind="FAULT_KIND_CRASH", call=raw.request("inv", a=np.eye(2)))
        with raw.refused("INTERNAL", "CALL_FAULTS_WORKERS", pushback="-1"):
            caller.stub.InjectFault(fault, raw.HANG_SECONDS, metadata=GROUP)

        def reason(group):
            call = buffer.request("inv", 256, a=buffer.put(0, np.eye(2)))
            packet = LocalComputeRequest(ticket=ticket(caller), call=call, call_group=group)
            buffer.connection.send(packet.SerializeToString())
            answer = LocalComputeResponse.FromString(buffer.connection.recv(64 << 10))
            assert not answer.declined
            return answer.error.reason

        assert reason(GROUP[0][1]) == "CALL_FAULTS_WORKERS"
        assert reason("another") == ""
