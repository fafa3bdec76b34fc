"""What the log and the metrics say about a fault."""

import json
import re
import shlex

import pytest

from faults.programs import UUIDS, failing
from faults.rig import Rig
from support.server import wait_until

pytestmark = pytest.mark.alone

FORMATS = ("text", "json")


def fault_records(log, log_format):
    """The fields of each fault's line, as strings."""
    if log_format == "json":
        records = map(json.loads, log.splitlines())
        faults = (r for r in records if (r["level"], r["message"]) == ("error", "worker fault"))
        return [{key: str(value) for key, value in fault.items()} for fault in faults]
    lines = re.findall(r"^\S+Z error worker fault (.*)$", log, re.MULTILINE)
    return [dict(field.split("=", 1) for field in shlex.split(line)) for line in lines]


@pytest.mark.parametrize("log_format", FORMATS)
def test_one_line_names_the_device_the_error_and_the_call(folder, log_format):
    folder.add_gpus()
    with Rig(folder.flag, f"--log-format={log_format}", devices="cuda:1") as rig:
        (worker,) = rig.settle()
        rig.inject("crash", once=True, metadata=[("x-request-id", "order-66.a_b")])
    (record,) = fault_records(rig.log(), log_format)
    expected = {
        "device": "cuda:1",
        "worker": "0",
        "uuid": UUIDS[1],
        "pid": str(worker.pid),
        "error": "crash",
        "calls": "1",
        "op": "solve",
        "request_id": "order-66.a_b",
    }
    assert {key: record[key] for key in expected} == expected
    assert "signal 6" in record["detail"]
    assert "float64" in record["shape"]
    assert "5" in record["shape"]


@pytest.mark.parametrize("log_format", FORMATS)
def test_a_request_id_cannot_forge_the_line(log_format):
    # gRPC itself lets no control character through.
    ids = [
        "x error=FORGED",
        'x" error="FORGED',
        'x","error":"FORGED',
        r"x\nerror worker fault FORGED",
        "x; FORGED",
        "FORGED" * 100,
    ]
    with Rig(f"--log-format={log_format}", "--log-level=debug", devices="cpu") as rig:
        for name in ids:
            rig.inject("crash", once=True, metadata=[("x-request-id", name)])
    assert "FORGED" not in rig.log()
    records = fault_records(rig.log(), log_format)
    assert [record["error"] for record in records] == ["crash"] * len(ids)
    assert len({record["request_id"] for record in records}) == len(ids)


@pytest.mark.parametrize("log_format", FORMATS)
def test_a_workers_last_words_stay_in_their_field(folder, log_format):
    words = 'bad" error="none", "error":"none'
    folder.write("cpu", failing(words))
    with Rig(folder.flag, f"--log-format={log_format}", devices="cpu", wait=False) as rig:
        wait_until(rig.faults, "a failed start")
    record = fault_records(rig.log(), log_format)[0]
    assert record["error"] == "start_failed"
    assert words in record["detail"]


def test_fault_metrics_exist_at_zero_and_count_the_first_fault(folder):
    folder.add_gpus()
    errors = {"illegal_address", "illegal_instruction", "assert", "device_fault", "hardware"}
    errors |= {"crash", "killed", "unresponsive", "overrun", "self_test", "start_failed"}
    once_for_each_fault = (
        "linalgd_device_faults_total",
        "linalgd_worker_restarts_total",
        "linalgd_replayed_requests_total",
        "linalgd_recovery_duration_seconds_count",
    )
    with Rig(folder.flag, devices="cuda") as rig:
        for index, uuid in enumerate(UUIDS):
            labels = {"device": f"cuda:{index}", "worker": index, "uuid": uuid}
            series = rig.samples("linalgd_device_faults_total", **labels)
            assert {sample.labels["error"] for sample in series} >= errors
            assert rig.metric("linalgd_worker_restarts_total", **labels) == 0
        for name in (*once_for_each_fault, "linalgd_cpu_rescues_total"):
            assert rig.metric(name) == 0

        rig.settle()
        answer = rig.inject("crash", once=True)
        (struck,) = (worker for worker in rig.settle() if worker.restarts)
        assert answer.devices != (struck.device,), "a replay goes to another GPU"
        wait_until(lambda: rig.metric(once_for_each_fault[-1]), "the recovery to be timed")
        assert [rig.metric(name) for name in once_for_each_fault] == [1] * 4
        assert rig.metric("linalgd_device_faults_total", uuid=struck.uuid, error="crash") == 1
        assert rig.metric("linalgd_worker_restarts_total", uuid=struck.uuid) == 1
