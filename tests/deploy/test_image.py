"""The image, run by buildah on loopback.

It is the one that LINALGD_TEST_IMAGE names, or else the Dockerfile's last stage on a stand-in base.
"""

import contextlib
import os
from pathlib import Path

import psutil
import pytest

from deploy.harness import chart
from deploy.harness.image import SCRIPT, Image, quick_image, why_it_cannot_be_built
from deploy.harness.pod import PROBES, Pod, started
from deploy.harness.rpc import SERVING, Caller
from deploy.harness.tools import free_ports

pytestmark = [pytest.mark.alone, pytest.mark.timeout(1200)]


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    if name := os.environ.get("LINALGD_TEST_IMAGE"):
        yield Image(name, {})
        return
    folder = tmp_path_factory.mktemp("image")
    # Even in CI, since a privilege cannot be installed.
    if reason := why_it_cannot_be_built(folder):
        pytest.skip(f"the image is not built: {reason}")
    with quick_image(folder) as built:
        yield built


@contextlib.contextmanager
def serving(image, log, env, arguments, is_up):
    """Yields the server's process, and sees that SIGTERM ends its container cleanly."""
    options = [f"--env={name}={value}" for name, value in env.items()]
    command = [SCRIPT, "run", *options, "--", *arguments]
    with started(log, command, {"env": image.env}, is_up) as script:
        family = psutil.Process(script.pid).children(recursive=True)
        yield next(member for member in family if member.name() == "linalgd")
        script.terminate()
        assert script.wait(60) == 0
        assert psutil.wait_procs(family, timeout=10)[1] == []


def test_it_answers_as_its_own_user_with_the_charts_arguments(image, tmp_path, authority):
    server = {**chart.CPU["server"], "drainDelaySeconds": 0}
    pod = Pod(tmp_path, {**chart.CPU, "server": server}, authority)

    def is_up():
        return pod.probe("startupProbe") == SERVING

    with serving(image, tmp_path / "log", pod.env, pod.arguments, is_up) as process:
        assert [pod.probe(name) for name in PROBES] == [SERVING] * 3
        assert Caller().is_served(pod.address)
        assert process.cmdline()[1:] == pod.arguments
        assert process.children()
        for member in (process, *process.children()):
            assert set(member.uids()) == {pod.context["runAsUser"]}
            assert set(member.gids()) == {pod.context["runAsGroup"]}
            assert "\nlinalgd:x:10001:" in Path(f"/proc/{member.pid}/root/etc/passwd").read_text()


def test_it_passes_its_health_check_only_while_it_serves(image, tmp_path):
    """Every address of the image is moved to a free port on loopback."""
    config = image.config()
    env = dict(each.split("=", 1) for each in config["Env"] if "LISTEN=" in each)
    moved = dict(zip(env.values(), (f"127.0.0.1:{port}" for port in free_ports(3)), strict=True))
    env = {name: moved[address] for name, address in env.items()}
    form, *check = config["Healthcheck"]["Test"]
    assert form == "CMD"
    address = check.index("--server") + 1
    check[address] = moved[check[address]]

    def is_up():
        return Caller().is_served(env["LINALGD_LISTEN"])

    with serving(image, tmp_path / "log", env, ["--devices=cpu"], is_up):
        result = image.run(*check)
        assert result.returncode == 0, result.stderr
    assert image.run(*check).returncode != 0


def test_it_has_licences_and_no_tests(image):
    found = image.run("find", "/opt/linalgd", "-type", "f", "-printf", "%P\\n").stdout.split()
    assert {"licenses/INDEX.txt", "licenses/libgrpc/LICENSE"} <= set(found)
    programs = {name for name in found if name.startswith("bin/")} - {"bin/linalgd-cuda-worker"}
    assert programs == {"bin/linalgd", "bin/linalgctl", "bin/linalgd-cpu-worker"}


def test_its_cuda_worker_loads_with_the_images_libraries(image):
    worker = "/opt/linalgd/bin/linalgd-cuda-worker"
    if image.run("test", "-f", worker).returncode != 0:
        pytest.skip("this image has no CUDA worker: name a whole one in LINALGD_TEST_IMAGE")
    result = image.run("ldd", "-r", worker, "/opt/cuda/lib/libnvrtc.so.13")
    assert result.returncode == 0, result.stderr
    assert "libcusolver.so.12 => /opt/cuda/lib/" in result.stdout
    assert "not found" not in result.stdout
    assert "undefined symbol" not in result.stdout + result.stderr
    assert "NVIDIA" in image.run("cat", "/opt/linalgd/licenses/cuda/License.txt").stdout
