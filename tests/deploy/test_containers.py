"""What can be checked of the Dockerfile and the Compose files without a container engine."""

import re
from pathlib import Path

import pytest

from deploy.harness import chart
from deploy.harness.containers import DOCKERFILE, compose_services
from deploy.harness.tools import run, tool
from support.environment import ROOT, bin_dir


def test_hadolint_finds_nothing():
    assert run(tool("hadolint"), "--failure-threshold=style", DOCKERFILE).stdout == ""


def test_the_image_runs_as_the_charts_user():
    context = chart.pod_spec(chart.render())["securityContext"]
    users = re.findall(r"^USER (.*)", DOCKERFILE.read_text(), flags=re.MULTILINE)
    assert users == [f"{context['runAsUser']}:{context['runAsGroup']}"]


def test_the_image_has_just_the_cuda_libraries_that_the_worker_loads():
    worker = bin_dir() / "linalgd-cuda-worker"
    if not worker.exists():
        pytest.skip("needs the CUDA worker, which is built only where there is nvcc")
    # libcuda is the driver's, and comes from the host.
    pattern = r"\blib(?!cuda\.)(?:cu|nv)\w+\.so\.\d+"
    linked = set(re.findall(pattern, run(tool("ldd"), worker).stdout))
    # cuBLASLt opens NVRTC by name, which ldd cannot see.
    assert linked | {"libnvrtc.so.13"} == set(re.findall(pattern, DOCKERFILE.read_text()))


def test_compose_mounts_the_charts_rules_and_dashboard(tmp_path):
    services = compose_services(tmp_path, "compose.yaml")
    volumes = [volume for each in services.values() for volume in each.get("volumes", [])]
    files = {Path(volume["source"]) for volume in volumes if volume["type"] == "bind"}
    assert {chart.ALERTS, chart.DASHBOARD} <= files
    assert all(file.is_file() for file in files)
    assert Path(services["linalgd"]["build"]["context"]) == ROOT
    assert services["linalgd"]["image"] == chart.pod_spec(chart.render())["containers"][0]["image"]


def test_compose_opens_nothing_beyond_loopback(tmp_path):
    services = compose_services(tmp_path, "compose.yaml")
    hosts = [port.get("host_ip") for each in services.values() for port in each["ports"]]
    assert hosts == ["127.0.0.1"] * 3
    assert services["linalgd"]["environment"]["LINALGD_ALLOW_FAULT_INJECTION"] == "false"


def test_the_gpu_overlay_requires_a_gpu(tmp_path):
    server = compose_services(tmp_path, "compose.yaml", "compose.gpu.yaml")["linalgd"]
    assert server["environment"]["LINALGD_DEVICES"] == "cuda"
    (request,) = server["deploy"]["resources"]["reservations"]["devices"]
    assert "gpu" in request["capabilities"]
