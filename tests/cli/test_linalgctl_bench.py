"""`linalgctl bench`."""

import json

import pytest

import linalgd
from support.environment import device
from support.server import Server


@pytest.fixture(scope="module")
def server():
    with Server() as running:
        yield running


def bench(server, *arguments):
    return server.ctl("bench", *arguments, "--duration", "10ms")


def test_it_reports_what_the_server_did(server):
    before = server.metric("linalgd_requests_total", op="solve", code="OK")
    done = bench(server, "solve", "--shape", "10,8,8", "--columns", 2, "--concurrency", 3, "--json")
    report = json.loads(done.stdout)
    served = server.metric("linalgd_requests_total", op="solve", code="OK") - before
    assert 3 <= report["calls"] < served
    assert report["bytes_per_call"] == 10 * (64 + 16 + 16) * 8
    assert (report["devices"], report["attempts"]) == ([device()], 1)
    latency = report["latency_seconds"]
    assert 0 < latency["p50"] <= latency["p90"] <= latency["p99"] <= latency["max"]
    assert 0 < sum(report["stage_seconds"].values()) < latency["max"]


def test_it_runs_every_operation(server):
    with linalgd.Client(server.address) as client:
        operations = client.server_info().operations
    for turn, operation in enumerate(operations):
        dtype = ("float32", "float64", "complex64", "complex128")[turn % 4]
        done = bench(server, operation, "--shape", "3,4,4", "--dtype", dtype)
        assert done.returncode == 0, f"{operation}: {done.stderr}"
        assert "calls/s" in done.stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["frobnicate", "--shape", "2,2"], "no operation"),
        (["solve", "--shape", "2,3"], "must be square"),
        (["solve", "--shape", "7"], "--shape"),
        (["solve", "--shape", "2,2", "--dtype", "int32"], "--dtype"),
    ],
)
def test_bad_arguments_are_named(server, arguments, cause):
    done = bench(server, *arguments)
    assert done.returncode == 2
    assert cause in done.stderr
