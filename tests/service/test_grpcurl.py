"""A caller that has nothing but reflection to go by."""

import json
import shutil
import subprocess

import pytest

from support import environment
from support.raw import HANG_SECONDS, SERVICE


@pytest.fixture(scope="module")
def grpcurl(shared_server):
    program = shutil.which("grpcurl", path=environment.ROOT / ".deps/env/bin")
    if program is None:
        (pytest.fail if environment.in_ci() else pytest.skip)("needs grpcurl: run scripts/build")

    def run(*words, data=None, check=True):
        body = [] if data is None else ["-d", data]
        command = [program, "-plaintext", *body, shared_server.address, *words]
        done = subprocess.run(command, capture_output=True, text=True, timeout=HANG_SECONDS)
        assert (done.returncode == 0) == check, done.stderr
        return done.stdout if check else done.stderr

    return run


def test_the_first_call(grpcurl):
    data = '{"solve":{"a":{"shape":[2,2],"values":[3,1,1,2]},"b":{"shape":[2],"values":[9,8]}}}'
    reply = json.loads(grpcurl(f"{SERVICE}/Compute", data=data))
    assert reply["outputs"] == {"x": {"dtype": "DTYPE_FLOAT64", "shape": ["2"], "values": [2, 3]}}
    assert reply["execution"]["devices"] == [environment.device()]


def test_a_failed_matrix_is_a_result(grpcurl):
    data = '{"inv":{"a":{"shape":[2,1,1],"values":[2,0]}}}'
    reply = json.loads(grpcurl(f"{SERVICE}/Compute", data=data))
    assert reply["outputs"]["inverse"]["values"] == [0.5, "NaN"]
    assert reply["failures"] == [{"index": ["1"], "cause": "FAILURE_CAUSE_SINGULAR", "info": 1}]


def test_a_handle_is_made_used_and_released(grpcurl):
    def compute(request, **options):
        return grpcurl(f"{SERVICE}/Compute", data=json.dumps(request), **options)

    uploaded = json.loads(compute({"upload": {"a": {"shape": [2, 2], "values": [3, 1, 1, 2]}}}))
    handle = uploaded["outputs"]["a"]["handle"]
    solve = {"solve": {"a": {"handle": handle}, "b": {"shape": [2], "values": [9, 8]}}}
    assert json.loads(compute(solve))["outputs"]["x"]["values"] == pytest.approx([2, 3])
    grpcurl(f"{SERVICE}/Release", data=json.dumps({"handles": [handle]}))
    assert "NotFound" in compute(solve, check=False)


def test_a_pipeline(grpcurl):
    steps = [
        {"inv": {"a": {"shape": [2, 2], "values": [2, 0, 0, 4]}}},
        {"det": {"a": {"earlier": "0.inverse"}}},
    ]
    reply = grpcurl(f"{SERVICE}/Compute", data=json.dumps({"pipeline": {"steps": steps}}))
    assert json.loads(reply)["steps"][1]["outputs"]["det"]["values"] == [0.125]


def test_an_error_is_shown(grpcurl):
    data = '{"inv":{"a":{"shape":[1,2],"values":[2,0]}}}'
    assert "be square" in grpcurl(f"{SERVICE}/Compute", data=data, check=False)


def test_reflection_lists_and_describes_every_service(grpcurl):
    services = grpcurl("list").split()
    assert {SERVICE, "grpc.health.v1.Health"} <= set(services)
    for service in services:
        assert f"{service} is a service" in grpcurl("describe", service)
    assert {f"{SERVICE}.Compute", f"{SERVICE}.ComputeStream"} <= set(
        grpcurl("list", SERVICE).split()
    )
    assert "bool vector" in grpcurl("describe", "linalgd.v1.Solve")


def test_reflection_has_the_shapes_and_knows_what_it_lacks(grpcurl):
    assert "// (..., n, n)." in grpcurl("describe", "linalgd.v1.Solve")
    assert "not found" in grpcurl("describe", "linalgd.v1.Dissolve", check=False).lower()


@pytest.mark.parametrize("service", ["", SERVICE, "liveness"])
def test_health(grpcurl, service):
    reply = grpcurl("grpc.health.v1.Health/Check", data=json.dumps({"service": service}))
    assert json.loads(reply) == {"status": "SERVING"}
